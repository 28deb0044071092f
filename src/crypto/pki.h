/* Reading, checking and making private keys, certificates and CRLs, for the tool and the builder page.
 *
 * Items belong to the `pki` that made them and end with it. Their bytes are in its arena, and last as long as that.
 */
#pragma once

#include "base/arena.h"
#include "base/random.h"

#define PKI_COMMON_NAME_MAX 64 /* RFC 5280 appendix A.1 */

struct pki;

enum pki_kind {
    PKI_CERTIFICATE,
    PKI_KEY,
    PKI_CRL,
};

enum pki_key_type {
    PKI_KEY_UNSUITABLE, /* of another algorithm, on a curve that TLS 1.3 lacks, or RSA below 2048 bits */
    PKI_KEY_ECDSA,
    PKI_KEY_RSA,
    PKI_KEY_ED25519,
};

struct pki_item {
    struct pki_item *next;
    enum pki_kind kind;
    struct bytes der; /* a key is unencrypted PKCS#8, the same whatever form it came in */
    const char *name; /* for messages: a certificate's subject, a CRL's issuer, a key's algorithm and size */
    enum pki_key_type key_type;
    int64_t not_before_s;
    int64_t not_after_s; /* of a CRL, its next update; INT64_MAX if it names none */
    bool is_authority;
    bool is_weak;    /* its key, or another's signature on it, has under 112 bits of security */
    bool serves_tls; /* its usages allow a TLS server */
};

/* NULL without memory. */
struct pki *pki_open(struct arena *arena, struct random *random);
void pki_close(struct pki *pki);

enum pki_result {
    PKI_READ,
    PKI_UNREADABLE,
    PKI_LOCKED, /* the passphrase is missing or wrong */
};

/* Reads a certificate, a CRL, a key (PKCS#1, SEC1 or PKCS#8), PKCS#7 or PKCS#12, and puts what it holds
 * in front of `*items`. `passphrase` may be NULL. */
MUST_USE enum pki_result pki_read(struct pki *pki, struct bytes der, const char *passphrase, struct pki_item **items);

/* The same for the body of a PEM key that is encrypted as its DEK-Info header says (RFC 1421 4.6.1.3). */
MUST_USE enum pki_result pki_read_traditional(struct pki *pki, struct bytes body, struct bytes dek_info,
                                              const char *passphrase, struct pki_item **items);

/* Whether two keys or certificates have the same public key. */
bool pki_same_key(const struct pki_item *a, const struct pki_item *b);

/* Whether a certificate or CRL names `issuer`, and bears its signature. */
bool pki_issued(const struct pki_item *issuer, const struct pki_item *item);

/* Whether a server's certificate is valid for a DNS name or an IP address. */
bool pki_names_host(const struct pki_item *certificate, const char *host);

/* Whether a certificate may serve TLS, and names a host to do so for. */
bool pki_is_servers(const struct pki_item *certificate);

enum pki_purpose {
    PKI_FOR_AUTHORITY,
    PKI_FOR_SERVER,
    PKI_FOR_CLIENT,
};

struct pki_credential {
    const struct pki_item *certificate;
    const struct pki_item *key;
};

struct pki_request {
    enum pki_purpose purpose;
    struct bytes common_name;
    const char *const *hosts; /* a server's DNS names and IP addresses */
    size_t host_count;
    int64_t not_before_s;
    int64_t not_after_s;
    const struct pki_credential *issuer; /* NULL: self-signed */

    /* Optional. Its subject takes the place of `common_name`, and its alternative names that of absent `hosts`. */
    const struct pki_item *predecessor;
};

/* Makes a fresh P-256 key and its certificate. */
MUST_USE bool pki_make_credential(struct pki *pki, const struct pki_request *request, struct pki_credential *out);

/* `revoked` is a list of certificates, of which those of other issuers are left out. NULL on failure. */
const struct pki_item *pki_make_crl(struct pki *pki, const struct pki_credential *issuer,
                                    const struct pki_item *revoked, int64_t now_s, int64_t next_update_s);
