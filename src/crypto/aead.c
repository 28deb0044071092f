#include "crypto/aead.h"

#include <limits.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>

enum direction {
    DECRYPT,
    ENCRYPT,
};

bool aead_set_key(EVP_CIPHER_CTX *context, const EVP_CIPHER *cipher, const uint8_t *key)
{
    /* Naming the cipher makes OpenSSL free its state and allocate it again. */
    const EVP_CIPHER *changed = EVP_CIPHER_CTX_get0_cipher(context) == cipher ? NULL : cipher;

    if (EVP_CipherInit_ex2(context, changed, key, NULL, ENCRYPT, NULL) == 1)
        return true;
    EVP_CIPHER_CTX_reset(context);
    return false;
}

static bool transform(EVP_CIPHER_CTX *context, enum direction direction, const uint8_t *nonce, struct bytes associated,
                      uint8_t *text, size_t size)
{
    int written;

    ASSERT(size <= INT_MAX && associated.size <= INT_MAX);
    return EVP_CipherInit_ex2(context, NULL, NULL, nonce, direction, NULL) == 1 &&
           EVP_CipherUpdate(context, NULL, &written, associated.data, (int)associated.size) == 1 &&
           (size == 0 || EVP_CipherUpdate(context, text, &written, text, (int)size) == 1);
}

bool aead_seal(EVP_CIPHER_CTX *context, const uint8_t nonce[AEAD_NONCE_SIZE], struct bytes associated, uint8_t *text,
               size_t size)
{
    OSSL_PARAM tag[] = {OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, text + size, AEAD_TAG_SIZE),
                        OSSL_PARAM_END};
    int written;

    return transform(context, ENCRYPT, nonce, associated, text, size) &&
           EVP_EncryptFinal_ex(context, text + size, &written) == 1 && EVP_CIPHER_CTX_get_params(context, tag) == 1;
}

bool aead_open(EVP_CIPHER_CTX *context, const uint8_t nonce[AEAD_NONCE_SIZE], struct bytes associated, uint8_t *text,
               size_t size)
{
    OSSL_PARAM tag[] = {OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, text + size, AEAD_TAG_SIZE),
                        OSSL_PARAM_END};
    int written;

    return transform(context, DECRYPT, nonce, associated, text, size) && EVP_CIPHER_CTX_set_params(context, tag) == 1 &&
           EVP_DecryptFinal_ex(context, text + size, &written) == 1;
}
