# The program that each kernel carries for user mode: build/ARCH/KERNEL-program.elf, beside build/ARCH/KERNEL.elf.

WORKER_KINDS := $(filter-out test-kernel terse-kernel,$(KERNEL_KINDS))

define sandbox_rules
$(WORKER_KINDS:%=build/$1/%-program.elf): $(call objects,$1,$(WORKER_SOURCES))
$(WORKER_KINDS:%=build/$1/%-program.elf): PROGRAM_LIBRARIES := $(call worker_libraries,$1)

build/$1/faulty-kernel-program.elf: $(call objects,$1,$(WORKER_FAULT_SOURCES))
build/$1/faulty-kernel-program.elf: PROGRAM_LDFLAGS := $(WORKER_FAULT_LDFLAGS)

build/$1/test-kernel-program.elf build/$1/terse-kernel-program.elf: $(call objects,$1,tests/worker/tricks.c)

build/$1/%-program.elf: $(call objects,$1,worker/kernel/trap.c) worker/kernel/program.ld
	$$(call quiet,LD)ld.lld-19 -static --gc-sections -z max-page-size=4096 -T worker/kernel/program.ld \
	    $$(PROGRAM_LDFLAGS) $$(filter %.o,$$^) $$(PROGRAM_LIBRARIES) -o $$@

build/$1/%-program.o: build/$1/%-program.elf kernel/sandbox/carried.S
	$$(call quiet,CARRY)$(OBJCOPY) --strip-sections $$< $$@.stripped && \
	    $$(CC) --target=$1-unknown-none-elf -DPROGRAM_FILE='"$$@.stripped"' -c kernel/sandbox/carried.S -o $$@

$(KERNEL_KINDS:%=build/$1/%.elf): %.elf: %-program.o
endef
$(foreach arch,$(ARCHES),$(eval $(call sandbox_rules,$(arch))))
