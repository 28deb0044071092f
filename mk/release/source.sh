#!/bin/bash
# source.sh NAME [offered|refresh]: mk/source.sh, for the series that mk/recipes/NAME.sh asks for.
set -euo pipefail

mk=$(dirname "$(realpath "$0")")/..
cache=${KEELMQ_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/keelmq}
series=

# shellcheck source=/dev/null
. "$mk/recipes/$1.sh"

"$mk/source.sh" "$(realpath -m "$cache")" "$1" "$series" "${@:2}"
