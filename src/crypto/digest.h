/* Message digests. They fail only when memory has run out. */
#pragma once

#include "base/bytes.h"

#define SHA1_SIZE   20
#define SHA256_SIZE 32
#define SHA512_SIZE 64

#define BLAKE2B_512_SIZE 64

/* Only because the WebSocket handshake asks for it. */
MUST_USE bool digest_sha1(struct bytes data, uint8_t out[SHA1_SIZE]);

MUST_USE bool digest_sha256(struct bytes data, uint8_t out[SHA256_SIZE]);
MUST_USE bool digest_sha512(struct bytes data, uint8_t out[SHA512_SIZE]);

/* For minisign's signatures. The kernels' OpenSSL leaves it out, so there it always fails. */
MUST_USE bool digest_blake2b_512(struct bytes data, uint8_t out[BLAKE2B_512_SIZE]);
