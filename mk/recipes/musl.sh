# shellcheck shell=bash disable=SC2034,SC2154 # read by dependency.sh, which shares these variables
# musl's headers, and the parts of its library that need no operating system, for the kernel.

series=1.2

build() {
    local flags="--target=$target-unknown-none-elf -O2 -fPIE -ffunction-sections -fdata-sections"
    local parts=("$source"/src/{string,ctype,stdlib,time,internal,stdio,errno,locale})

    case $target in
    x86_64) flags+=" -mno-red-zone" ;;
    aarch64) flags+=" -mstrict-align -mbranch-protection=standard" ;;
    esac

    make -f "$source/Makefile" -j"$(nproc)" srcdir="$source" prefix="$prefix" ARCH="$target" \
        CC="$CC" AR="$AR" RANLIB="$AR s" CFLAGS="$flags -w" SRC_DIRS="${parts[*]}" install-headers lib/libc.a
    install -D -m 644 lib/libc.a "$prefix/lib/libc.a"
}
