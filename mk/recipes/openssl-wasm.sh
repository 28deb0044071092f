# shellcheck shell=bash disable=SC2034,SC2154 # read by dependency.sh, which shares these variables
# libcrypto, unpatched, for the builder page. It reads the same keys as the tool's, and leaves out what only TLS needs.

package=openssl
series=3.5

options=(
    --openssldir=/none --prefix=/none --with-rand-seed=getrandom
    no-{asm,threads,shared,module,dso,engine,apps,tests,docs,deprecated,sock,dgram,ui-console,async,thread-pool}
    no-{stdio,posix-io,secure-memory,autoload-config,autoerrinit,err,atexit,filenames}
    no-{quic,dtls,tls,ssl3,comp,srp,srtp,psk,ct,ocsp,cms,cmp,ts,http,rfc3779,multiblock}
    no-{aria,bf,camellia,cast,chacha,cmac,dh,dsa,ec2m,gost,idea,md4,mdc2,ocb,poly1305,rc4,rmd160,seed}
    no-{siphash,siv,sm2,sm3,sm4,whirlpool,argon2,ml-dsa,ml-kem,slh-dsa}
)

flags=(
    --target=wasm32-wasi -nostdlibinc -isystem /usr/include/wasm32-wasi -Os -mbulk-memory
    -D_WASI_EMULATED_{GETPID,SIGNAL,MMAN} -DNO_SYSLOG -DOPENSSL_SMALL_FOOTPRINT
)

build() {
    cat >keelmq.conf <<'CONF'
my %targets = (keelmq => {
    inherit_from => ["BASE_unix"], bn_ops => "THIRTY_TWO_BIT BN_LLONG", lib_cppflags => "-DL_ENDIAN",
});
CONF
    perl "$source/Configure" --config=keelmq.conf keelmq "${options[@]}" \
        CC="$CC" AR="$AR" RANLIB="$AR s" CFLAGS="${flags[*]}"
    make -j"$(nproc)" build_generated
    make -j"$(nproc)" libcrypto.a
    install -D -m 644 -t "$prefix/lib" libcrypto.a
    install -D -m 644 -t "$prefix/include/openssl" "$source"/include/openssl/*.h
    install -m 644 -t "$prefix/include/openssl" include/openssl/*.h
}
