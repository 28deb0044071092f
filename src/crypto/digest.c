#include "crypto/digest.h"

#include <openssl/evp.h>

static bool digest(const char *algorithm, struct bytes data, uint8_t *out)
{
    return EVP_Q_digest(NULL, algorithm, NULL, data.data, data.size, out, NULL) == 1;
}

bool digest_sha1(struct bytes data, uint8_t out[SHA1_SIZE])
{
    return digest("SHA1", data, out);
}

bool digest_sha256(struct bytes data, uint8_t out[SHA256_SIZE])
{
    return digest("SHA256", data, out);
}

bool digest_sha512(struct bytes data, uint8_t out[SHA512_SIZE])
{
    return digest("SHA512", data, out);
}

bool digest_blake2b_512(struct bytes data, uint8_t out[BLAKE2B_512_SIZE])
{
    return digest("BLAKE2B-512", data, out);
}
