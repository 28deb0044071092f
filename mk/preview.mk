# The preview, which the ISO boots on a 32-bit CPU, and the emulator that runs it on the page. See docs/preview.md.

CFLAGS_i386 := --target=i686-unknown-none-elf -march=i686 -Os -g0 -fno-pic -fno-asynchronous-unwind-tables \
    -fno-stack-protector -fforce-enable-int128 -nostdlibinc -isystem build/deps/i386/musl/include -D_DEFAULT_SOURCE \
    $(call openssl_include,i386)

# The virtio drivers are here only because the console and the entropy pool name them. They are never given a device.
PREVIEW_KERNEL_SOURCES := $(addprefix kernel/,chores.c clock.c preflight.c randomness.c edition/release.c \
    arch/x86_64/cmos.c drivers/ps2.c memory/pages.c memory/slab.c $(addprefix libc/,absent.c malloc.c scan.c system.c) \
    $(addprefix firmware/,framebuffer.c loaders.c machine.c ranges.c) \
    $(addprefix drivers/virtio/,device.c gpu.c input.c requests.c ring.c rng.c slots.c)) \
    $(filter-out %/log_stream.c,$(call sources,kernel/console kernel/entropy))

PREVIEW_OBJECTS := $(call objects,i386,$(call sources,preview) $(PREVIEW_KERNEL_SOURCES) $(BUILT_SOURCE) \
    image/describe.c image/encoding.c $(filter-out src/diag/% src/install/% src/kit/%,$(CORE_SOURCES)))

build/deps/i386/musl.stamp: mk/recipes/musl-i386.sh mk/recipes/musl.sh | build/packages/build
	@mk/dependency.sh musl-i386 i386 $(basename $@) && touch $@

build/deps/i386/openssl.stamp: mk/recipes/openssl-i386.sh mk/recipes/openssl.sh build/deps/i386/musl.stamp
	@mk/dependency.sh openssl-i386 i386 $(basename $@) && touch $@

$(eval $(call compile_rules,i386,i386))

# Its interrupt handlers save no floating-point register, and a fault's never returns.
build/i386/preview/pc.c.o build/tidy/preview/pc.c.ok: CFLAGS_i386 += -mgeneral-regs-only -Wno-excessive-regsave

$(patsubst %,build/tidy/%.ok,$(wildcard preview/*.c)): build/deps/i386/musl.stamp

build/i386/preview.elf: $(PREVIEW_OBJECTS) preview/image.ld
	$(call quiet,LD)ld.lld-19 --gc-sections -z norelro -T preview/image.ld $(filter %.o,$^) \
	    $(call openssl_libraries,i386) build/deps/i386/musl/lib/libc.a -o $@

build/preview: build/i386/preview.elf
	$(call quiet,IMAGE)$(OBJCOPY) --strip-sections $< $@

PACKAGES_emulator := seabios

SEABIOS ?= /usr/share/seabios
EMULATOR := build/web/emulator

web: $(addprefix $(EMULATOR)/,libv86.js v86.wasm bios.bin vgabios-stdvga.bin)

# Under a name that every host serves as JavaScript.
$(EMULATOR)/libv86.js $(EMULATOR)/v86.wasm &: node_modules/.package-lock.json
	@install -D -m 644 node_modules/v86/build/libv86.mjs $(EMULATOR)/libv86.js
	@install -D -m 644 node_modules/v86/build/v86.wasm $(EMULATOR)/v86.wasm

$(EMULATOR)/%.bin: | build/packages/emulator
	@install -D -m 644 $(SEABIOS)/$(@F) $@
