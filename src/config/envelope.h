/* What surrounds a blob's fields: its header, its fingerprint, and a signature if it has one.
 *
 * The signature is detached: it covers the fingerprint and lies behind it, so signing changes neither the
 * fingerprint nor the meaning. It names its own key. That shows only that the blob is as the key's owner made
 * it; whether that key is the right one is for `envelope_check_signer`.
 */
#pragma once

#include "config/blob.h"
#include "crypto/signature.h"

#define CONFIG_UPGRADE "Use a newer release of KeelMQ."
#define CONFIG_REPACK  "Pack it again with `keelmq config pack`."

/* All of it points into the blob. */
struct envelope {
    struct bytes blob;    /* without the zeros that may follow */
    struct bytes content; /* all that precedes the signature's length */
    struct bytes fields;
    struct bytes fingerprint;
    struct bytes signer; /* the public key; empty if it is not signed */
};

/* Checks all but the fields, as config_decode does. On failure it writes the reason to `error`. */
MUST_USE bool envelope_open(struct bytes blob, struct envelope *out, struct writer *error);

/* The same blob under this signature, in place of any other. No bytes without memory. */
MUST_USE struct bytes envelope_sign(struct arena *arena, const struct envelope *envelope, const struct secret_key *key);

/* Whether a blob of this signer may be used where `pinned` is required. An empty `pinned` requires nothing. */
MUST_USE bool envelope_check_signer(struct bytes signer, struct bytes pinned, struct writer *error);
