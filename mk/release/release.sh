#!/bin/bash
# release.sh sign FOLDER KEY: builds the release of the last commit into FOLDER, and signs it.
# release.sh compare FOLDER: builds it twice, and compares the two.
#
# Each build is in a fresh clone, so nothing that is stale in build/ or that git ignores can get into a release.
set -euo pipefail

action=$1 folder=$2 key=${3:-}
[[ $key != \~/* ]] || key=$HOME/${key#\~/}

# Variables from make's command line would change what is built, and the provenance would not say so.
unset MAKEFLAGS MFLAGS MAKELEVEL SOURCE_DATE_EPOCH CONFIG

# ccache may answer with an object whose source had other comments. Its debugging data, and so the build id, differ.
export CCACHE_DISABLE=1

refuse() {
    printf '%s\n  %s\n' "$1" "$2" >&2
    exit 1
}

require_clean_tree() {
    local changes

    [ -e .git ] || refuse "This is not a git checkout, so a release could not name its commit." "Build it in a clone."
    changes=$(git status --porcelain --untracked-files=normal)
    [ -z "$changes" ] || refuse "The tree differs from its last commit:"$'\n'"$changes" "Commit, stash or remove these."
}

require_key() {
    local make_one="\`minisign -G\` makes a key. Keep it outside the checkout."

    [ -n "$key" ] || refuse "A release is signed: give MINISIGN_KEY=FILE." "$make_one"
    [ -r "$key" ] || refuse "MINISIGN_KEY: cannot read $key." "$make_one"
    [ "$(sed -n 2p "$key" | tr -d '\r\n' | wc -c)" -eq 212 ] ||
        refuse "MINISIGN_KEY: $key is not a secret key of minisign." "Give minisign.key, not minisign.pub."
}

# build CLONE
build() {
    git -c advice.detachedHead=false clone --quiet --no-checkout . "$1"
    git -C "$1" -c core.autocrlf=false checkout --quiet --detach "$commit"
    make -s -C "$1" release-unsigned >"$1.log" 2>&1 || { tail -n 30 "$1.log" >&2 && exit 1; }
}

sign() {
    local built=$work/keelmq/$folder

    require_key
    make -s release-check || exit 1
    echo "Building commit $commit in a fresh clone"
    build "$work/keelmq"
    until minisign -S -s "$key" -m "$built/SHA256SUMS" -t "${folder##*/} commit $commit"; do
        if [ ! -t 0 ] || ! read -rp "Press Enter to try again, or Ctrl-C to give up. "; then
            refuse "minisign did not sign, so there is no release." "It reads the key's password from standard input."
        fi
    done
    rm -rf "$folder"
    mkdir -p "${folder%/*}"
    mv "$built" "$folder"
    echo "$folder"
}

# The second build differs in all that should not matter. It compiles the libraries again, from a copy of their
# sources, unless SAME_LIBRARIES is set.
compare() {
    local first=$work/first second=$work/another/place/second
    local cache=${KEELMQ_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/keelmq}

    echo "Building commit $commit"
    build "$first"
    echo "Building it again, elsewhere"
    mkdir -p "${second%/*}" "$work/cache"
    if [ -z "${SAME_LIBRARIES:-}" ]; then
        cp -a "$cache/source" "$work/cache"
        [ ! -d "$cache/grub" ] || cp -a "$cache/grub" "$work/cache"
        cache=$work/cache
    fi
    (umask 077 && KEELMQ_CACHE=$cache TZ=XYZ-13 LC_ALL=C build "$second")

    if ! diff --recursive --brief "$first/$folder" "$second/$folder"; then
        trap - EXIT
        refuse "The two builds differ." "Both are kept in $work."
    fi
    cat "$first/$folder/SHA256SUMS"
    echo "The two builds are bit-identical."
}

require_clean_tree
commit=$(git rev-parse HEAD)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

case $action in
sign) sign ;;
compare) compare ;;
esac
