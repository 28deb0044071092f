/* What the pki files share: OpenSSL's object behind each item. */
#pragma once

#include <openssl/x509.h>

#include "crypto/library.h"
#include "crypto/pki.h"

struct pki_object {
    struct pki_item item;
    struct pki_object *older;
    X509 *certificate;
    X509_CRL *crl;
    EVP_PKEY *key; /* of a certificate, its public key */
};

struct pki {
    struct arena *arena;
    struct crypto_library library;
    OSSL_PROVIDER *old_ciphers;
    struct pki_object *newest;
};

static inline const struct pki_object *pki_object_of(const struct pki_item *item)
{
    return CONTAINER_OF(item, const struct pki_object, item);
}

/* These take over the object, even when they fail. They accept NULL, and then fail. */
struct pki_item *pki_adopt_certificate(struct pki *pki, X509 *certificate);
struct pki_item *pki_adopt_crl(struct pki *pki, X509_CRL *crl);
struct pki_item *pki_adopt_key(struct pki *pki, EVP_PKEY *key);
