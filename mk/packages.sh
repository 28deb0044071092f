#!/bin/bash
# packages.sh PACKAGE...: installs those of the named Debian packages that are missing.
set -euo pipefail

missing() {
    local package
    for package in "$@"; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || echo "$package"
    done
}

if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing was installed. The build needs the equivalents of: $*" >&2
    exit 0
fi

# A parallel make may ask for two sets at once, and apt runs only one.
exec 9<"$0"
flock 9

mapfile -t packages < <(missing "$@")
[ ${#packages[@]} -gt 0 ] || exit 0

echo "Installing Debian packages: ${packages[*]}"
as_root=(env DEBIAN_FRONTEND=noninteractive)
[ "$(id -u)" -eq 0 ] || as_root=(sudo "${as_root[@]}")

# An unrelated source that fails to update is no reason to stop: a missing package fails below.
"${as_root[@]}" apt-get -qq update 9<&- || true
"${as_root[@]}" apt-get -q -y --no-install-recommends install "${packages[@]}" 9<&-
