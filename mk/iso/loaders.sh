#!/bin/bash
# loaders.sh cd|disk FOLDER: builds GRUB for the three kinds of firmware, to boot the ISO or an installed disk.
#
# Each image has all of its modules, and a small disk in memory with the scripts that it starts from.
# shellcheck disable=SC2016 # GRUB expands $root, not the shell
set -euo pipefail

medium=$1 out=$2
here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

modules=(normal configfile test echo sleep memdisk tar loopback gzio hashsum gcry_sha256 loadenv part_gpt fat)
bios_modules=(biosdisk multiboot2 serial terminal vbe)
if [ "$medium" = cd ]; then
    # The firmware names the device that it booted, though not always the part that has our files.
    modules+=(iso9660 search_fs_file regexp)
    bios_modules+=(cpuid)
    prefix=/ bios_format=i386-pc-eltorito
    printf '%s\n' 'search.file /keelmq.tar root $root' 'normal /menu.cfg' >"$work/early.cfg"
else
    prefix='(,gpt2)/' bios_format=i386-pc
    printf '%s\n' 'normal (memdisk)/disk.cfg' >"$work/early.cfg"
fi

cp "$here"/{console,slots}.cfg "$work"
printf '%s\n' 'source (memdisk)/console.cfg' 'set esp=$root' 'source (memdisk)/slots.cfg' >"$work/disk.cfg"
tar --create --format=ustar --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=444 --blocking-factor=1 \
    --file "$work/scripts.tar" --directory "$work" console.cfg slots.cfg disk.cfg

# image PLATFORM FORMAT NAME MODULE...
image() {
    local folder

    folder=$("$here/grub.sh" "$1")
    grub-mkimage --directory "$folder" --format "$2" --output "$out/$3" --config "$work/early.cfg" \
        --memdisk "$work/scripts.tar" --prefix "$prefix" "${modules[@]}" "${@:4}"
}

mkdir -p "$out"
image i386-pc "$bios_format" bios-core.img "${bios_modules[@]}"
image x86_64-efi x86_64-efi BOOTX64.EFI multiboot2 efi_gop
image arm64-efi arm64-efi BOOTAA64.EFI linux

[ "$medium" = cd ] && sector=boot_hybrid.img || sector=boot.img
cat "$("$here/grub.sh" i386-pc)/$sector" >"$out/bios-boot.img"
