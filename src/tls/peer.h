/* Whether a client's certificate gets it in, and under which name. */
#pragma once

#include "tls/core.h"

#define TLS_MAX_CHAIN_LENGTH 8 /* the root included */

/* A verified path, from the client's own certificate on. It is empty if the client brought none. */
struct tls_chain {
    uint8_t length;
    bool is_named_by_uri;
    struct tls_certificate_id ids[TLS_MAX_CHAIN_LENGTH];
    uint64_t keys[TLS_MAX_CHAIN_LENGTH]; /* tls_key_digest; 0 for a client's own that is not the whole path */
};

/* All that is needed to admit a verified client again, without its certificates. Zeroed, it stands
 * for a client that brought none. */
struct tls_peer {
    int64_t valid_from_s; /* of the whole chain */
    int64_t valid_until_s;
    struct tls_chain chain;
    uint8_t name_size;
    uint8_t name[IDENTITY_NAME_MAX];
};

/* To be called just before OpenSSL parses a client's certificates. */
void tls_peer_expect_chain(struct tls_core *core);

/* Verifies the chain that `path` was set up with. A refusal is also set as the error of `path`, from
 * which OpenSSL picks its alert. */
enum tls_failure tls_peer_verify(struct tls_core *core, X509_STORE_CTX *path, struct tls_peer *out,
                                 struct writer *description);

uint64_t tls_key_digest(const struct tls_core *core, const X509 *certificate);

/* Why a chain that was once verified is no longer trusted, or NULL. Tickets and live connections are all judged here.
 */
const char *tls_chain_objection(const struct tls_core *core, const struct tls_chain *chain);

/* Whether a client that was verified earlier would pass now, which also depends on the date. */
bool tls_peer_is_still_good(const struct tls_core *core, const struct tls_peer *peer);
