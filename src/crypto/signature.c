#include "crypto/signature.h"

#include <openssl/err.h>
#include <openssl/evp.h>

#define ALGORITHM "ED25519"

/* Ed25519 has no parameters, so all of a key's DER but the key itself is fixed. */
#define SECRET_DER_PREFIX BYTES_OF("\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20")
#define PUBLIC_DER_PREFIX BYTES_OF("\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00")

static EVP_PKEY *load_secret(const struct secret_key *secret)
{
    return EVP_PKEY_new_raw_private_key_ex(NULL, ALGORITHM, NULL, secret->bytes, sizeof secret->bytes);
}

bool signature_public_key(const struct secret_key *secret, struct public_key *out)
{
    EVP_PKEY *key = load_secret(secret);
    size_t size = sizeof out->bytes;
    bool is_made = key && EVP_PKEY_get_raw_public_key(key, out->bytes, &size) == 1;

    EVP_PKEY_free(key);
    return is_made;
}

bool signature_make(const struct secret_key *secret, struct bytes message, uint8_t out[SIGNATURE_SIZE])
{
    EVP_PKEY *key = load_secret(secret);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    size_t size = SIGNATURE_SIZE;
    bool is_made = key && context && EVP_DigestSignInit_ex(context, NULL, NULL, NULL, NULL, key, NULL) == 1 &&
                   EVP_DigestSign(context, out, &size, message.data, message.size) == 1;

    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    return is_made;
}

bool signature_holds(struct bytes public_key, struct bytes message, struct bytes signature)
{
    EVP_PKEY *key = EVP_PKEY_new_raw_public_key_ex(NULL, ALGORITHM, NULL, public_key.data, public_key.size);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool holds = key && context && EVP_DigestVerifyInit_ex(context, NULL, NULL, NULL, NULL, key, NULL) == 1 &&
                 EVP_DigestVerify(context, signature.data, signature.size, message.data, message.size) == 1;

    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    ERR_clear_error(); /* or the next handshake on this core would take it for its own */
    return holds;
}

void signature_write_secret_der(struct writer *out, const struct secret_key *key)
{
    write_bytes(out, SECRET_DER_PREFIX);
    write_bytes(out, BYTES(key->bytes, sizeof key->bytes));
}

void signature_write_public_der(struct writer *out, const struct public_key *key)
{
    write_bytes(out, PUBLIC_DER_PREFIX);
    write_bytes(out, BYTES(key->bytes, sizeof key->bytes));
}

static bool parse_der(struct bytes der, struct bytes prefix, uint8_t out[SIGNATURE_KEY_SIZE])
{
    if (der.size != prefix.size + SIGNATURE_KEY_SIZE || !bytes_start_with(der, prefix))
        return false;
    memcpy(out, der.data + prefix.size, SIGNATURE_KEY_SIZE);
    return true;
}

bool signature_parse_secret_der(struct bytes der, struct secret_key *out)
{
    return parse_der(der, SECRET_DER_PREFIX, out->bytes);
}

bool signature_parse_public_der(struct bytes der, struct public_key *out)
{
    return parse_der(der, PUBLIC_DER_PREFIX, out->bytes);
}
