#include "web/core/roles.h"

#define CHAIN_MAX 8

struct pile {
    struct pile_file *first;
    struct pile_file *end;
};

struct found {
    struct pile_file *file;
    const struct pki_item *item; /* NULL if there is none */
};

/* Steps through the items of one kind in all files. Start with a zeroed one. */
static bool next_of_kind(struct pile pile, enum pki_kind kind, struct found *at)
{
    struct pile_file *file = at->item ? at->file : pile.first;
    const struct pki_item *item = at->item ? at->item->next : file < pile.end ? file->items : NULL;

    while (file < pile.end && !(item && item->kind == kind)) {
        if (item)
            item = item->next;
        else if (++file < pile.end)
            item = file->items;
    }
    *at = (struct found){file, item};
    return item != NULL;
}

static void assign(struct pile_file *file, enum part part, enum use use)
{
    file->parts |= 1u << part;
    file->uses |= 1u << use;
}

/* The last item of that kind with the same public key. */
static struct found find_partner(struct pile pile, enum pki_kind kind, const struct pki_item *item)
{
    struct found partner = {0};

    for (struct found at = {0}; next_of_kind(pile, kind, &at);) {
        if (pki_same_key(at.item, item))
            partner = at;
    }
    return partner;
}

static bool is_root(const struct pki_item *certificate)
{
    return pki_issued(certificate, certificate);
}

/* `openssl req -x509` marks a server's own certificate as a CA's. Such a one has its key here, has signed nothing
 * else here, and has another CA beside it for the clients. */
static bool stands_alone(struct pile pile, const struct pki_item *authority)
{
    bool has_other_authority = false;

    if (!find_partner(pile, PKI_KEY, authority).item)
        return false;
    for (struct found at = {0}; next_of_kind(pile, PKI_CERTIFICATE, &at);) {
        if (bytes_equal(at.item->der, authority->der))
            continue;
        if (pki_issued(authority, at.item))
            return false;
        has_other_authority |= at.item->is_authority;
    }
    return has_other_authority;
}

/* 0 if it cannot be the server's. */
static unsigned rank_as_server(struct pile pile, const struct pki_item *certificate)
{
    bool names_host = pki_is_servers(certificate);

    if (!certificate->serves_tls)
        return 0;
    if (certificate->is_authority && !names_host)
        return stands_alone(pile, certificate);
    return 2 + 4 * names_host + 2 * !certificate->is_authority + !!find_partner(pile, PKI_KEY, certificate).item;
}

/* Beside a first certificate, only one with its key, of another type, will do. */
static struct found choose_server(struct pile pile, const struct pki_item *first)
{
    struct found best = {0};
    unsigned best_rank = 1;

    for (struct found at = {0}; next_of_kind(pile, PKI_CERTIFICATE, &at);) {
        bool is_eligible = !first || (at.item->key_type != first->key_type && !at.item->is_authority &&
                                      pki_is_servers(at.item) && find_partner(pile, PKI_KEY, at.item).item);
        unsigned rank = is_eligible ? rank_as_server(pile, at.item) : 0;

        if (rank >= best_rank) {
            best = at;
            best_rank = rank;
        }
    }
    return best;
}

static bool holds_only_authorities(const struct pile_file *file)
{
    for (const struct pki_item *item = file->items; item; item = item->next) {
        if (item->kind == PKI_CERTIFICATE && !item->is_authority)
            return false;
    }
    return true;
}

/* Also takes every other file that has the same certificate, as fullchain.pem does beside cert.pem. */
static void assign_chain(struct pile pile, const struct pki_item *leaf, enum use use)
{
    const struct pki_item *issued = leaf;

    for (struct found at = {0}; next_of_kind(pile, PKI_CERTIFICATE, &at);) {
        if (bytes_equal(at.item->der, leaf->der))
            assign(at.file, PART_SERVER_CERTIFICATE, use);
    }
    for (size_t length = 0; issued && length < CHAIN_MAX; length++) {
        const struct pki_item *issuer = NULL;

        for (struct found at = {0}; next_of_kind(pile, PKI_CERTIFICATE, &at);) {
            if (!pki_issued(at.item, issued) || is_root(at.item))
                continue;
            issuer = at.item;
            if (at.file->uses & 1u << use || holds_only_authorities(at.file))
                assign(at.file, PART_INTERMEDIATE, use);
        }
        issued = issuer;
    }
}

/* Returns whether the key is there. */
static bool assign_server(struct pile pile, const struct pki_item *leaf, enum use certificate_use, enum use key_use)
{
    struct found key = find_partner(pile, PKI_KEY, leaf);

    assign_chain(pile, leaf, certificate_use);
    if (key.item)
        assign(key.file, PART_SERVER_KEY, key_use);
    return key.item != NULL;
}

/* A key without a certificate is taken for the server's while that lacks one, so that a mismatch is told. */
static void assign_other_keys(struct pile pile, const struct pki_item *server, bool has_key)
{
    struct found stray = {0};

    for (struct found at = {0}; next_of_kind(pile, PKI_KEY, &at);) {
        bool may_sign = at.item->key_type == PKI_KEY_ED25519;
        bool may_serve = !has_key && (!may_sign || (server && server->key_type == PKI_KEY_ED25519));
        bool is_stray = (may_sign || may_serve) && !find_partner(pile, PKI_CERTIFICATE, at.item).item;

        if (is_stray && may_serve)
            stray = at;
        if (!(at.file->parts & 1u << PART_SERVER_KEY))
            at.file->parts |= 1u << (is_stray && !may_serve ? PART_SIGNING_KEY : PART_OTHER_KEY);
    }
    if (stray.item) {
        stray.file->parts &= ~(1u << PART_OTHER_KEY);
        assign(stray.file, PART_SERVER_KEY, USE_KEY);
    }
}

/* Whoever signed the server's certificate may be a public CA, which must not admit clients for that alone. So a file
 * of the server's chain is the clients' CA only if it has a root, and no other file could be. */
static void assign_other_certificates(struct pile pile)
{
    struct pile_file *rooted_chain = NULL;
    bool has_authority = false;

    for (struct found at = {0}; next_of_kind(pile, PKI_CERTIFICATE, &at);) {
        if (at.file->parts & 1u << PART_SERVER_CERTIFICATE)
            continue;
        if (at.file->parts & 1u << PART_INTERMEDIATE) {
            rooted_chain = is_root(at.item) ? at.file : rooted_chain;
        } else if (holds_only_authorities(at.file)) {
            assign(at.file, PART_CLIENT_CA, USE_CLIENT_CA);
            has_authority = true;
        } else if (!at.item->is_authority) {
            at.file->parts |= 1u << (pki_is_servers(at.item) ? PART_SERVER_CERTIFICATE : PART_CLIENT_CERTIFICATE);
        }
    }
    if (rooted_chain && !has_authority)
        assign(rooted_chain, PART_CLIENT_CA, USE_CLIENT_CA);
}

void roles_assign(struct pile_file *files, size_t count)
{
    struct pile pile = {files, files + count};
    const struct pki_item *server = choose_server(pile, NULL).item;
    bool has_key = server && assign_server(pile, server, USE_CERT, USE_KEY);
    const struct pki_item *second = has_key ? choose_server(pile, server).item : NULL;

    if (second)
        assign_server(pile, second, USE_SECOND_CERT, USE_SECOND_KEY);
    assign_other_keys(pile, server, has_key);
    assign_other_certificates(pile);
    for (struct found at = {0}; next_of_kind(pile, PKI_CRL, &at);)
        assign(at.file, PART_CRL, USE_CRL);
}
