#include "tool/bench/identities.h"

#include "base/date.h"
#include "image/key_file.h"
#include "tool/files.h"
#include "tool/load.h"

/* What every broker has. One that also has ML-KEM would otherwise do more work than its peers. */
#define GROUPS "X25519:P-256"

static const struct pki_item *read_items(struct identities *identities, const struct plan *plan, const char *stem,
                                         enum pki_kind kind)
{
    struct tool *tool = identities->tool;
    struct file_input files = load_input(tool, ".", "keelmq");
    const char *path =
        files_join(tool, plan->folder, tool_format(tool, "%s.%s", stem, kind == PKI_KEY ? "key" : "pem"));
    struct pki_item *items = NULL;

    if (files_is_regular(path))
        return key_file_read(&files.input, identities->pki, (struct input_place){0, ""}, path, kind, &items) ? items
                                                                                                             : NULL;
    tool_refuse("Give --dir a folder made by `keelmq init`, or name another certificate in it with --cert.",
                "cannot find %s.", path);
    return NULL;
}

/* `first` is among them, or NULL. */
static const struct bytes *list_der(struct tool *tool, const struct pki_item *items, const struct pki_item *first,
                                    size_t *count)
{
    struct bytes *list;
    size_t next = 0;

    *count = 0;
    for (const struct pki_item *item = items; item; item = item->next)
        ++*count;
    list = tool_alloc(tool, *count, sizeof *list);
    if (first)
        list[next++] = first->der;
    for (const struct pki_item *item = items; item; item = item->next) {
        if (item != first)
            list[next++] = item->der;
    }
    return list;
}

/* Returns all of STEM.pem, and gives out the certificate that STEM.key belongs to. */
static const struct pki_item *read_credential(struct identities *identities, const struct plan *plan, const char *stem,
                                              struct pki_credential *out)
{
    const struct pki_item *certificates = read_items(identities, plan, stem, PKI_CERTIFICATE);

    out->key = certificates ? read_items(identities, plan, stem, PKI_KEY) : NULL;
    if (!out->key)
        return NULL;
    for (out->certificate = certificates; out->certificate; out->certificate = out->certificate->next) {
        if (pki_same_key(out->certificate, out->key))
            return certificates;
    }
    tool_refuse("Put back the two files that belong together.", "%s.key is not the key of %s.pem.", stem, stem);
    return NULL;
}

static bool read_own_certificate(struct identities *identities, const struct plan *plan, struct tls_credential *out)
{
    struct pki_credential shared;
    const struct pki_item *chain;

    if (!plan->certificate)
        return plan->user || read_credential(identities, plan, "ca", &identities->authority);
    chain = read_credential(identities, plan, plan->certificate, &shared);
    if (!chain)
        return false;
    out->chain = list_der(identities->tool, chain, shared.certificate, &out->chain_length);
    out->key = shared.key->der;
    return true;
}

bool identities_open(struct identities *identities, struct tool *tool, const struct plan *plan)
{
    struct tls_client_settings settings = {
        .server_name = bytes_from_string(plan->host), .allow_tls12 = true, .groups = GROUPS};
    char reason_memory[LOG_LINE_MAX];
    struct writer reason = writer_of(reason_memory, sizeof reason_memory);
    const struct pki_item *authorities;

    *identities = (struct identities){.tool = tool};
    if (plan->is_plain)
        return true;
    identities->pki = tool_open_pki(tool);
    authorities = read_items(identities, plan, "ca", PKI_CERTIFICATE);
    if (!authorities || !read_own_certificate(identities, plan, &settings.credential))
        return false;
    settings.cas = list_der(tool, authorities, NULL, &settings.ca_count);
    identities->core = tls_core_create_for_clients(&tool->system.env);
    identities->client = identities->core ? tls_client_create(identities->core, &settings, &reason) : NULL;
    return identities->client ||
           tool_refuse("Check the files in --dir.", "%s.", identities->core ? writer_string(&reason) : "out of memory");
}

void identities_close(struct identities *identities)
{
    tls_client_destroy(identities->client);
    tls_core_destroy(identities->core);
    if (identities->pki)
        pki_close(identities->pki);
}

const struct tls_credential *identities_get(struct identities *identities, uint32_t number)
{
    struct tool *tool = identities->tool;
    struct pki_credential made;
    struct tls_credential *credential;

    if (!identities->authority.key)
        return NULL;

    struct pki_request request = {
        .purpose = PKI_FOR_CLIENT,
        .common_name = bytes_from_string(tool_format(tool, IDENTITIES_NAME, number)),
        .not_before_s = tool->system.env.unix_time_s - SECONDS_PER_DAY,
        .not_after_s = tool->system.env.unix_time_s + SECONDS_PER_DAY,
        .issuer = &identities->authority,
    };

    /* One with no chain is refused when it is presented. */
    credential = tool_alloc(tool, 1, sizeof *credential);
    if (pki_make_credential(identities->pki, &request, &made))
        *credential = (struct tls_credential){&made.certificate->der, 1, made.key->der};
    return credential;
}
