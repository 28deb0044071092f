# shellcheck shell=bash disable=SC2034,SC2154 # read by dependency.sh, which shares these variables
# OpenSSL, unpatched and with its assembly: for Linux, or for the kernel on musl's headers.

series=3.5

everywhere=(
    --openssldir=/none --libdir=lib threads enable-ec_nistp_64_gcc_128
    no-{shared,module,dso,engine,apps,tests,docs,deprecated,sock,dgram,ui-console,async,thread-pool}
    no-{secure-memory,autoload-config,atexit,filenames}
    no-{quic,dtls,ssl3,tls1,tls1_1,comp,srp,srtp,psk,nextprotoneg,ssl-trace,ct,ocsp,cms,cmp,ts,http}
    no-{rfc3779,multiblock,integrity-only-ciphers,tls-deprecated-ec}
    no-{aria,bf,camellia,cast,cmac,dh,dsa,ec2m,gost,idea,md4,mdc2,ocb,rc4,rmd160,seed}
    no-{siphash,siv,sm2,sm3,sm4,whirlpool,argon2,ml-dsa,slh-dsa}
)

# The tool keeps BLAKE2 for minisign, and the old ciphers for the encrypted keys and PKCS#12 files that people bring.
kernel_only=(--with-rand-seed=getrandom no-{stdio,posix-io,legacy,des,rc2,scrypt,blake2})

configure_kernel() {
    local flags="--target=$target-unknown-none-elf -nostdlibinc -isystem $siblings/musl/include -D_DEFAULT_SOURCE"
    local scheme

    case $target in
    x86_64)
        scheme=elf
        flags+=" -mno-red-zone"
        ;;
    aarch64)
        # OpenSSL learns the CPU's features from getauxval, which it declares only on Linux.
        printf '#ifndef __ASSEMBLER__\n#include <sys/auxv.h>\n#endif\n' >auxv.h
        scheme=linux64
        flags+=" -mno-outline-atomics -mbranch-protection=standard -DOSSL_IMPLEMENT_GETAUXVAL -include $PWD/auxv.h"
        ;;
    esac

    cat >keelmq.conf <<CONF
my %targets = (keelmq => {
    inherit_from => ["BASE_unix"], asm_arch => "$target", perlasm_scheme => "$scheme",
    bn_ops => "SIXTY_FOUR_BIT_LONG", thread_scheme => "pthreads", lib_cppflags => "-DL_ENDIAN",
});
CONF
    configure "$flags" --config=keelmq.conf keelmq "${kernel_only[@]}"
}

configure() {
    perl "$source/Configure" "${@:2}" --prefix=/none "${everywhere[@]}" CC="$CC" AR="$AR" RANLIB="$AR s" \
        CFLAGS="$1 -O2 -fPIE -ffunction-sections -fdata-sections -fstack-protector-strong"
}

build() {
    if [ "$target" = host ]; then
        configure "" "linux-$(uname -m)"
    else
        configure_kernel
    fi
    make -j"$(nproc)" build_libs
    install -D -m 644 -t "$prefix/lib" libssl.a libcrypto.a
    install -D -m 644 -t "$prefix/include/openssl" "$source"/include/openssl/*.h
    install -m 644 -t "$prefix/include/openssl" include/openssl/*.h
}
