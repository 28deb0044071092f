# shellcheck shell=bash disable=SC2034,SC2154 # read by dependency.sh, which shares these variables
# SQLite, unpatched, for the worker: no operating system, no threads, and one fixed heap.

series=3.46

options=(
    OS_OTHER=1 THREADSAFE=0 ZERO_MALLOC ENABLE_MEMSYS5 TEMP_STORE=3 DQS=0 DEFAULT_MEMSTATUS=0
    DEFAULT_LOCKING_MODE=1 DEFAULT_WAL_AUTOCHECKPOINT=0 DEFAULT_PCACHE_INITSZ=0 MAX_MMAP_SIZE=0 UNTESTABLE
    OMIT_{AUTOINIT,AUTHORIZATION,COMPILEOPTION_DIAGS,COMPLETE,DECLTYPE,DEPRECATED,DESERIALIZE}
    OMIT_{GET_TABLE,INCRBLOB,JSON,LOAD_EXTENSION,LOCALTIME,PROGRESS_CALLBACK,SHARED_CACHE,TCL_VARIABLE,TRACE,UTF16}
)

build() {
    local flags=(-O2 -fPIE -ffunction-sections -fdata-sections -fstack-protector-strong -DLONGDOUBLE_TYPE=double)

    if [ "$target" != host ]; then
        flags+=(--target="$target-unknown-none-elf" -nostdlibinc -isystem "$siblings/musl/include")
    fi
    # A long double of 128 bits, even as a literal, would need arithmetic from the compiler's run-time library.
    [ "$target" != aarch64 ] || flags+=(-mbranch-protection=standard -Xclang -mlong-double-64)

    sh "$source/configure" --disable-tcl CC="$CC"
    make sqlite3.c
    "$CC" "${flags[@]}" "${options[@]/#/-DSQLITE_}" -w -c sqlite3.c
    "$AR" rcs libsqlite3.a sqlite3.o
    install -D -m 644 -t "$prefix/lib" libsqlite3.a
    install -D -m 644 -t "$prefix/include" sqlite3.h
}
