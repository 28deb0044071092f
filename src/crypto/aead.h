/* Authenticated encryption in place, with AES-GCM or ChaCha20-Poly1305. The caller owns the context,
 * which holds the expanded key. Only a change of cipher allocates. */
#pragma once

#include <openssl/types.h>

#include "base/bytes.h"

#define AEAD_MAX_KEY_SIZE 32
#define AEAD_NONCE_SIZE   12
#define AEAD_TAG_SIZE     16

MUST_USE bool aead_set_key(EVP_CIPHER_CTX *context, const EVP_CIPHER *cipher, const uint8_t *key);

/* In both, the tag follows the `size` bytes at `text`. */
MUST_USE bool aead_seal(EVP_CIPHER_CTX *context, const uint8_t nonce[AEAD_NONCE_SIZE], struct bytes associated,
                        uint8_t *text, size_t size);
MUST_USE bool aead_open(EVP_CIPHER_CTX *context, const uint8_t nonce[AEAD_NONCE_SIZE], struct bytes associated,
                        uint8_t *text, size_t size);
