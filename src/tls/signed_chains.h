/* Remembers which chains of certificates were properly signed, so that a device that returns costs one check less.
 *
 * That fact depends on nothing but the bytes of the chain, its root included, so it never goes stale. Who is trusted,
 * what is revoked, and the date are judged afresh every time, and so is the client's proof that it has the key.
 * The size is fixed, and the chains that were met longest ago make way.
 */
#pragma once

#include <openssl/types.h>

#include "base/random.h"

#define TLS_SIGNED_SETS        1024
#define TLS_SIGNED_WAYS        4
#define TLS_SIGNED_DIGEST_SIZE 16

struct tls_signed_chains {
    EVP_MD *sha256;
    uint8_t salt[TLS_SIGNED_DIGEST_SIZE]; /* so that nobody can search for two chains with one digest */
    uint64_t recognised;

    /* The latest of a set comes first. */
    uint8_t sets[TLS_SIGNED_SETS][TLS_SIGNED_WAYS][TLS_SIGNED_DIGEST_SIZE];
};

/* NULL without memory. */
struct tls_signed_chains *tls_signed_chains_create(OSSL_LIB_CTX *library, struct random *random);
void tls_signed_chains_destroy(struct tls_signed_chains *chains);

/* As X509_verify_cert, for a path whose time has been set. */
MUST_USE bool tls_verify_path(struct tls_signed_chains *chains, X509_STORE_CTX *path);
