# The kernels: build/kernel-ARCH, and three for tests. build/test-kernel-ARCH runs tests/kernel in place of the broker,
# build/terse-kernel-ARCH does so with a release's fault reports,
# and build/faulty-kernel-ARCH has the worker that misbehaves when it is told to.
#
# build/development-kernel-ARCH also takes a configuration that is marked for development.
#
# Each is made from an ELF file with symbols, such as build/ARCH/kernel.elf.

include mk/hardening.mk

KERNEL_KINDS := kernel development-kernel test-kernel terse-kernel faulty-kernel
KERNELS := $(ARCHES:%=build/kernel-%)
TEST_KERNELS := $(foreach kind,test terse faulty,$(ARCHES:%=build/$(kind)-kernel-%))

# Where a loader that does not choose for itself puts the image.
LOAD_ADDRESS_x86_64 := 0x100000
LOAD_ADDRESS_aarch64 := 0

kernel_flags = --target=$1-unknown-none-elf -O2 -fPIE -fvisibility=hidden -fno-omit-frame-pointer \
    -fno-asynchronous-unwind-tables -nostdlibinc -isystem build/deps/$1/musl/include -D_DEFAULT_SOURCE \
    $(call openssl_include,$1) $(HARDENING) $(HARDENING_$1)
CFLAGS_x86_64 := $(call kernel_flags,x86_64) -mno-red-zone -DLOAD_ADDRESS=$(LOAD_ADDRESS_x86_64)
CFLAGS_aarch64 := $(call kernel_flags,aarch64) -mno-outline-atomics

KERNEL_LDFLAGS := -pie --no-dynamic-linker --gc-sections --hash-style=gnu -z text -z norelro -z max-page-size=4096
KERNEL_LDFLAGS += $(LTO_LDFLAGS)

# GRUB refuses an ELF file whose section headers show relocations. aarch64 loaders take a flat image.
OBJCOPY_FLAGS_x86_64 := --strip-sections
OBJCOPY_FLAGS_aarch64 := -O binary

KERNEL_SOURCES := $(filter-out kernel/arch/% kernel/edition/% kernel/serve.c kernel/sandbox/carried.S,$(call sources,kernel))
KERNEL_PORTABLE_SOURCES += kernel/calibrate.c kernel/memory/pages.c kernel/sandbox/program.c

define kernel_rules
$(call compile_rules,$1,$1)

KERNEL_OBJECTS_$1 := $(call objects,$1,$(call sources,kernel/arch/$1) $(KERNEL_SOURCES) $(CORE_SOURCES))

# Interrupts run this code, and save no vector register.
$(call objects,$1,$(filter %.c,$(call sources,kernel/arch/$1)) kernel/core.c kernel/interrupt.c kernel/libc/memory.c \
    kernel/watchdog.c tests/kernel/storm.c): \
    CFLAGS_FILE += -mgeneral-regs-only

$$(KERNEL_OBJECTS_$1): mk/kernel.mk mk/hardening.mk
build/$1/kernel.elf: $(call objects,$1,kernel/serve.c kernel/edition/release.c)
build/$1/development-kernel.elf: $(call objects,$1,kernel/serve.c kernel/edition/development.c)
build/$1/test-kernel.elf: $(call objects,$1,$(call sources,tests/kernel) kernel/edition/development.c)
build/$1/terse-kernel.elf: $(call objects,$1,$(call sources,tests/kernel) kernel/edition/release.c)
build/$1/test-kernel.elf build/$1/terse-kernel.elf: private KIND_LDFLAGS := --wrap=core_on_timer
build/$1/faulty-kernel.elf: $(call objects,$1,kernel/serve.c kernel/edition/development.c tests/worker/impatience.c)
build/$1/faulty-kernel.elf: private KIND_LDFLAGS := --wrap=user_sandbox_init

$(KERNEL_KINDS:%=build/$1/%.elf): $$(KERNEL_OBJECTS_$1) kernel/image.ld
	$$(call quiet,LD)ld.lld-19 $(KERNEL_LDFLAGS) --defsym=image_load_address=$(LOAD_ADDRESS_$1) -T kernel/image.ld \
	    $$(KIND_LDFLAGS) $$(filter %.o,$$^) $(call openssl_libraries,$1) build/deps/$1/musl/lib/libc.a -o $$@

$(KERNEL_KINDS:%=build/%-$1): build/%-$1: build/$1/%.elf
	$$(call quiet,IMAGE)$(OBJCOPY) $(OBJCOPY_FLAGS_$1) $$< $$@
endef
$(foreach arch,$(ARCHES),$(eval $(call kernel_rules,$(arch))))

# Or the compiler would see copying in its loops, and have it call itself.
$(ARCHES:%=build/%/kernel/libc/memory.c.o): CFLAGS_FILE += -fno-builtin -fno-stack-protector

# This runs before the MMU is on, when all memory is device memory and a misaligned access faults.
$(call objects,aarch64,kernel/memory/map.c kernel/memory/lottery.c kernel/arch/aarch64/mmu.c): CFLAGS_FILE += -mstrict-align

# The firmware's functions carry no hash of their type.
$(call objects,aarch64,kernel/arch/aarch64/efi.c): CFLAGS_FILE += -fno-sanitize=kcfi

test-system: $(TEST_KERNELS) $(ARCHES:%=build/development-kernel-%)
