# shellcheck shell=bash disable=SC2034,SC2154 # read by dependency.sh, which shares these variables
# The kernel's OpenSSL, for the preview: the same algorithms, but small, for one core, and with no assembly.

package=openssl
bases=("$here/recipes/openssl.sh")

# shellcheck source=/dev/null
. "${bases[0]}"

configure_kernel() {
    local flags=(
        --target=i686-unknown-none-elf -march=i686 -nostdlibinc -isystem "$siblings/musl/include" -D_DEFAULT_SOURCE
        -Os -fno-pic -fno-asynchronous-unwind-tables -ffunction-sections -fdata-sections -DOPENSSL_SMALL_FOOTPRINT
    )

    cat >keelmq.conf <<'CONF'
my %targets = (keelmq => {
    inherit_from => ["BASE_unix"], bn_ops => "THIRTY_TWO_BIT BN_LLONG", lib_cppflags => "-DL_ENDIAN",
});
CONF
    perl "$source/Configure" --config=keelmq.conf keelmq --prefix=/none "${everywhere[@]}" "${kernel_only[@]}" \
        no-{asm,threads,pic,ec_nistp_64_gcc_128} CC="$CC" AR="$AR" RANLIB="$AR s" CFLAGS="${flags[*]}"
}
