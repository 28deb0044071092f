/* What the clients of one process know of TLS: whom to trust, and a certificate for all or the CA to make each its own.
 * A certificate that is made here is valid for a day, and it and its key are never written anywhere. */
#pragma once

#include "tls/client.h"
#include "tool/bench/plan.h"

/* 16 bytes, by a client's number. */
#define IDENTITIES_NAME "bench-%010u"

struct identities {
    struct tool *tool;
    struct pki *pki;
    struct pki_credential authority; /* unless all share a certificate */
    struct tls_core *core;           /* these two are NULL without TLS */
    struct tls_client *client;
};

/* Says why if it fails, and must be closed even then. */
MUST_USE bool identities_open(struct identities *identities, struct tool *tool, const struct plan *plan);
void identities_close(struct identities *identities);

/* Makes the certificate of that number. NULL if all share one, or there is no TLS. */
const struct tls_credential *identities_get(struct identities *identities, uint32_t number);
