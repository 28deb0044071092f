#!/bin/bash
# grub.sh PLATFORM: prints the folder that holds GRUB's modules for i386-pc, x86_64-efi or arm64-efi.
#
# Those of another architecture cannot be installed, so Debian's package is unpacked into the cache, through an apt
# state of our own. KEELMQ_GRUB names a folder with one subfolder for each platform, to use instead.
set -euo pipefail

platform=$1
installed=${KEELMQ_GRUB:-/usr/lib/grub}/$platform
cache=${KEELMQ_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/keelmq}/grub

case $platform in
i386-pc) package=grub-pc-bin architecture=amd64 ;;
x86_64-efi) package=grub-efi-amd64-bin architecture=amd64 ;;
arm64-efi) package=grub-efi-arm64-bin architecture=arm64 ;;
esac

foreign_apt() {
    apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" -o Acquire::Languages=none \
        -o Dir::State="$work" -o Dir::State::Lists="$work/lists" -o Dir::State::status="$work/status" \
        -o Dir::Cache="$work" -o APT::Sandbox::User="$(id -un)" "$@"
}

unpack() {
    echo "Fetching $package from Debian" >&2
    work=$(mktemp -d "$cache/fetch.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    mkdir -p "$work"/{lists,archives}/partial
    : >"$work/status"

    # An unrelated source that fails to update is no reason to stop.
    if ! (cd "$work" && { foreign_apt update || true; } && foreign_apt download "$package") >"$work/log" 2>&1; then
        tail -n 5 "$work/log" >&2
        echo "$package could not be fetched. Set KEELMQ_GRUB to a folder that has GRUB's $platform." >&2
        exit 1
    fi
    dpkg-deb --extract "$work/$package"_*.deb "$work/root"
    mv "$work/root/usr/lib/grub/$platform" "$cache/$platform"
}

if [ -e "$installed/kernel.img" ]; then
    echo "$installed"
    exit
fi

mkdir -p "$cache"
cache=$(realpath "$cache")
exec 9>"$cache/lock"
flock 9
[ -d "$cache/$platform" ] || unpack
echo "$cache/$platform"
