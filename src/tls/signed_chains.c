#include "tls/signed_chains.h"

#include <openssl/x509.h>

#include "crypto/digest.h"
#include "tls/x509.h"

#define APPLICATION_DATA 0 /* the index of a path's extra data that is left to its user */

struct verification {
    struct tls_signed_chains *chains;
    X509_STORE_CTX_verify_fn check_in_full;
};

struct tls_signed_chains *tls_signed_chains_create(OSSL_LIB_CTX *library, struct random *random)
{
    struct tls_signed_chains *chains = OPENSSL_zalloc(sizeof *chains);

    if (!chains)
        return NULL;
    random_fill(random, chains->salt, sizeof chains->salt);
    chains->sha256 = EVP_MD_fetch(library, "SHA256", NULL);
    if (chains->sha256)
        return chains;
    OPENSSL_free(chains);
    return NULL;
}

void tls_signed_chains_destroy(struct tls_signed_chains *chains)
{
    if (chains)
        EVP_MD_free(chains->sha256);
    OPENSSL_free(chains);
}

/* False without memory. */
static bool digest_chain(const struct tls_signed_chains *chains, const STACK_OF(X509) * chain, uint8_t out[SHA256_SIZE])
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool ok = context && EVP_DigestInit_ex2(context, chains->sha256, NULL) == 1 &&
              EVP_DigestUpdate(context, chains->salt, sizeof chains->salt) == 1;

    for (int i = 0; ok && i < sk_X509_num(chain); i++) {
        uint8_t *der = NULL;
        int size = i2d_X509(sk_X509_value(chain, i), &der);

        ok = size > 0 && EVP_DigestUpdate(context, der, (size_t)size) == 1;
        OPENSSL_free(der);
    }
    ok = ok && EVP_DigestFinal_ex(context, out, NULL) == 1;
    EVP_MD_CTX_free(context);
    return ok;
}

static bool is_within_its_dates(const STACK_OF(X509) * chain, int64_t now_s)
{
    for (int i = 0; i < sk_X509_num(chain); i++) {
        const X509 *certificate = sk_X509_value(chain, i);

        if (now_s < tls_unix_time(X509_get0_notBefore(certificate)) ||
            now_s >= tls_unix_time(X509_get0_notAfter(certificate)))
            return false;
    }
    return true;
}

/* OpenSSL's functions carry no hash of their type, so this call cannot be checked. */
__attribute__((no_sanitize("kcfi"))) static int check_in_full(const struct verification *verification,
                                                              X509_STORE_CTX *path)
{
    return verification->check_in_full(path);
}

/* Takes the place of the step in which OpenSSL checks the signatures and dates of the chain that it has built.
 * Whatever is doubtful goes to that step after all, so a refusal has the same reason either way. */
static int check_signatures(X509_STORE_CTX *path)
{
    const struct verification *verification = X509_STORE_CTX_get_ex_data(path, APPLICATION_DATA);
    const STACK_OF(X509) *chain = X509_STORE_CTX_get0_chain(path);
    struct tls_signed_chains *chains = verification->chains;
    uint8_t(*set)[TLS_SIGNED_DIGEST_SIZE];
    uint8_t digest[SHA256_SIZE];
    size_t way = 0;

    if (!digest_chain(chains, chain, digest))
        return check_in_full(verification, path);
    set = chains->sets[load_le32(digest + TLS_SIGNED_DIGEST_SIZE) % TLS_SIGNED_SETS];
    while (way < TLS_SIGNED_WAYS && memcmp(set[way], digest, sizeof *set) != 0)
        way++;

    if (way < TLS_SIGNED_WAYS &&
        is_within_its_dates(chain, X509_VERIFY_PARAM_get_time(X509_STORE_CTX_get0_param(path))))
        chains->recognised++;
    else if (check_in_full(verification, path) != 1)
        return 0;
    memmove(set + 1, set, MIN(way, (size_t)TLS_SIGNED_WAYS - 1) * sizeof *set);
    memcpy(set, digest, sizeof *set);
    return 1;
}

bool tls_verify_path(struct tls_signed_chains *chains, X509_STORE_CTX *path)
{
    struct verification verification = {chains, X509_STORE_CTX_get_verify(path)};
    bool verified;

    if (X509_STORE_CTX_set_ex_data(path, APPLICATION_DATA, &verification) == 1)
        X509_STORE_CTX_set_verify(path, check_signatures);
    verified = X509_verify_cert(path) == 1;
    X509_STORE_CTX_set_verify(path, verification.check_in_full);
    return verified;
}
