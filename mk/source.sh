#!/bin/bash
# source.sh CACHE PACKAGE SERIES [offered|refresh]: prints the folder that holds a Debian 13 source package.
#
# The newest version that starts with SERIES is fetched once, through an apt state of our own, so
# the system's configuration is left alone. KEELMQ_SOURCE_<PACKAGE> names a folder to use instead.
# `refresh` fetches a newer one if there is one. `offered` only prints the versions that Debian has now.
set -euo pipefail

cache=$1 package=$2 series=$3 mode=${4:-}
suite=trixie
state=$cache/apt

supplied=KEELMQ_SOURCE_${package^^}
if [ -n "${!supplied:-}" ] && [ "$mode" != offered ]; then
    realpath -e "${!supplied}"
    exit
fi

# The address from which this system gets one of its own suites.
mirror() {
    # shellcheck disable=SC2016 # apt expands these, not the shell
    apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' |
        awk -v release="$1" '$2 == release && !found { print $1; found = 1 }'
}

private() {
    "$1" -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts="$state/empty" \
        -o Dir::State="$state" -o Dir::State::Lists="$state/lists" -o Dir::State::status="$state/status" \
        -o Dir::Cache="$state/cache" -o APT::Sandbox::User="$(id -un)" "${@:2}"
}

update_index() {
    local codename main security
    local key='[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]'

    codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    main=$(mirror "$codename")
    security=$(mirror "$codename-security")
    if [ -z "$main" ]; then
        echo "No Debian mirror is configured, so $package cannot be fetched." >&2
        echo "  Add one to apt's sources, or set $supplied to a folder with $package $series." >&2
        exit 1
    fi

    mkdir -p "$state"/{lists/partial,cache/archives/partial,empty}
    : >"$state/status"
    echo "deb-src $key $main $suite main" >"$state/sources.list"
    [ -z "$security" ] || echo "deb-src $key $security $suite-security main" >>"$state/sources.list"
    private apt-get -qq ${mode:+--error-on=any} update >&2
}

versions() {
    private apt-cache showsrc --only-source "$package" |
        awk -v series="$series" '$1 == "Version:" && index($2, series) == 1 { print $2 }' | sort -ruV
}

# The index can list a version that the mirror has already dropped, so each is tried, newest first.
fetch() {
    local version work

    update_index
    for version in $(versions); do
        [ ! -d "$cache/source/$package-$version" ] || return 0
        echo "Fetching $package $version from Debian" >&2
        work=$(mktemp -d "$cache/fetch.XXXXXX")
        if (cd "$work" && private apt-get -qq source --only-source "$package=$version") >"$work/log" 2>&1; then
            mv "$work/$package"-*/ "$cache/source/$package-$version"
            rm -rf "$work"
            return
        fi
        tail -n 5 "$work/log" >&2
        rm -rf "$work"
    done
    echo "No version of $package $series could be fetched. Set $supplied to a folder that holds it." >&2
    exit 1
}

newest() {
    find "$cache/source" -mindepth 1 -maxdepth 1 -name "$package-$series*" | sort -V | tail -n 1
}

mkdir -p "$cache/source"
exec 9>"$cache/source.lock"
flock 9
if [ "$mode" = offered ]; then
    update_index
    versions
else
    [[ -n $(newest) && $mode != refresh ]] || fetch
    newest
fi
