#include "tls/revocation.h"

#include <openssl/x509.h>

#include "base/hash.h"

struct revoked {
    struct table_link link;
    struct tls_certificate_id id;
};

static uint32_t hash_of(const struct table *table, const struct table_link *link)
{
    (void)table;
    return (uint32_t)CONTAINER_OF(link, struct revoked, link)->id.serial;
}

/* The key is no secret: only a trusted CA chooses serial numbers. */
static uint64_t hash_serial(const ASN1_INTEGER *serial)
{
    static const struct hash_key key;

    return hash_bytes_strong(&key, tls_string_bytes(serial));
}

/* Of the name's canonical form, in which case, spacing and string type make no difference. */
static bool hash_name(OSSL_LIB_CTX *library, const X509_NAME *name, uint32_t *out)
{
    int ok;

    *out = (uint32_t)X509_NAME_hash_ex(name, library, NULL, &ok);
    return ok == 1;
}

bool tls_certificate_identify(OSSL_LIB_CTX *library, const X509 *certificate, struct tls_certificate_id *out)
{
    out->serial = hash_serial(X509_get0_serialNumber(certificate));
    return hash_name(library, X509_get_issuer_name(certificate), &out->issuer);
}

bool tls_is_revoked(const struct tls_revocations *revocations, struct tls_certificate_id id)
{
    for (struct table_link *link = table_chain(&revocations->revoked, (uint32_t)id.serial); link; link = link->next) {
        const struct revoked *entry = CONTAINER_OF(link, struct revoked, link);

        if (entry->id.serial == id.serial && entry->id.issuer == id.issuer)
            return true;
    }
    return false;
}

static struct tls_crl *find_crl(const struct tls_revocations *revocations, uint32_t issuer)
{
    for (size_t i = 0; i < revocations->crl_count; i++) {
        if (revocations->crls[i].issuer == issuer)
            return &revocations->crls[i];
    }
    return NULL;
}

const struct tls_crl *tls_crl_of(const struct tls_revocations *revocations, uint32_t issuer)
{
    return find_crl(revocations, issuer);
}

static void note_issuer(struct tls_revocations *revocations, const X509_CRL *list, uint32_t issuer)
{
    const ASN1_TIME *next_update = X509_CRL_get0_nextUpdate(list);
    struct tls_crl *crl = find_crl(revocations, issuer);

    if (!crl) {
        crl = &revocations->crls[revocations->crl_count++];
        *crl = (struct tls_crl){.issuer = issuer};
        tls_label(crl->label, X509_CRL_get_issuer(list));
    }
    crl->next_update_s = MAX(crl->next_update_s, next_update ? tls_unix_time(next_update) : INT64_MAX);
}

static bool add_list(struct tls_revocations *revocations, struct heap *heap, X509_CRL *list)
{
    const STACK_OF(X509_REVOKED) *entries = X509_CRL_get_REVOKED(list);
    uint32_t issuer;

    if (!hash_name(NULL, X509_CRL_get_issuer(list), &issuer))
        return false;
    note_issuer(revocations, list, issuer);
    for (int i = 0; i < sk_X509_REVOKED_num(entries); i++) {
        struct revoked *entry = HEAP_NEW(heap, struct revoked);

        if (!entry)
            return false;
        entry->id.issuer = issuer;
        entry->id.serial = hash_serial(X509_REVOKED_get0_serialNumber(sk_X509_REVOKED_value(entries, i)));
        table_insert(&revocations->revoked, &entry->link, (uint32_t)entry->id.serial);
    }
    return true;
}

bool tls_revocations_load(struct tls_revocations *revocations, struct heap *heap, const struct bytes *crls,
                          size_t count, struct writer *error)
{
    bool has_memory = true;

    table_init(&revocations->revoked, heap, hash_of);
    if (count > 0) {
        revocations->crls = heap_alloc(heap, count * sizeof(struct tls_crl));
        has_memory = revocations->crls != NULL;
    }
    for (size_t i = 0; has_memory && i < count; i++) {
        const uint8_t *next = crls[i].data;
        X509_CRL *list = d2i_X509_CRL(NULL, &next, (long)crls[i].size);

        if (!list) {
            write_format(error, "CRL %zu of tls.crl cannot be read", i + 1);
            return false;
        }
        has_memory = add_list(revocations, heap, list);
        X509_CRL_free(list);
    }
    if (!has_memory)
        write_format(error, "out of memory for tls.crl");
    return has_memory;
}

void tls_revocations_free(struct tls_revocations *revocations, struct heap *heap)
{
    revocations->revoked.heap = heap; /* It may have been loaded on another core. */
    for (struct table_link *link = table_take_all(&revocations->revoked), *next; link; link = next) {
        next = link->next;
        heap_free(heap, CONTAINER_OF(link, struct revoked, link));
    }
    heap_free(heap, revocations->crls);
}
