#!/bin/bash
# page.sh SITE OUTPUT VERSION [KEY]: packs the page without its release/, and with KEY in place of the throwaway one.
# The same input always gives the same bytes.
set -euo pipefail

site=$1 output=$2 version=$3 key=${4:-}

if [[ -n $key && ! $key =~ ^RW[A-Za-z0-9+/]{54}$ ]]; then
    printf '%s\n  %s\n' "RELEASE_KEY is not a public key of minisign." "Give the second line of minisign.pub." >&2
    exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cp --recursive --dereference "$site" "$work/keelmq-web"
rm -r "$work/keelmq-web/release"
[ -z "$key" ] || "$(dirname "$0")/publisher.sh" "$key" false "$version" >"$work/keelmq-web/publisher.js"

tar --create --format=ustar --sort=name --mtime="@$SOURCE_DATE_EPOCH" --owner=0 --group=0 --numeric-owner \
    --mode='a-x,u=rwX,go=rX' --directory "$work" keelmq-web | gzip --no-name >"$output"
