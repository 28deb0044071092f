#include "image/credentials.h"

#include "base/date.h"
#include "base/order.h"

#define WARNING_DAYS  30
#define DATE_TEXT_MAX 24

/* Items in the order of their bytes, each once. */
struct item_set {
    const struct pki_item **items;
    size_t count;
};

struct date_text {
    char text[DATE_TEXT_MAX];
};

static struct date_text date_text(int64_t unix_time_s)
{
    struct date_text result = {0};
    struct writer out = writer_of(result.text, sizeof result.text - 1);

    write_date(&out, unix_time_s);
    return result;
}

static int compare_items(const void *a, const void *b)
{
    return order_of_bytes(((const struct pki_item *)a)->der, ((const struct pki_item *)b)->der);
}

static struct item_set set_of(struct arena *arena, const struct pki_item *list)
{
    struct item_set set = {0};
    size_t count = 0;

    for (const struct pki_item *item = list; item; item = item->next)
        count++;
    set.items = arena_alloc(arena, count, sizeof *set.items);
    if (!set.items)
        return set;
    for (size_t i = 0; list; list = list->next)
        set.items[i++] = list;
    order_sort((const void **)set.items, count, compare_items);
    for (size_t i = 0; i < count; i++) {
        if (set.count == 0 || compare_items(set.items[set.count - 1], set.items[i]) != 0)
            set.items[set.count++] = set.items[i];
    }
    return set;
}

static struct bytes_list der_list(struct arena *arena, struct item_set set)
{
    struct bytes *items = arena_alloc(arena, set.count, sizeof *items);

    for (size_t i = 0; i < set.count && items; i++)
        items[i] = set.items[i]->der;
    return (struct bytes_list){items, items ? set.count : 0};
}

static void check_usable(struct input *input, struct input_place place, const struct pki_item *certificate)
{
    if (certificate->is_weak)
        input_refuse(input, place, "Have it issued again, with SHA-256 and a key such as P-256 or RSA of 2048 bits.",
                     "the certificate %s has a weak key or signature, such as SHA-1.", certificate->name);
    else if (certificate->not_after_s < input->unix_time_s)
        input_refuse(input, place, "Renew it, or check this computer's clock.", "the certificate %s expired on %s.",
                     certificate->name, date_text(certificate->not_after_s).text);
    else if (certificate->not_before_s > input->unix_time_s)
        input_refuse(input, place, "Wait until then, or check this computer's clock.",
                     "the certificate %s is not valid before %s.", certificate->name,
                     date_text(certificate->not_before_s).text);
    else if (certificate->not_after_s - input->unix_time_s < (int64_t)WARNING_DAYS * SECONDS_PER_DAY)
        input_warn(input, place, "Renew it before then.", "the certificate %s expires on %s.", certificate->name,
                   date_text(certificate->not_after_s).text);
}

static bool is_root(const struct pki_item *certificate)
{
    return pki_issued(certificate, certificate);
}

static void move_to(struct item_set set, size_t position, size_t from)
{
    const struct pki_item *moved = set.items[from];

    memmove(set.items + position + 1, set.items + position, (from - position) * sizeof *set.items);
    set.items[position] = moved;
}

/* Of several certificates for the key, the one that lasts longest. */
static bool put_leaf_first(struct item_set set, const struct pki_item *key)
{
    bool found = false;

    for (size_t i = 0; i < set.count; i++) {
        if (pki_same_key(set.items[i], key) && (!found || set.items[i]->not_after_s > set.items[0]->not_after_s)) {
            move_to(set, 0, i);
            found = true;
        }
    }
    return found;
}

/* Puts each issuer behind what it issued. Roots are dropped, since a client trusts only its own copy. */
static void order_chain(struct input *input, struct input_place place, struct item_set *set)
{
    size_t length = 1;

    for (size_t issued = 0; issued < length; issued++) {
        for (size_t i = length; i < set->count; i++) {
            if (pki_issued(set->items[i], set->items[issued]) && !is_root(set->items[i]))
                move_to(*set, length++, i);
        }
    }
    for (size_t i = length; i < set->count; i++) {
        if (!is_root(set->items[i]))
            input_refuse(input, place, "Remove it, or add the intermediate that is missing.",
                         "the certificate %s is not part of the chain of %s.", set->items[i]->name,
                         set->items[0]->name);
    }
    set->count = length;
}

static const struct pki_item *choose_key(struct input *input, const struct credential_source *source,
                                         struct item_set authorities)
{
    struct item_set keys = set_of(input->arena, source->items);

    if (keys.count == 0)
        return NULL;
    if (keys.count > 1) {
        input_refuse(input, source->place, "Keep only the server's.", "the file holds %zu private keys.", keys.count);
        return NULL;
    }
    if (keys.items[0]->key_type == PKI_KEY_UNSUITABLE) {
        input_refuse(input, source->place, "Use ECDSA on P-256, P-384 or P-521, Ed25519, or RSA of 2048 bits or more.",
                     "the key is %s, which is too weak or unfit for TLS 1.3.", keys.items[0]->name);
        return NULL;
    }
    for (size_t i = 0; i < authorities.count; i++) {
        if (pki_same_key(authorities.items[i], keys.items[0])) {
            input_refuse(input, source->place, "Give the server a key and a certificate of its own.",
                         "this is the private key of the client CA %s, which must never be on the server.",
                         authorities.items[i]->name);
            return NULL;
        }
    }
    return keys.items[0];
}

/* Returns the leaf, or NULL if there is none to use. */
static const struct pki_item *assemble_pair(struct input *input, const struct credential_source *certificates,
                                            const struct credential_source *keys, struct item_set authorities,
                                            struct bytes_list *chain_out, struct bytes *key_out)
{
    const struct pki_item *key = choose_key(input, keys, authorities);
    struct item_set chain = set_of(input->arena, certificates->items);
    bool is_pair = key && chain.count > 0;

    if (is_pair && !put_leaf_first(chain, key))
        is_pair = input_refuse(input, keys->place, "Name the key that the certificate was made for.",
                               "the key does not match the certificate %s in %s.", chain.items[0]->name,
                               certificates->place.key);
    if (is_pair) {
        order_chain(input, certificates->place, &chain);
        for (size_t i = 0; i < chain.count; i++)
            check_usable(input, certificates->place, chain.items[i]);
    }
    *chain_out = der_list(input->arena, chain);
    *key_out = key ? key->der : NO_BYTES;
    return is_pair ? chain.items[0] : NULL;
}

/* Returns the type of the key, or PKI_KEY_UNSUITABLE if there is none to use. */
static enum pki_key_type assemble_server(struct input *input, const struct credential_source *certificates,
                                         const struct credential_source *keys, struct item_set authorities,
                                         struct bytes_list *chain_out, struct bytes *key_out)
{
    const struct pki_item *leaf = assemble_pair(input, certificates, keys, authorities, chain_out, key_out);

    if (leaf && !leaf->serves_tls)
        input_refuse(input, certificates->place, "Use one that was issued for a server (serverAuth).",
                     "the certificate %s is not valid for a TLS server.", leaf->name);
    return leaf ? keys->items->key_type : PKI_KEY_UNSUITABLE;
}

static void check_authority(struct input *input, struct input_place place, const struct pki_item *authority)
{
    if (!authority->is_authority && !is_root(authority))
        input_refuse(input, place, "Name the certificate of the authority that signs the clients' certificates.",
                     "%s is not a CA's certificate.", authority->name);
    else
        check_usable(input, place, authority);
}

/* The broker trusts a CRL for being in the configuration, so this is where its signature is checked. */
static void check_crl(struct input *input, struct input_place place, const struct pki_item *crl,
                      struct item_set authorities)
{
    bool issuer_is_known = false;
    bool is_signed = false;

    for (size_t i = 0; i < authorities.count; i++) {
        issuer_is_known |= strcmp(authorities.items[i]->name, crl->name) == 0;
        is_signed |= pki_issued(authorities.items[i], crl);
    }
    if (!is_signed && issuer_is_known)
        input_refuse(input, place, "Get it again from that CA.",
                     "the CRL of %s is not signed by the client CA of that name.", crl->name);
    else if (!is_signed)
        input_warn(input, place, "If it is from an intermediate CA, add that to tls.client_ca to have it checked.",
                   "the CRL of %s is from none of the client CAs.", crl->name);
    if (crl->not_after_s < input->unix_time_s)
        input_warn(input, place, "Get a newer one from the CA.", "the CRL of %s was due to be replaced on %s.",
                   crl->name, date_text(crl->not_after_s).text);
}

void credentials_assemble(struct input *input, const struct credential_sources *sources, struct config_tls *tls)
{
    struct item_set authorities = set_of(input->arena, sources->client_ca.items);
    struct item_set crls = set_of(input->arena, sources->crl.items);
    enum pki_key_type first = assemble_server(input, &sources->cert, &sources->key, authorities, &tls->cert, &tls->key);
    enum pki_key_type second = assemble_server(input, &sources->second_cert, &sources->second_key, authorities,
                                               &tls->second_cert, &tls->second_key);

    if (first != PKI_KEY_UNSUITABLE && first == second)
        input_refuse(input, sources->second_key.place, "Use another type, such as RSA beside ECDSA.",
                     "the key is of the same type as tls.key, so no client would be offered both.");
    for (size_t i = 0; i < authorities.count; i++)
        check_authority(input, sources->client_ca.place, authorities.items[i]);
    for (size_t i = 0; i < crls.count && authorities.count > 0; i++)
        check_crl(input, sources->crl.place, crls.items[i], authorities);
    tls->client_ca = der_list(input->arena, authorities);
    tls->crl = der_list(input->arena, crls);
}

/* The CAs' dates are not judged here: a system's bundle of roots always has some that have expired. */
void credentials_assemble_link(struct input *input, const struct link_sources *sources, struct bytes_list *ca,
                               struct bytes_list *cert, struct bytes *key)
{
    assemble_pair(input, &sources->cert, &sources->key, (struct item_set){0}, cert, key);
    *ca = der_list(input->arena, set_of(input->arena, sources->ca.items));
}
