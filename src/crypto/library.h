/* One core's own instance of OpenSSL, which shares no cache and no lock with the other cores.
 * Its random bytes are simply those of the core's generator, so a seeded run repeats exactly.
 */
#pragma once

#include <openssl/types.h>

#include "base/random.h"

struct crypto_library {
    OSSL_LIB_CTX *context;
    OSSL_PROVIDER *algorithms;
    OSSL_PROVIDER *randomness;
};

/* `random` is borrowed until the library is closed. False without memory; it is then closed. */
MUST_USE bool crypto_library_open(struct crypto_library *library, struct random *random);

/* Accepts one that is zeroed or closed. */
void crypto_library_close(struct crypto_library *library);
