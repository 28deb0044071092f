/* Whether a client's certificate gets it in, and under which name. */
#pragma once

#include "tls/core.h"

#define TLS_MAX_CHAIN_LENGTH 8 /* the root included */

/* All that is needed to admit a verified client again, without its certificates. Zeroed, it stands
 * for a client that brought none. */
struct tls_peer {
    int64_t valid_from_s; /* of the whole chain */
    int64_t valid_until_s;
    uint8_t chain_length;
    uint8_t name_size;
    struct tls_certificate_id chain[TLS_MAX_CHAIN_LENGTH];
    uint8_t name[IDENTITY_NAME_MAX];
};

/* To be called just before OpenSSL parses a client's certificates. */
void tls_peer_expect_chain(struct tls_core *core);

/* Verifies the chain that `path` was set up with. A refusal is also set as the error of `path`, from
 * which OpenSSL picks its alert. */
enum tls_failure tls_peer_verify(struct tls_core *core, X509_STORE_CTX *path, struct tls_peer *out,
                                 struct writer *description);

/* Whether a client that was verified earlier would pass now. */
bool tls_peer_is_still_good(const struct tls_core *core, const struct tls_peer *peer);
