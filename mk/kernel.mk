# The kernels: build/kernel-x86_64 and build/kernel-aarch64.

KERNELS :=

kernel_flags = --target=$1-unknown-none-elf -O2 -fPIE -fvisibility=hidden -fno-omit-frame-pointer \
    -fno-asynchronous-unwind-tables -nostdlibinc -isystem build/deps/$1/musl/include -D_DEFAULT_SOURCE \
    $(call openssl_include,$1)
CFLAGS_x86_64 := $(call kernel_flags,x86_64) -mno-red-zone -fstack-clash-protection
CFLAGS_aarch64 := $(call kernel_flags,aarch64) -mno-outline-atomics -fstack-clash-protection

$(foreach arch,$(ARCHES),$(eval $(call compile_rules,$(arch),$(arch))))
