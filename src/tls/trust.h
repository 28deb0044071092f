/* Changing whom a core trusts while it serves, and what that means for the clients that it has admitted. */
#pragma once

#include "base/digests.h"
#include "tls/tls.h"

/* As tls_server_create, for a server that honours the tickets of the one before. That may be in use. */
struct tls_server *tls_server_create_after(struct env *env, struct tls_server *before,
                                           const struct tls_settings *settings, struct writer *error);

/* Beside the server that it uses, a core can hold a spare one. Only setting that up can fail, so a change is made
 * on all cores or on none, and can always be taken back. A handshake that has begun outlives its server. */
MUST_USE bool tls_core_prepare_spare(struct tls_core *core, struct tls_server *server, struct writer *error);
void tls_core_swap_with_spare(struct tls_core *core);
void tls_core_drop_spare(struct tls_core *core);

/* The certificates that are refused beside those of the CRLs. The set is borrowed until the next call returns. */
void tls_core_set_revoked(struct tls_core *core, struct digests certificates);

/* A client's certificate, as an operator names it in order to revoke it. */
struct tls_subject {
    uint64_t digest; /* of its issuer and serial number */
    size_t name_size;
    uint8_t name[IDENTITY_NAME_MAX];
};

/* Returns what is wrong with the certificate, such as "has no CN", or NULL. */
const char *tls_read_subject(struct tls_core *core, struct bytes der, struct tls_subject *out);

/* All that a connection keeps of its client's certificates. It means something only to its own core. */
struct PACKED tls_standing {
    uint64_t serial;
    uint16_t lineage;
};

/* After TLS_DONE. False without memory. */
MUST_USE bool tls_handshake_standing(const struct tls_handshake *handshake, struct tls_standing *out);

/* Why such a connection would not be admitted now, or NULL. The passing of time alone is no reason. */
const char *tls_standing_objection(const struct tls_core *core, const struct tls_records *records,
                                   struct tls_standing standing);

/* Whether it was made with the certificate of this digest. */
bool tls_standing_is_of(const struct tls_core *core, struct tls_standing standing, uint64_t digest);
