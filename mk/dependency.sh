#!/bin/bash
# dependency.sh NAME TARGET LINK: builds a library for host, x86_64, aarch64 or wasm, and points LINK at it.
#
# The recipe is mk/recipes/NAME.sh. It sets `series`, and defines `build`, which runs in an empty
# folder and installs $source into $prefix. The result is cached outside the tree, keyed by the
# source, the recipe and the compiler.
set -euo pipefail

name=$1 target=$2 link=$3
here=$(dirname "$(realpath "$0")")
cache=${KEELMQ_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/keelmq}
recipe=$here/recipes/$name.sh
package=$name # Debian's source package, unless the recipe names another
bases=()      # the recipes that it reads in turn
series=

# shellcheck disable=SC2034 # for the recipes: where this target's other libraries are linked
siblings=$(realpath -m "$(dirname "$link")")

# shellcheck source=/dev/null
. "$recipe"

mkdir -p "$cache"
cache=$(realpath "$cache")
source=$("$here/source.sh" "$cache" "$package" "$series")
key=$({ echo "$source" && cat "$recipe" "${bases[@]}" && "$CC" --version; } | sha256sum | cut -c1-12)
prefix=$cache/built/$(basename "$source")-$target-$key

report_progress() {
    local seconds=0
    while kill -0 "$1" 2>/dev/null; do
        sleep 1
        ((++seconds % 15)) || echo "  $name for $target: $(find "$work" -name '*.o' | wc -l) files compiled in $seconds s"
    done
}

build_once() {
    echo "Building $(basename "$source") for $target, once; it is kept in $cache"
    work=$prefix.work
    rm -rf "$prefix" "$work"
    mkdir -p "$prefix" "$work"

    unset MAKEFLAGS MFLAGS MAKELEVEL
    (cd "$work" && build) >"$work/log" 2>&1 &
    report_progress $!
    if ! wait $!; then
        tail -n 30 "$work/log" >&2
        echo "$name did not build for $target. The whole log is $work/log" >&2
        exit 1
    fi
    rm -rf "$work"
    basename "$source" >"$prefix/version"
}

mkdir -p "$cache/built" "$(dirname "$link")"
exec 9>"$prefix.lock"
flock 9
[ -e "$prefix/version" ] || build_once
ln -sfn "$prefix" "$link"
