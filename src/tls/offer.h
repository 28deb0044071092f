/* What a ClientHello offered, kept so that a refusal can say why. */
#pragma once

#include <openssl/types.h>

#include "base/writer.h"

#define TLS_OFFER_MAX_CODES 12

struct tls_core;

struct tls_codes {
    uint16_t count; /* of all that were offered */
    uint16_t first[TLS_OFFER_MAX_CODES];
};

struct tls_offer {
    uint16_t version;        /* the highest */
    uint8_t listed_versions; /* a bit for each of TLS 1.0 to 1.3; 0 if it only named the highest */
    uint8_t fragment_code;
    bool has_rsa_suite; /* of TLS 1.2, and one that we have */
    bool has_ecdsa_suite;
    struct tls_codes suites;
    struct tls_codes groups;
    struct tls_codes signatures;
};

/* Only from OpenSSL's ClientHello callback. What is malformed is left out; OpenSSL refuses it later. */
void tls_offer_read(struct tls_offer *offer, SSL *ssl);

/* False, with nothing written, unless OpenSSL's `reason` means that the two sides have nothing in common. */
bool tls_offer_explain(const struct tls_offer *offer, const struct tls_core *core, int reason, struct writer *out);

/* These write nothing if there was no ClientHello. */
void tls_offer_write_versions(const struct tls_offer *offer, struct writer *out);
void tls_offer_write_suites(const struct tls_offer *offer, struct writer *out);
