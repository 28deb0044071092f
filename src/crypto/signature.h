/* Ed25519 (RFC 8032), for signed configurations and commands. Keys are their raw bytes. */
#pragma once

#include "base/writer.h"

#define SIGNATURE_KEY_SIZE 32 /* of a secret key, and of a public one */
#define SIGNATURE_SIZE     64

struct secret_key {
    uint8_t bytes[SIGNATURE_KEY_SIZE];
};

struct public_key {
    uint8_t bytes[SIGNATURE_KEY_SIZE];
};

/* These two fail only when memory has run out. */
MUST_USE bool signature_public_key(const struct secret_key *secret, struct public_key *out);
MUST_USE bool signature_make(const struct secret_key *secret, struct bytes message, uint8_t out[SIGNATURE_SIZE]);

/* Also false for a key or signature of another size, and without memory. */
MUST_USE bool signature_holds(struct bytes public_key, struct bytes message, struct bytes signature);

/* The keys as files hold them: PKCS#8 and SubjectPublicKeyInfo (RFC 8410). Parsing fails for any other kind of key. */
#define SIGNATURE_DER_MAX 48

void signature_write_secret_der(struct writer *out, const struct secret_key *key);
void signature_write_public_der(struct writer *out, const struct public_key *key);
MUST_USE bool signature_parse_secret_der(struct bytes der, struct secret_key *out);
MUST_USE bool signature_parse_public_der(struct bytes der, struct public_key *out);
