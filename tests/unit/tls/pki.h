/* Certificates, keys and CRLs for tests, in DER. The same seed and date give the same bytes.
 *
 * A `test_pki` owns all that it made, and serves one thread. Failures end the program.
 */
#pragma once

#include "base/bytes.h"

#define TEST_MAX_CHAIN_LENGTH 12

struct test_pki;

enum test_key_type {
    TEST_KEY_P256,
    TEST_KEY_P384,
    TEST_KEY_ED25519,
    TEST_KEY_RSA,      /* slow to make, so all the RSA certificates of one `test_pki` share a key */
    TEST_KEY_RSA_1024, /* too weak to be accepted */
};

enum test_usage {
    TEST_USAGE_CLIENT,
    TEST_USAGE_SERVER,
    TEST_USAGE_CA,
    TEST_USAGE_CA_OF_SERVERS,
};

struct test_certificate {
    struct bytes der;
    struct bytes key; /* PKCS#8 */

    /* This one, then its issuers without the root: what its holder sends. */
    struct bytes chain[TEST_MAX_CHAIN_LENGTH];
    size_t chain_length;
};

struct test_request {
    const struct test_certificate *issuer; /* NULL: self-signed */
    enum test_usage usage;
    enum test_key_type key_type;
    const char *name; /* the CN; NULL for none */
    size_t name_size; /* 0: up to its NUL */
    const char *second_name;
    const char *alternative_names; /* "URI:spiffe://a/b,DNS:localhost" */
    unsigned unknown_key_type;     /* if not 0, its key is labelled with a made-up algorithm that ends in this */
    int64_t not_before_s;          /* 0: a day before the date of the `test_pki` */
    int64_t not_after_s;           /* 0: ten years after it */
};

struct test_pki *test_pki_create(uint64_t seed, int64_t unix_time_s);
void test_pki_destroy(struct test_pki *pki);

const struct test_certificate *test_pki_issue(struct test_pki *pki, const struct test_request *request);

#define TEST_ISSUE(pki, ...) test_pki_issue(pki, &(struct test_request){__VA_ARGS__})

/* `revoked` may be NULL. */
struct bytes test_pki_crl(struct test_pki *pki, const struct test_certificate *issuer,
                          const struct test_certificate *revoked, int64_t next_update_s);

/* For client.c. */
struct ossl_lib_ctx_st *test_pki_library(struct test_pki *pki);
int64_t test_pki_date(const struct test_pki *pki);
struct x509_st *test_certificate_x509(const struct test_certificate *certificate);
struct evp_pkey_st *test_certificate_key(const struct test_certificate *certificate);
const struct test_certificate *test_certificate_issuer(const struct test_certificate *certificate);
