#!/bin/bash
# image.sh TOOL LOADERS OUTPUT BLOB FILE...: makes an ISO whose kit holds the files and the packed configuration.
# LOADERS is the folder of what only the ISO boots: its GRUB, and the preview.
# With an empty name for BLOB it makes the template. The same input always gives the same bytes.
set -euo pipefail

tool=$1 loaders=$2 output=$3 blob=$4
here=$(dirname "$0")

readonly MIB=$((1024 * 1024))
readonly ISO_MAX=$((16 * MIB))
readonly CONFIG_MAX=$((2 * MIB))
readonly KIT_OVERHEAD=8192 # for the headers, digests and settings that go with a configuration

export SOURCE_DATE_EPOCH=1767225600 TZ=UTC LC_ALL=C MTOOLS_SKIP_CHECK=1

work=$(mktemp -d)
trap 'rm -rf "$work" "$output.part"' EXIT
mkdir -p "$work"/{kit,root,efi/EFI/BOOT}
members=()

# add NAME: takes a member of the kit from standard input, and follows it with its digest.
add() {
    cat >"$work/kit/$1"
    (cd "$work/kit" && sha256sum "$1" >"$1.sha256")
    members+=("$1" "$1.sha256")
}

archive() {
    tar --create --format=ustar --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=444 --blocking-factor=1 \
        --file "$work/root/keelmq.tar" --directory "$work/kit" "${members[@]}"
}

settings() {
    local entry=live name

    [ -z "$blob" ] || entry=$("$tool" config show "$blob" | sed -n '/^\[boot\]/,/^$/s/^default = "\([a-z-]*\)".*/\1/p')
    echo '# GRUB Environment Block'
    echo "entry=$entry"
    echo "id=$(for name in "${members[@]}"; do
        [[ $name != *.sha256 ]] || cat "$work/kit/$name"
    done | sha256sum | cut -c1-64)"
}

# Its size depends only on the files, so that a configuration can be put in without moving anything.
make_kit() {
    local file size

    for file in "$@"; do
        add "${file##*/}" <"$file"
    done
    archive
    size=$(($(stat -c %s "$work/root/keelmq.tar") + CONFIG_MAX + KIT_OVERHEAD))

    add config <"${blob:-/dev/null}"
    if [ "$(stat -c %s "$work/kit/config")" -gt $CONFIG_MAX ]; then
        echo "The configuration is larger than the $((CONFIG_MAX / MIB)) MiB that an ISO has room for." >&2
        exit 1
    fi
    settings >"$work/settings"
    add settings <"$work/settings"
    archive
    truncate --size $size "$work/root/keelmq.tar"
}

make_efi_partition() {
    local tracks

    cp "$loaders"/BOOT*.EFI "$work/efi/EFI/BOOT"
    find "$work/efi" -exec touch --date @$SOURCE_DATE_EPOCH {} +
    tracks=$(($(cat "$loaders"/BOOT*.EFI | wc -c) / 32768 + 2))
    mformat -C -i "$work/efi.img" -t $tracks -h 2 -s 32 -N 0 ::
    mmd -i "$work/efi.img" ::EFI ::EFI/BOOT
    mcopy -m -i "$work/efi.img" "$work"/efi/EFI/BOOT/* ::EFI/BOOT
}

make_kit "${@:5}"
make_efi_partition
cp "$here/menu.cfg" "$loaders"/{bios-core.img,preview.gz} "$work/root"
(cd "$work/root" && sha256sum preview.gz >preview.gz.sha256)

# One with a configuration holds the server's key.
rm -f "$output.part"
[ -z "$blob" ] || umask 077
xorriso -as mkisofs -quiet -output "$output.part" -rational-rock -volid KEELMQ -no-pad \
    -dir-mode 0555 -file-mode 0444 --set_all_file_dates @$SOURCE_DATE_EPOCH \
    --grub2-mbr "$loaders/bios-boot.img" --mbr-force-bootable -partition_offset 16 -partition_cyl_align off \
    -append_partition 2 0xef "$work/efi.img" \
    -b bios-core.img -no-emul-boot -boot-load-size 4 -boot-info-table --grub2-boot-info \
    -eltorito-alt-boot -e --interval:appended_partition_2:all:: -no-emul-boot \
    "$work/root" 2>"$work/log" || { cat "$work/log" >&2 && exit 1; }

if [ "$(stat -c %s "$output.part")" -gt $ISO_MAX ]; then
    echo "The ISO would be larger than $((ISO_MAX / MIB)) MiB, which is all that a disk's slot holds." >&2
    exit 1
fi
mv "$output.part" "$output"
