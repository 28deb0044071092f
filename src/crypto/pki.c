#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/provider.h>
#include <openssl/x509v3.h>

#include "base/date.h"
#include "crypto/pki_describe.h"
#include "crypto/pki_object.h"

#define NAME_TEXT_MAX 128
#define SECURITY_BITS 112 /* the least that the TLS server accepts */
#define RSA_MIN_BITS  2048
#define TM_FIRST_YEAR 1900

struct pki *pki_open(struct arena *arena, struct random *random)
{
    struct pki *pki = ARENA_NEW(arena, struct pki);

    if (!pki || !crypto_library_open(&pki->library, random))
        return NULL;
    pki->arena = arena;
    /* PKCS#12 files from older programs are encrypted with RC2. */
    pki->old_ciphers = OSSL_PROVIDER_load(pki->library.context, "legacy");
    return pki;
}

void pki_close(struct pki *pki)
{
    if (!pki)
        return;
    for (struct pki_object *object = pki->newest; object; object = object->older) {
        X509_free(object->certificate);
        X509_CRL_free(object->crl);
        EVP_PKEY_free(object->key);
    }
    if (pki->old_ciphers)
        OSSL_PROVIDER_unload(pki->old_ciphers);
    crypto_library_close(&pki->library);
    ERR_clear_error();
}

static struct pki_object *new_object(struct pki *pki, enum pki_kind kind)
{
    struct pki_object *object = ARENA_NEW(pki->arena, struct pki_object);

    if (object) {
        object->item.kind = kind;
        object->older = pki->newest;
        pki->newest = object;
    }
    return object;
}

/* Keeps the encoding of `value` and a copy of `name`. */
static struct pki_item *finish_item(struct pki *pki, struct pki_item *item, const void *value, const ASN1_ITEM *type,
                                    const char *name)
{
    uint8_t *der = NULL;
    int size = value ? ASN1_item_i2d(value, &der, type) : 0;

    if (size <= 0 || !name)
        return NULL;
    item->der = arena_copy(pki->arena, BYTES(der, (size_t)size));
    item->name = (const char *)arena_copy(pki->arena, bytes_from_string(name)).data;
    OPENSSL_clear_free(der, (size_t)size);
    return item->der.data && item->name ? item : NULL;
}

static int64_t unix_time_of(const ASN1_TIME *time)
{
    struct tm parts;

    if (!time || ASN1_TIME_to_tm(time, &parts) != 1)
        return INT64_MAX;
    if (parts.tm_year + TM_FIRST_YEAR < 1970)
        return 0;
    return date_to_unix(&(struct date){parts.tm_year + TM_FIRST_YEAR, parts.tm_mon + 1, parts.tm_mday, parts.tm_hour,
                                       parts.tm_min, parts.tm_sec});
}

static enum pki_key_type type_of(const EVP_PKEY *key)
{
    char curve[NAME_TEXT_MAX];

    if (EVP_PKEY_is_a(key, "ED25519"))
        return PKI_KEY_ED25519;
    if (EVP_PKEY_is_a(key, "RSA") && EVP_PKEY_get_bits(key) >= RSA_MIN_BITS)
        return PKI_KEY_RSA;
    if (EVP_PKEY_is_a(key, "EC") && EVP_PKEY_get_group_name(key, curve, sizeof curve, NULL) == 1) {
        int id = OBJ_sn2nid(curve);

        if (id == NID_X9_62_prime256v1 || id == NID_secp384r1 || id == NID_secp521r1) /* RFC 8446 4.2.3 */
            return PKI_KEY_ECDSA;
    }
    return PKI_KEY_UNSUITABLE;
}

static bool is_weak(X509 *certificate, const EVP_PKEY *key)
{
    int signature_bits = 0;

    if (!key || EVP_PKEY_get_security_bits(key) < SECURITY_BITS)
        return true;
    X509_get_signature_info(certificate, NULL, NULL, &signature_bits, NULL);
    return signature_bits < SECURITY_BITS && X509_self_signed(certificate, 0) != 1;
}

struct pki_item *pki_adopt_certificate(struct pki *pki, X509 *certificate)
{
    struct pki_object *object = certificate ? new_object(pki, PKI_CERTIFICATE) : NULL;
    char name[NAME_TEXT_MAX];

    if (!object) {
        X509_free(certificate);
        return NULL;
    }
    object->certificate = certificate;
    object->key = X509_get_pubkey(certificate);
    object->item.key_type = object->key ? type_of(object->key) : PKI_KEY_UNSUITABLE;
    object->item.not_before_s = unix_time_of(X509_get0_notBefore(certificate));
    object->item.not_after_s = unix_time_of(X509_get0_notAfter(certificate));
    object->item.is_authority = X509_check_ca(certificate) > 0;
    object->item.is_weak = is_weak(certificate, object->key);
    object->item.serves_tls = X509_check_purpose(certificate, X509_PURPOSE_SSL_SERVER, 0) == 1;
    return finish_item(pki, &object->item, certificate, ASN1_ITEM_rptr(X509),
                       X509_NAME_oneline(X509_get_subject_name(certificate), name, sizeof name));
}

struct pki_item *pki_adopt_crl(struct pki *pki, X509_CRL *crl)
{
    struct pki_object *object = crl ? new_object(pki, PKI_CRL) : NULL;
    char name[NAME_TEXT_MAX];

    if (!object) {
        X509_CRL_free(crl);
        return NULL;
    }
    object->crl = crl;
    object->item.not_before_s = unix_time_of(X509_CRL_get0_lastUpdate(crl));
    object->item.not_after_s = unix_time_of(X509_CRL_get0_nextUpdate(crl));
    return finish_item(pki, &object->item, crl, ASN1_ITEM_rptr(X509_CRL),
                       X509_NAME_oneline(X509_CRL_get_issuer(crl), name, sizeof name));
}

/* OpenSSL would write an EC key back in the way that it was read, and a fingerprint must not depend on that. */
static bool normalise(EVP_PKEY *key)
{
    return type_of(key) != PKI_KEY_ECDSA ||
           (EVP_PKEY_set_utf8_string_param(key, OSSL_PKEY_PARAM_EC_ENCODING, OSSL_PKEY_EC_ENCODING_GROUP) == 1 &&
            EVP_PKEY_set_utf8_string_param(key, OSSL_PKEY_PARAM_EC_POINT_CONVERSION_FORMAT,
                                           OSSL_PKEY_EC_POINT_CONVERSION_FORMAT_UNCOMPRESSED) == 1 &&
            EVP_PKEY_set_int_param(key, OSSL_PKEY_PARAM_EC_INCLUDE_PUBLIC, 1) == 1);
}

struct pki_item *pki_adopt_key(struct pki *pki, EVP_PKEY *key)
{
    struct pki_object *object = key ? new_object(pki, PKI_KEY) : NULL;
    char memory[NAME_TEXT_MAX];
    struct writer name = writer_of(memory, sizeof memory);
    PKCS8_PRIV_KEY_INFO *info;
    struct pki_item *item;

    if (!object) {
        EVP_PKEY_free(key);
        return NULL;
    }
    object->key = key;
    object->item.key_type = type_of(key);
    pki_write_key_type(&name, &object->item);

    info = normalise(key) ? EVP_PKEY2PKCS8(key) : NULL;
    item = finish_item(pki, &object->item, info, ASN1_ITEM_rptr(PKCS8_PRIV_KEY_INFO), writer_string(&name));
    PKCS8_PRIV_KEY_INFO_free(info);
    return item;
}

bool pki_same_key(const struct pki_item *a, const struct pki_item *b)
{
    const EVP_PKEY *first = pki_object_of(a)->key;
    const EVP_PKEY *second = pki_object_of(b)->key;

    return first && second && EVP_PKEY_eq(first, second) == 1;
}

bool pki_issued(const struct pki_item *issuer, const struct pki_item *item)
{
    const struct pki_object *object = pki_object_of(item);
    const X509_NAME *name = X509_get_subject_name(pki_object_of(issuer)->certificate);
    EVP_PKEY *key = pki_object_of(issuer)->key;

    if (!key)
        return false;
    if (item->kind == PKI_CRL)
        return X509_NAME_cmp(name, X509_CRL_get_issuer(object->crl)) == 0 && X509_CRL_verify(object->crl, key) == 1;
    return X509_NAME_cmp(name, X509_get_issuer_name(object->certificate)) == 0 &&
           X509_verify(object->certificate, key) == 1;
}

bool pki_names_host(const struct pki_item *certificate, const char *host)
{
    X509 *x509 = pki_object_of(certificate)->certificate;

    return X509_check_ip_asc(x509, host, 0) == 1 || X509_check_host(x509, host, 0, 0, NULL) == 1;
}
