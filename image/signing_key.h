/* Files of Ed25519 keys, which sign configurations and commands. These report a failure at `place`. */
#pragma once

#include "crypto/pki.h"
#include "crypto/signature.h"
#include "image/input.h"

MUST_USE bool signing_key_read_secret(struct input *input, struct pki *pki, struct input_place place, const char *path,
                                      struct secret_key *out);

/* Takes a public key, or the private one that it belongs to. */
MUST_USE bool signing_key_read_public(struct input *input, struct pki *pki, struct input_place place, const char *path,
                                      struct public_key *out);

/* Whether a file's contents are such a public key, and no more. */
bool signing_key_is_public(struct arena *arena, struct bytes contents);
