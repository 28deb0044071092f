/* The configured CRLs, boiled down to one table that all cores read.
 *
 * A CRL is trusted because it is in the configuration. It speaks for every certificate whose issuer has
 * its issuer's name (RFC 5280 section 5).
 */
#pragma once

#include <openssl/types.h>

#include "base/table.h"
#include "base/writer.h"
#include "tls/x509.h"

/* Hashes that are small enough for a ticket. A collision could only refuse a client, never admit one. */
struct tls_certificate_id {
    uint32_t issuer;
    uint64_t serial;
};

/* One number for both. The access state on a disk has these, so the way to compute them is fixed. */
static inline uint64_t tls_certificate_digest(struct tls_certificate_id id)
{
    return id.serial ^ id.issuer;
}

struct tls_crl {
    uint32_t issuer;
    int64_t next_update_s; /* the latest, if the issuer has several CRLs; INT64_MAX if it gives none */
    char label[TLS_LABEL_SIZE];
};

struct tls_revocations {
    struct tls_crl *crls;
    size_t crl_count;
    struct table revoked;
};

/* `revocations` is zeroed, must not move, and must be freed even after a failure. */
MUST_USE bool tls_revocations_load(struct tls_revocations *revocations, struct heap *heap, const struct bytes *crls,
                                   size_t count, struct writer *error);
void tls_revocations_free(struct tls_revocations *revocations, struct heap *heap);

/* False without memory. */
MUST_USE bool tls_certificate_identify(OSSL_LIB_CTX *library, const X509 *certificate, struct tls_certificate_id *out);

bool tls_is_revoked(const struct tls_revocations *revocations, struct tls_certificate_id id);

/* NULL if that issuer has none. */
const struct tls_crl *tls_crl_of(const struct tls_revocations *revocations, uint32_t issuer);
