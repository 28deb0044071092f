# shellcheck shell=bash disable=SC2034,SC2154 # read by dependency.sh, which shares these variables
# The kernel's musl, for the preview.

package=musl
bases=("$here/recipes/musl.sh")

# shellcheck source=/dev/null
. "${bases[0]}"

# Unless told otherwise, clang takes SSE2 for granted.
make() {
    command make "$@" CFLAGS_AUTO=-march=i686
}
