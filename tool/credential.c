#include "tool/credential.h"

#include "image/key_file.h"
#include "tool/files.h"
#include "tool/load.h"

const struct pki_item *credential_read_items(struct tool *tool, struct pki *pki, const char *folder, const char *stem,
                                             enum pki_kind kind)
{
    struct file_input files = load_input(tool, ".", "keelmq");
    const char *path = files_join(tool, folder, tool_format(tool, "%s.%s", stem, kind == PKI_KEY ? "key" : "pem"));
    struct pki_item *items = NULL;

    if (files_is_regular(path))
        return key_file_read(&files.input, pki, (struct input_place){0, ""}, path, kind, &items) ? items : NULL;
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

const struct pki_item *credential_read(struct tool *tool, struct pki *pki, const char *folder, const char *stem,
                                       struct pki_credential *out)
{
    const struct pki_item *certificates = credential_read_items(tool, pki, folder, stem, PKI_CERTIFICATE);

    out->key = certificates ? credential_read_items(tool, pki, folder, stem, PKI_KEY) : NULL;
    if (!out->key)
        return NULL;
    for (out->certificate = certificates; out->certificate; out->certificate = out->certificate->next) {
        if (pki_same_key(out->certificate, out->key))
            return certificates;
    }
    tool_refuse("Put back the two files that belong together.", "%s.key is not the key of %s.pem.", stem, stem);
    return NULL;
}

bool credential_read_for_tls(struct tool *tool, struct pki *pki, const char *folder, const char *stem,
                             struct tls_credential *out)
{
    struct pki_credential own;
    const struct pki_item *chain = credential_read(tool, pki, folder, stem, &own);

    if (!chain)
        return false;
    out->chain = list_der(tool, chain, own.certificate, &out->chain_length);
    out->key = own.key->der;
    return true;
}

bool credential_read_authorities(struct tool *tool, struct pki *pki, const char *folder,
                                 struct tls_client_settings *out)
{
    const struct pki_item *authorities = credential_read_items(tool, pki, folder, "ca", PKI_CERTIFICATE);

    if (authorities)
        out->cas = list_der(tool, authorities, NULL, &out->ca_count);
    return authorities != NULL;
}
