# What every variant shares: packages, cached libraries, compiler flags and the compile rules.
#
# A variant is one way to compile the tree, into build/VARIANT: host, asan, tsan, x86_64, aarch64.

export CC := clang-19
export AR := llvm-ar-19
OBJCOPY := llvm-objcopy-19
PYTHON := /usr/bin/python3

HOST_ARCH := $(shell uname -m)
ARCHES := x86_64 aarch64

# `make V=1` shows the commands.
quiet = $(if $(V),,@printf '  %-6s %s\n' $1 $@;)

sources = $(sort $(shell find $1 -name '*.[cS]' 2>/dev/null))
objects = $(patsubst %,build/$1/%.o,$2)

CORE_SOURCES := $(call sources,src)

WARNINGS := -Werror -Wall -Wextra -Wshadow -Wvla -Wundef -Wformat=2 -Wimplicit-fallthrough \
    -Wmissing-prototypes -Wstrict-prototypes -Wshorten-64-to-32 -Wconditional-uninitialized
CFLAGS_COMMON := -std=gnu17 -g $(WARNINGS) -Isrc -I. -ffile-prefix-map=$(CURDIR)=. \
    -ffunction-sections -fdata-sections -fstack-protector-strong

qemu_x86_64 := qemu-system-x86
qemu_aarch64 := qemu-system-arm
grub_x86_64 := grub-pc-bin grub-efi-amd64-bin
grub_aarch64 := grub-efi-arm64-bin

PACKAGES_build := clang-19 lld-19 llvm-19 libc6-dev libgcc-s1 gcc perl tcl dpkg-dev xz-utils debian-archive-keyring
PACKAGES_run := $(qemu_$(HOST_ARCH)) mosquitto-clients
PACKAGES_test := $(qemu_x86_64) $(qemu_aarch64) qemu-efi-aarch64 ovmf libclang-rt-19-dev libcmocka-dev \
    python3-pytest python3-pytest-xdist python3-cryptography python3-paho-mqtt mosquitto mosquitto-clients \
    nbdkit qemu-utils sqlite3 openssl iproute2 iputils-ping dnsmasq-base xorriso mtools grub-common $(grub_$(HOST_ARCH))
PACKAGES_lint := clang-format-19 clang-tidy-19 libcmocka-dev flake8 mypy shellcheck

build/packages/%: mk/toolchain.mk
	@mk/packages.sh $(PACKAGES_$*)
	@mkdir -p $(@D) && touch $@

# build/deps/TARGET/NAME is a link into the cache; the stamp beside it dates the link.
build/deps/%/musl.stamp: mk/recipes/musl.sh | build/packages/build
	@mk/dependency.sh musl $* $(basename $@) && touch $@

build/deps/%/openssl.stamp: mk/recipes/openssl.sh | build/packages/build
	@mk/dependency.sh openssl $* $(basename $@) && touch $@

$(foreach arch,$(ARCHES),$(eval build/deps/$(arch)/openssl.stamp: build/deps/$(arch)/musl.stamp))

openssl_include = -isystem build/deps/$1/openssl/include
openssl_libraries = build/deps/$1/openssl/lib/libssl.a build/deps/$1/openssl/lib/libcrypto.a

# $(call compile_rules,VARIANT,TARGET OF ITS LIBRARIES)
define compile_rules
build/$1/%.o: % build/deps/$2/openssl.stamp mk/toolchain.mk
	@mkdir -p $$(@D)
	$$(call quiet,CC)$$(CC) $$(CFLAGS_COMMON) $$(CFLAGS_$1) $$(CFLAGS_FILE) -MMD -MP -c $$< -o $$@
endef
