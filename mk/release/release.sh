#!/bin/bash
# release.sh sign FOLDER KEY: builds the release of the last commit into FOLDER, and signs it.
# release.sh compare FOLDER [PUBLISHED]: builds it twice and compares the two, or once and compares with PUBLISHED.
#
# Each build is in a fresh clone, so nothing that is stale in build/ or that git ignores can get into a release.
set -euo pipefail

action=$1 folder=$2 given=${3:-}
[[ $given != \~/* ]] || given=$HOME/${given#\~/}

# make, the compiler, tar and xz all take settings from the environment, and the provenance would not tell of them. What
# stays is where things are, what reaches Debian and npm, and what `compare` shows not to matter.
plain_make() (
    for name in $(compgen -e); do
        case ${name^^} in
        PATH | HOME | TMPDIR | XDG_CACHE_HOME | KEELMQ_*) ;;
        *_PROXY | APT_CONFIG | NPM_* | NODE_EXTRA_CA_CERTS | SSL_CERT_*) ;;
        TZ | LC_ALL) ;;
        *) export -n "${name?}" ;;
        esac
    done
    export DEB_MAINTAINER RELEASE_KEY

    # ccache may answer with an object whose source had other comments. Its debugging data, and so the build id, differ.
    CCACHE_DISABLE=1 make -s "$@" </dev/null
)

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
    local key=$1 make_one="\`minisign -G\` makes a key. Keep it outside the checkout."

    [ -n "$key" ] || refuse "A release is signed: give MINISIGN_KEY=FILE." "$make_one"
    [ -r "$key" ] || refuse "MINISIGN_KEY: cannot read $key." "$make_one"
    [ "$(sed -n 2p "$key" | tr -d '\r\n' | wc -c)" -eq 212 ] ||
        refuse "MINISIGN_KEY: $key is not a secret key of minisign." "Give minisign.key, not minisign.pub."
}

# The page needs the public key before the build, and the signature comes after it. One question serves both.
unlock() {
    local key=$1

    unset password # or one in the environment would stay exported
    password=
    until with_password -R -s "$key" -p "$work/minisign.pub"; do
        [[ -t 0 || -z $password ]] || refuse "MINISIGN_KEY: that is not the password of $key." "Nothing was built."
        [ -z "$password" ] || echo "That is not its password." >&2
        IFS= read -rsp "Password of $key: " password || [ -n "$password" ] ||
            refuse "MINISIGN_KEY: $key has a password." "Type it when asked, or give it on standard input."
        [ ! -t 0 ] || echo >&2
    done
    RELEASE_KEY=$(sed -n 2p "$work/minisign.pub")
}

# Not a pipeline: minisign reads nothing for a key with no password, and the writer would die of that.
with_password() {
    minisign "$@" <<<"$password" >"$work/minisign.log" 2>&1
}

# build CLONE
build() {
    git -c advice.detachedHead=false clone --quiet --no-checkout . "$1"
    git -C "$1" -c core.autocrlf=false checkout --quiet --detach "$commit"
    plain_make -C "$1" release-unsigned >"$1.log" 2>&1 && return

    tail -n 30 "$1.log" >&2
    trap - EXIT
    refuse "The build failed." "The clone is kept in $1, and the whole log in $1.log."
}

sign() {
    local key=$1 built=$work/keelmq/$folder

    require_key "$key"
    unlock "$key"
    plain_make release-check || exit 1
    echo "Building commit $commit in a fresh clone"
    build "$work/keelmq"
    with_password -S -s "$key" -m "$built/SHA256SUMS" -t "${folder##*/} commit $commit" ||
        refuse "minisign did not sign, so there is no release." "$(cat "$work/minisign.log")"
    rm -rf "$folder"
    mkdir -p "${folder%/*}"
    mv "$built" "$folder"
    echo "$folder"
}

# parameter RELEASE NAME
parameter() {
    /usr/bin/python3 - "$1/provenance.json" "$2" 2>/dev/null <<'PYTHON' ||
import json, sys
print(json.load(open(sys.argv[1]))["predicate"]["buildDefinition"]["externalParameters"][sys.argv[2]])
PYTHON
        refuse "AGAINST: $1/provenance.json does not give the release's $2." "Name the folder of a whole release."
}

take_parameters_of() {
    local theirs

    theirs=$(parameter "$1" commit)
    [ "$theirs" = "$commit" ] || refuse "$1 is a release of another commit." "Run \`git checkout $theirs\` first."
    DEB_MAINTAINER=$(parameter "$1" DEB_MAINTAINER)
    RELEASE_KEY=$(parameter "$1" RELEASE_KEY)
}

# It differs from the first build in all that should not matter. Its cache starts with only the sources, so the
# libraries are compiled again, unless SAME_LIBRARIES is set.
build_elsewhere() {
    local cache=${KEELMQ_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/keelmq} kind

    mkdir -p "${1%/*}" "$work/cache"
    if [ -z "${SAME_LIBRARIES:-}" ]; then
        for kind in source grub; do
            [ ! -d "$cache/$kind" ] || cp -a "$cache/$kind" "$work/cache"
        done
        cache=$work/cache
    fi
    umask 077
    KEELMQ_CACHE=$cache TZ=XYZ-13 LC_ALL=C.UTF-8 build "$1"
}

compare() {
    local first=$1 second=$work/another/place/second

    if [ -n "$first" ]; then
        take_parameters_of "$first"
    else
        minisign -G -W -s "$work/minisign.key" -p "$work/minisign.pub" >/dev/null
        RELEASE_KEY=$(sed -n 2p "$work/minisign.pub")
        echo "Building commit $commit"
        build "$work/first"
        first=$work/first/$folder
    fi
    echo "Building it again, elsewhere"
    build_elsewhere "$second"

    if ! diff --recursive --brief --exclude SHA256SUMS.minisig "$first" "$second/$folder"; then
        trap - EXIT
        refuse "The two builds differ." "Compare $first with $second/$folder, and provenance.json first."
    fi
    cat "$first/SHA256SUMS"
    echo "The two builds are bit-identical."
}

require_clean_tree
commit=$(git rev-parse HEAD)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

case $action in
sign) sign "$given" ;;
compare) compare "$given" ;;
esac
