#!/bin/sh
# Writes the header that makes a site (tests/sim/allocations/sites.h) of each OpenSSL constructor that the files call.
set -eu

grep -h '^#include <openssl/' "$@" | sort -u
echo '#include "tests/sim/allocations/sites.h"'

# The first three are what OPENSSL_malloc, OPENSSL_zalloc and sk_TYPE_new_null expand to.
for name in CRYPTO_malloc CRYPTO_zalloc OPENSSL_sk_new_null $(grep -ohE '\b[A-Z][A-Za-z0-9_]*_(new|dup)\w*' "$@" | sort -u); do
    echo "#define $name(...) LIBRARY_SITE($name, $name(__VA_ARGS__))"
done
