#include "tests/unit/tls/pki.h"

#include <openssl/x509v3.h>
#include <stdlib.h>

#include "base/date.h"
#include "crypto/library.h"
#include "tests/unit/support/fake_env.h"

#define DEFAULT_LIFETIME_S (INT64_C(3650) * SECONDS_PER_DAY)

/* A certificate, or a CRL with only its DER. */
struct made {
    struct test_certificate certificate;
    const struct test_certificate *issuer;
    X509 *x509;
    EVP_PKEY *key;
    struct made *next;
};

struct test_pki {
    struct fake_env fake;
    struct crypto_library library;
    EVP_PKEY *rsa_key;
    struct made *made;
};

struct test_pki *test_pki_create(uint64_t seed, int64_t unix_time_s)
{
    struct test_pki *pki = calloc(1, sizeof *pki);
    bool opened;

    ASSERT(pki);
    fake_env_init(&pki->fake, seed);
    pki->fake.env.unix_time_s = unix_time_s;
    opened = crypto_library_open(&pki->library, pki->fake.env.random);
    ASSERT(opened);
    return pki;
}

void test_pki_destroy(struct test_pki *pki)
{
    for (struct made *made = pki->made, *next; made; made = next) {
        next = made->next;
        OPENSSL_free((void *)made->certificate.der.data);
        OPENSSL_free((void *)made->certificate.key.data);
        X509_free(made->x509);
        EVP_PKEY_free(made->key);
        free(made);
    }
    EVP_PKEY_free(pki->rsa_key);
    crypto_library_close(&pki->library);
    free(pki);
}

OSSL_LIB_CTX *test_pki_library(struct test_pki *pki)
{
    return pki->library.context;
}

int64_t test_pki_date(const struct test_pki *pki)
{
    return pki->fake.env.unix_time_s;
}

X509 *test_certificate_x509(const struct test_certificate *certificate)
{
    return CONTAINER_OF(certificate, struct made, certificate)->x509;
}

EVP_PKEY *test_certificate_key(const struct test_certificate *certificate)
{
    return CONTAINER_OF(certificate, struct made, certificate)->key;
}

const struct test_certificate *test_certificate_issuer(const struct test_certificate *certificate)
{
    return CONTAINER_OF(certificate, struct made, certificate)->issuer;
}

static void must(long result)
{
    ASSERT(result > 0);
}

static struct made *remember(struct test_pki *pki)
{
    struct made *made = calloc(1, sizeof *made);

    ASSERT(made);
    made->next = pki->made;
    pki->made = made;
    return made;
}

static EVP_PKEY *make_key(struct test_pki *pki, enum test_key_type type)
{
    OSSL_LIB_CTX *library = pki->library.context;

    switch (type) {
    case TEST_KEY_ED25519:
        return EVP_PKEY_Q_keygen(library, NULL, "ED25519");
    case TEST_KEY_RSA_1024:
        return EVP_PKEY_Q_keygen(library, NULL, "RSA", (size_t)1024);
    case TEST_KEY_RSA:
        if (!pki->rsa_key)
            pki->rsa_key = EVP_PKEY_Q_keygen(library, NULL, "RSA", (size_t)2048);
        must(EVP_PKEY_up_ref(pki->rsa_key));
        return pki->rsa_key;
    default:
        return EVP_PKEY_Q_keygen(library, NULL, "EC", type == TEST_KEY_P384 ? "P-384" : "P-256");
    }
}

static const EVP_MD *digest_for(const EVP_PKEY *key)
{
    return EVP_PKEY_is_a(key, "ED25519") ? NULL : EVP_sha256();
}

/* As a raw UTF8String, which OpenSSL does not check, so that tests can make bad names. */
static void add_name(X509 *x509, int field, const char *text, size_t size)
{
    if (text)
        must(X509_NAME_add_entry_by_NID(X509_get_subject_name(x509), field, V_ASN1_UTF8STRING, (const uint8_t *)text,
                                        (int)(size > 0 ? size : strlen(text)), -1, 0));
}

static void add_extension(X509 *x509, int type, const char *value)
{
    X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, NULL, type, value);

    must(extension && X509_add_ext(x509, extension, -1));
    X509_EXTENSION_free(extension);
}

static void relabel_key(X509 *x509, unsigned number)
{
    char room[32];
    struct writer oid = writer_of(room, sizeof room);

    write_format(&oid, "2.999.%u", number);
    must(X509_PUBKEY_set0_param(X509_get_X509_PUBKEY(x509), OBJ_txt2obj(writer_string(&oid), 1), V_ASN1_UNDEF, NULL,
                                NULL, 0));
}

static void describe(struct test_pki *pki, X509 *x509, const struct test_request *request)
{
    int64_t today = test_pki_date(pki);
    int64_t not_before_s = request->not_before_s ? request->not_before_s : today - SECONDS_PER_DAY;
    int64_t not_after_s = request->not_after_s ? request->not_after_s : today + DEFAULT_LIFETIME_S;

    must(X509_set_version(x509, X509_VERSION_3));
    must(ASN1_INTEGER_set_uint64(X509_get_serialNumber(x509), random_u32(pki->fake.env.random) + UINT64_C(1)));
    must(ASN1_TIME_set(X509_getm_notBefore(x509), not_before_s) &&
         ASN1_TIME_set(X509_getm_notAfter(x509), not_after_s));
    add_name(x509, NID_organizationName, "Tests", 0);
    add_name(x509, NID_commonName, request->name, request->name_size);
    add_name(x509, NID_commonName, request->second_name, 0);
    if (request->unknown_key_type)
        relabel_key(x509, request->unknown_key_type);
    if (request->alternative_names)
        add_extension(x509, NID_subject_alt_name, request->alternative_names);
    if (request->usage == TEST_USAGE_CA || request->usage == TEST_USAGE_CA_OF_SERVERS)
        add_extension(x509, NID_basic_constraints, "critical,CA:TRUE");
    if (request->usage != TEST_USAGE_CA)
        add_extension(x509, NID_ext_key_usage, request->usage == TEST_USAGE_CLIENT ? "clientAuth" : "serverAuth");
}

static void encode(struct made *made)
{
    struct test_certificate *certificate = &made->certificate;
    PKCS8_PRIV_KEY_INFO *pkcs8 = EVP_PKEY2PKCS8(made->key);
    uint8_t *der = NULL;
    uint8_t *key = NULL;
    int der_size = i2d_X509(made->x509, &der);
    int key_size = i2d_PKCS8_PRIV_KEY_INFO(pkcs8, &key);

    PKCS8_PRIV_KEY_INFO_free(pkcs8);
    must(der_size > 0 && key_size > 0);
    certificate->der = BYTES(der, (size_t)der_size);
    certificate->key = BYTES(key, (size_t)key_size);
    certificate->chain[certificate->chain_length++] = certificate->der;
    for (const struct test_certificate *above = made->issuer; above && test_certificate_issuer(above);
         above = test_certificate_issuer(above)) {
        ASSERT(certificate->chain_length < TEST_MAX_CHAIN_LENGTH);
        certificate->chain[certificate->chain_length++] = above->der;
    }
}

const struct test_certificate *test_pki_issue(struct test_pki *pki, const struct test_request *request)
{
    struct made *made = remember(pki);
    const struct test_certificate *signer = request->issuer ? request->issuer : &made->certificate;

    made->issuer = request->issuer;
    made->key = make_key(pki, request->key_type);
    made->x509 = X509_new_ex(pki->library.context, NULL);
    must(made->key && made->x509 && X509_set_pubkey(made->x509, made->key));
    describe(pki, made->x509, request);
    must(X509_set_issuer_name(made->x509, X509_get_subject_name(test_certificate_x509(signer))));
    must(X509_sign(made->x509, test_certificate_key(signer), digest_for(test_certificate_key(signer))));
    encode(made);
    return &made->certificate;
}

struct bytes test_pki_crl(struct test_pki *pki, const struct test_certificate *issuer,
                          const struct test_certificate *revoked, int64_t next_update_s)
{
    X509_CRL *crl = X509_CRL_new_ex(pki->library.context, NULL);
    ASN1_TIME *last = ASN1_TIME_set(NULL, MIN(test_pki_date(pki), next_update_s) - SECONDS_PER_DAY);
    ASN1_TIME *next = ASN1_TIME_set(NULL, next_update_s);
    uint8_t *der = NULL;
    int size;

    must(crl && X509_CRL_set_issuer_name(crl, X509_get_subject_name(test_certificate_x509(issuer))));
    must(X509_CRL_set1_lastUpdate(crl, last) && X509_CRL_set1_nextUpdate(crl, next));
    if (revoked) {
        X509_REVOKED *entry = X509_REVOKED_new();

        must(entry && X509_REVOKED_set_serialNumber(entry, X509_get_serialNumber(test_certificate_x509(revoked))));
        must(X509_REVOKED_set_revocationDate(entry, last) && X509_CRL_add0_revoked(crl, entry));
    }
    must(X509_CRL_sign(crl, test_certificate_key(issuer), digest_for(test_certificate_key(issuer))));
    size = i2d_X509_CRL(crl, &der);
    must(size);
    X509_CRL_free(crl);
    ASN1_TIME_free(last);
    ASN1_TIME_free(next);
    return remember(pki)->certificate.der = BYTES(der, (size_t)size);
}
