/* Tells what the files in the drop zone are. A problem's line is the number of its file, from 1. */
#include "base/text.h"
#include "crypto/pki_describe.h"
#include "image/credentials.h"
#include "image/encoding.h"
#include "image/key_file.h"
#include "image/signing_key.h"
#include "image/toml.h"
#include "web/core/call.h"
#include "web/core/roles.h"

#define ITEMS_MAX 2048 /* each is compared with the others */

static const char *const part_names[PARTS] = {
    [PART_SERVER_CERTIFICATE] = "server_certificate",
    [PART_INTERMEDIATE] = "intermediate",
    [PART_SERVER_KEY] = "server_key",
    [PART_CLIENT_CA] = "client_ca",
    [PART_CRL] = "crl",
    [PART_SIGNING_KEY] = "signing_key",
    [PART_CLIENT_CERTIFICATE] = "client_certificate",
    [PART_OTHER_KEY] = "other_key",
};

static const struct {
    const char *key;
    enum pki_kind kind;
    size_t source;
} uses[USES] = {
    [USE_CERT] = {"tls.cert", PKI_CERTIFICATE, offsetof(struct credential_sources, cert)},
    [USE_KEY] = {"tls.key", PKI_KEY, offsetof(struct credential_sources, key)},
    [USE_SECOND_CERT] = {"tls.second_cert", PKI_CERTIFICATE, offsetof(struct credential_sources, second_cert)},
    [USE_SECOND_KEY] = {"tls.second_key", PKI_KEY, offsetof(struct credential_sources, second_key)},
    [USE_CLIENT_CA] = {"tls.client_ca", PKI_CERTIFICATE, offsetof(struct credential_sources, client_ca)},
    [USE_CRL] = {"tls.crl", PKI_CRL, offsetof(struct credential_sources, crl)},
};

struct sorter {
    struct call *call;
    struct pki *pki;
    struct pile_file *pile;
    const char **other_roles; /* of the files that are no key files */
    size_t item_count;
};

/* One with a fault counts too, so that its import can tell the line. */
static bool is_configuration(struct heap *heap, struct bytes contents)
{
    struct arena scratch = {.heap = heap};
    struct bytes text = bytes_first(encoding_to_utf8(&scratch, contents), MIB);
    struct toml_error error;
    const struct toml_value *root = toml_parse(&scratch, text, &error);
    bool is_toml = root ? root->count > 0 : text_find(text, BYTES_OF("[tls]")) < text.size;

    arena_clear(&scratch);
    return is_toml;
}

static void read_file(struct sorter *sorter, size_t index)
{
    const struct given_file *file = &sorter->call->files[index];
    struct input *input = &sorter->call->input;
    struct input_place place = {index + 1, ""};
    struct pki_item *items = NULL;
    size_t count = 0;

    if (is_configuration(input->arena->heap, file->contents)) {
        sorter->other_roles[index] = "configuration";
        return;
    }
    if (signing_key_is_public(input->arena, file->contents)) {
        sorter->other_roles[index] = "public_key";
        return;
    }
    input->errors = 0; /* so that every file gets its own */
    if (!key_file_read_all(input, sorter->pki, place, file->path, &items))
        return;
    for (const struct pki_item *item = items; item; item = item->next)
        count++;
    if (count > ITEMS_MAX - sorter->item_count) {
        input_refuse(input, place, "Give only the server's files, and the clients' CA.",
                     "with %s, there are more than %d certificates and keys.", file->path, ITEMS_MAX);
        return;
    }
    sorter->item_count += count;
    sorter->pile[index].items = items;
}

static void write_text(struct call *call, const char *key, const struct pki_item *item,
                       void (*describe)(struct writer *out, const struct pki_item *item))
{
    struct writer text = call_new_text(call);

    describe(&text, item);
    json_bytes(&call->value, key, writer_bytes(&text));
}

static void write_certificate(struct call *call, const struct pki_item *certificate)
{
    struct writer names = call_new_text(call);
    struct writer *out = &call->value;

    write_text(call, "subject", certificate, pki_write_subject);
    json_bool(out, "authority", certificate->is_authority);
    pki_write_names(&names, certificate);
    json_begin_array(out, "names");
    for (struct bytes rest = writer_bytes(&names); bytes_contain(rest, '\n');)
        json_bytes(out, NULL, bytes_split(&rest, '\n'));
    json_end_array(out);
}

static void write_item(struct call *call, const struct pki_item *item)
{
    static const char *const kinds[] = {[PKI_CERTIFICATE] = "certificate", [PKI_KEY] = "key", [PKI_CRL] = "crl"};
    struct writer *out = &call->value;

    json_begin_object(out, NULL);
    json_string(out, "kind", kinds[item->kind]);
    write_text(call, "keyType", item, pki_write_key_type);
    if (item->kind == PKI_CERTIFICATE)
        write_certificate(call, item);
    if (item->kind != PKI_KEY) {
        write_text(call, "issuer", item, pki_write_issuer);
        json_signed(out, "notBefore", item->not_before_s);
        if (item->not_after_s != INT64_MAX)
            json_signed(out, "notAfter", item->not_after_s);
    }
    json_end_object(out);
}

static void write_file(struct sorter *sorter, size_t index)
{
    const struct pile_file *file = &sorter->pile[index];
    struct writer *out = &sorter->call->value;

    json_begin_object(out, NULL);
    json_begin_array(out, "roles");
    if (sorter->other_roles[index])
        json_string(out, NULL, sorter->other_roles[index]);
    for (enum part part = 0; part < PARTS; part++) {
        if (file->parts & 1u << part)
            json_string(out, NULL, part_names[part]);
    }
    json_end_array(out);
    json_begin_array(out, "uses");
    for (enum use use = 0; use < USES; use++) {
        if (file->uses & 1u << use)
            json_string(out, NULL, uses[use].key);
    }
    json_end_array(out);
    json_begin_array(out, "items");
    for (const struct pki_item *item = file->items; item; item = item->next)
        write_item(sorter->call, item);
    json_end_array(out);
    json_end_object(out);
}

/* Moves the items of one kind from a list to the front of another. */
static void move_items(struct pki_item **from, enum pki_kind kind, struct pki_item **to)
{
    while (*from) {
        struct pki_item *item = *from;

        if (item->kind == kind) {
            *from = item->next;
            item->next = *to;
            *to = item;
        } else {
            from = &item->next;
        }
    }
}

/* Has the packer say whether the files work together. This takes the pile apart. */
static void check_together(struct sorter *sorter)
{
    struct credential_sources sources = {0};
    struct config_tls tls = {0};

    for (enum use use = 0; use < USES; use++) {
        struct credential_source *source = (void *)((uint8_t *)&sources + uses[use].source);

        for (size_t i = 0; i < sorter->call->file_count; i++) {
            if (!(sorter->pile[i].uses & 1u << use))
                continue;
            if (source->place.line == 0 || sorter->pile[i].parts & 1u << PART_SERVER_CERTIFICATE)
                source->place = (struct input_place){i + 1, uses[use].key};
            move_items(&sorter->pile[i].items, uses[use].kind, &source->items);
        }
    }
    sorter->call->input.errors = 0;
    credentials_assemble(&sorter->call->input, &sources, &tls);
}

bool call_sort_files(struct call *call)
{
    struct arena *arena = call->input.arena;
    struct sorter sorter = {
        .call = call,
        .pile = arena_alloc(arena, call->file_count, sizeof *sorter.pile),
        .other_roles = arena_alloc(arena, call->file_count, sizeof *sorter.other_roles),
    };

    sorter.pki = arena->failed ? NULL : pki_open(arena, call->input.random);
    if (!sorter.pki)
        return false;
    for (size_t i = 0; i < call->file_count; i++)
        read_file(&sorter, i);
    roles_assign(sorter.pile, call->file_count);

    json_begin_array(&call->value, NULL);
    for (size_t i = 0; i < call->file_count; i++)
        write_file(&sorter, i);
    json_end_array(&call->value);
    check_together(&sorter);
    pki_close(sorter.pki);
    return true;
}
