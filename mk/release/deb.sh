#!/bin/bash
# deb.sh OUTPUT VERSION QEMU SOURCE:PLACE...: makes the Debian package. The same input always gives the same bytes.
set -euo pipefail

output=$1 version=$2 qemu=$3
export LC_ALL=C
umask 022

if [[ ! $DEB_MAINTAINER =~ ^[^\<[:cntrl:]]+\ \<[^[:space:]]+@[^[:space:]]+\>$ ]]; then
    printf '%s\n  %s\n' "DEB_MAINTAINER is '$DEB_MAINTAINER'." "Debian needs 'Name <user@host>'." >&2
    exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work" "$output.part"' EXIT
root=$work/root

"$(dirname "$0")/install.sh" add "$root/usr" "${@:4}"
mkdir "$root/DEBIAN" "$work/debian"
: >"$work/debian/control" # dpkg-shlibdeps insists on one
libraries=$(cd "$work" && dpkg-shlibdeps -O root/usr/bin/keelmq)

# The size is counted from the files, since what du says depends on the file system.
cat >"$root/DEBIAN/control" <<CONTROL
Package: keelmq
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: $DEB_MAINTAINER
Installed-Size: $(find "$root/usr" -type f -printf '%s\n' | awk '{ kib += int(($1 + 1023) / 1024) } END { print kib }')
Depends: ${libraries#shlibs:Depends=}
Recommends: $qemu
Suggests: mosquitto-clients, minisign, python3, ovmf, qemu-efi-aarch64
Section: net
Priority: optional
Description: MQTT broker that is its own operating system
 The keelmq command, the kernels for x86_64 and aarch64, and the template ISO.
 The command makes certificates and bootable images, runs the broker in QEMU or
 as a process, and operates a running one. The package starts no service.
CONTROL
(cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)

find "$root" -exec touch --date "@$SOURCE_DATE_EPOCH" {} +
dpkg-deb --root-owner-group -Zxz -z1 --threads-max=1 --build "$root" "$output.part" >/dev/null
mv "$output.part" "$output"
