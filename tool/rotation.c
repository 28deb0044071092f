/* `keelmq cert renew`, `new-ca`, `retire-ca` and `crl`. What they replace is first copied to the folder retired/. */
#include <stdio.h>

#include "base/date.h"
#include "image/pem.h"
#include "tool/batch.h"

#define RETIRED_FOLDER "retired"
#define REVOKED_FILE   "revoked.pem"
#define CRL_FILE       "crl.pem"
#define CRL_DAYS       365

static const char *path_of(const struct batch *batch, const char *name)
{
    return files_join(batch->tool, batch->folder, name);
}

static const char *day_of(struct tool *tool, int64_t unix_time_s)
{
    struct date date = date_from_unix(unix_time_s);

    return tool_format(tool, "%04d-%02d-%02d", (int)date.year, (int)date.month, (int)date.day);
}

static const char *retired_name(const struct batch *batch, const char *stem, unsigned number, const char *suffix)
{
    return tool_format(batch->tool, RETIRED_FOLDER "/%s-%u.%s", stem, number, suffix);
}

/* Copies STEM.pem, and STEM.key if it is there. Returns the path of the first copy, or NULL. */
static const char *keep_copies(const struct batch *batch, const char *stem, bool with_key)
{
    static const char *const suffixes[] = {"pem", "key"};
    struct batch copies = {.tool = batch->tool, .folder = batch->folder};
    unsigned number = 1;

    while (files_is_regular(path_of(batch, retired_name(batch, stem, number, "pem"))))
        number++;
    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
        const char *path = path_of(batch, tool_format(batch->tool, "%s.%s", stem, suffixes[i]));
        struct bytes contents;
        const char *failure;

        if (i > 0 && !(with_key && files_is_regular(path)))
            continue;
        failure = files_read(batch->tool, path, &contents);
        if (failure) {
            tool_refuse("Nothing was changed.", "cannot read %s: %s.", path, failure);
            return NULL;
        }
        batch_add_file(&copies, retired_name(batch, stem, number, suffixes[i]), contents,
                       i == 0 ? MODE_PUBLIC : MODE_PRIVATE);
    }
    return files_create(path_of(batch, RETIRED_FOLDER), copies.files, copies.count) ? copies.files[0].path : NULL;
}

static bool replace_files(const struct batch *batch)
{
    sigset_t signals = files_hold_signals();
    bool done = true;

    for (size_t i = 0; done && i < batch->count; i++)
        done = files_replace(batch->tool, batch->files[i]);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    return done;
}

static struct bytes with_block(struct tool *tool, struct bytes text, const struct pki_item *item)
{
    struct bytes block =
        tool_require(pem_encode(&tool->arena, item->kind == PKI_CRL ? "X509 CRL" : "CERTIFICATE", item->der));

    return bytes_from_string(tool_format(tool, "%.*s%.*s", BYTES_ARG(text), BYTES_ARG(block)));
}

static const char *apply_command(const struct batch *batch)
{
    return tool_format(batch->tool, "keelmq admin apply --dir %s", tool_quote(batch->tool, batch->folder));
}

static enum exit_code run_in_folder(struct tool *tool, bool (*work)(struct batch *batch))
{
    struct batch batch = {.tool = tool, .pki = tool_open_pki(tool), .folder = tool_flag(tool, FLAG_DIR, ".")};
    bool done = work(&batch);

    pki_close(batch.pki);
    return done ? EXIT_DONE : EXIT_FAILED;
}

static const struct pki_item *read_leaf(struct batch *batch, const char *stem)
{
    const char *name = tool_format(batch->tool, "%s.pem", stem);
    const struct pki_item *first = batch_read(batch, name, PKI_CERTIFICATE);

    for (const struct pki_item *item = first; item; item = item->next) {
        if (!item->is_authority)
            return item;
    }
    if (first)
        tool_refuse("`keelmq cert new-ca` starts a new one.", "%s holds only a CA.", name);
    return NULL;
}

static bool renew(struct batch *batch)
{
    struct tool *tool = batch->tool;
    const char *stem = tool->invocation.operand;
    struct words hosts = tool->invocation.values[FLAG_HOST];
    const struct pki_item *old = read_leaf(batch, stem);
    struct pki_credential authority;
    struct pki_credential made;
    struct pki_request request;
    const char *copy;

    if (!old || !batch_read_authority(batch, &authority))
        return false;
    request = certificates_request(tool, pki_is_servers(old) ? PKI_FOR_SERVER : PKI_FOR_CLIENT, stem, &authority);
    request.predecessor = old;
    request.hosts = hosts.items;
    request.host_count = hosts.count;
    if (hosts.count > 0 && request.purpose != PKI_FOR_SERVER)
        return tool_refuse("Leave out --host.", "%s.pem is a client's certificate, which names no hosts.", stem);
    copy = batch_add_credential(batch, stem, &request, &made) ? keep_copies(batch, stem, true) : NULL;
    if (!copy || !replace_files(batch))
        return false;

    printf("Made a new %s and %s, valid until %s. The old ones are in %s.\n", batch->files[0].path,
           batch->files[1].path, day_of(tool, request.not_after_s), path_of(batch, RETIRED_FOLDER));
    if (request.purpose == PKI_FOR_SERVER)
        printf("Put it in force:   %s\n", apply_command(batch));
    else
        printf("The old one stays valid. To end that:   keelmq admin revoke %s --dir %s\n", tool_quote(tool, copy),
               tool_quote(tool, batch->folder));
    return true;
}

enum exit_code cert_renew_run(struct tool *tool)
{
    enum exit_code code = certificates_check_name(tool, tool->invocation.operand);

    if (code == EXIT_DONE)
        code = certificates_check_hosts(tool, tool->invocation.values[FLAG_HOST]);
    return code == EXIT_DONE ? run_in_folder(tool, renew) : code;
}

/* ca.pem is replaced before ca.key, so that the key is that of a CA in it at every moment. */
static bool start_authority(struct batch *batch)
{
    const struct pki_item *old = batch_read(batch, "ca.pem", PKI_CERTIFICATE);
    struct pki_request request = certificates_request_authority(batch->tool);
    struct pki_credential made;
    const char *copy;

    if (!old || !batch_add_credential(batch, "ca", &request, &made))
        return false;
    for (; old; old = old->next)
        batch->files[0].contents = with_block(batch->tool, batch->files[0].contents, old);
    copy = keep_copies(batch, "ca", true);
    if (!copy || !replace_files(batch))
        return false;
    printf("Made %s, which issues all certificates from now on. ca.pem holds it and the CA before it.\n"
           "The old key is beside %s.\n\n"
           "1. Have the broker trust both:   %s\n"
           "2. Give every client the new ca.pem, and a certificate from `keelmq cert renew NAME`.\n"
           "3. Run `keelmq cert renew server`, and apply.\n"
           "4. Run `keelmq cert retire-ca`, and apply.\n",
           made.certificate->name, copy, apply_command(batch));
    return true;
}

enum exit_code cert_new_ca_run(struct tool *tool)
{
    return run_in_folder(tool, start_authority);
}

/* NULL if the folder lacks it. */
static const struct pki_item *find_key(struct batch *batch, const struct pki_item *authority)
{
    const char *name = "ca.key";

    for (unsigned number = 1;; number++) {
        const struct pki_item *key = files_is_regular(path_of(batch, name)) ? batch_read(batch, name, PKI_KEY) : NULL;

        if (key && pki_same_key(authority, key))
            return key;
        if (!files_is_regular(path_of(batch, retired_name(batch, "ca", number, "pem"))))
            return NULL;
        name = retired_name(batch, "ca", number, "key");
    }
}

static bool is_among(const struct pki_item *list, const struct pki_item *item)
{
    while (list && !bytes_equal(list->der, item->der))
        list = list->next;
    return list != NULL;
}

static bool has_issuer_among(const struct pki_item *authorities, const struct pki_item *item)
{
    while (authorities && !pki_issued(authorities, item))
        authorities = authorities->next;
    return authorities != NULL;
}

/* Adds the CRL of one CA to `text`. A CA whose key is not at hand has none, which is wrong only if it needs one. */
static bool add_crl(struct batch *batch, const struct pki_item *authority, const struct pki_item *revoked,
                    struct bytes *text)
{
    struct tool *tool = batch->tool;
    int64_t now_s = tool->system.env.unix_time_s;
    int64_t next_s = now_s + (int64_t)tool_flag_number(tool, FLAG_CRL_DAYS, CRL_DAYS) * SECONDS_PER_DAY;
    struct pki_credential issuer = {authority, find_key(batch, authority)};
    const struct pki_item *crl = issuer.key ? pki_make_crl(batch->pki, &issuer, revoked, now_s, next_s) : NULL;
    size_t count = 0;

    for (; revoked; revoked = revoked->next)
        count += pki_issued(authority, revoked);
    if (!issuer.key && count == 0)
        return true;
    if (!crl)
        return tool_refuse("Put its key back as ca.key, or into " RETIRED_FOLDER "/.", "cannot sign a CRL as %s.",
                           authority->name);
    *text = with_block(tool, *text, crl);
    printf("%s revokes %zu certificate%s. Its CRL is due to be made again by %s.\n", authority->name, count,
           count == 1 ? "" : "s", day_of(tool, next_s));
    return true;
}

static bool add_crls(struct batch *batch, const struct pki_item *authorities, const struct pki_item *revoked)
{
    struct bytes text = NO_BYTES;

    for (const struct pki_item *authority = authorities; authority; authority = authority->next) {
        if (!add_crl(batch, authority, revoked, &text))
            return false;
    }
    if (text.size == 0)
        return tool_refuse("Put back ca.key.", "the folder has the key of no CA in ca.pem.");
    batch_add_file(batch, CRL_FILE, text, MODE_PUBLIC);
    return true;
}

static bool read_revoked(struct batch *batch, struct pki_item **revoked)
{
    *revoked = NULL;
    return !files_is_regular(path_of(batch, REVOKED_FILE)) ||
           (*revoked = batch_read(batch, REVOKED_FILE, PKI_CERTIFICATE)) != NULL;
}

static bool add_revoked(struct batch *batch, const struct pki_item *authorities, const char *path,
                        struct pki_item **revoked)
{
    struct pki_item *items = batch_read_path(batch, path, PKI_CERTIFICATE);
    bool found = false;

    for (struct pki_item *item = items, *next; item; item = next) {
        next = item->next;
        if (is_among(authorities, item) || !has_issuer_among(authorities, item))
            continue;
        found = true;
        if (!is_among(*revoked, item)) {
            item->next = *revoked;
            *revoked = item;
        }
    }
    return found ||
           (items && tool_refuse("Nothing was changed.", "%s holds no certificate from a CA in ca.pem.", path));
}

static bool make_crl(struct batch *batch)
{
    struct words added = batch->tool->invocation.values[FLAG_CRL_ADD];
    const struct pki_item *authorities = batch_read(batch, "ca.pem", PKI_CERTIFICATE);
    struct bytes text = NO_BYTES;
    struct pki_item *revoked;

    if (!authorities || !read_revoked(batch, &revoked))
        return false;
    for (size_t i = 0; i < added.count; i++) {
        if (!add_revoked(batch, authorities, added.items[i], &revoked))
            return false;
    }
    for (const struct pki_item *item = revoked; item && added.count > 0; item = item->next)
        text = with_block(batch->tool, text, item);
    if (text.size > 0)
        batch_add_file(batch, REVOKED_FILE, text, MODE_PUBLIC);
    if (!add_crls(batch, authorities, revoked) || !replace_files(batch))
        return false;
    printf("Made %s. With crl = \"" CRL_FILE "\" under [tls], put it in force:   %s\n", path_of(batch, CRL_FILE),
           apply_command(batch));
    return true;
}

enum exit_code cert_crl_run(struct tool *tool)
{
    return run_in_folder(tool, make_crl);
}

/* The tool itself needs these two to reach the broker. */
static bool has_moved_on(struct batch *batch, const char *stem, const struct pki_item *authorities,
                         const struct pki_item *current)
{
    const struct pki_item *leaf;

    if (!files_is_regular(path_of(batch, tool_format(batch->tool, "%s.pem", stem))))
        return true;
    leaf = read_leaf(batch, stem);
    if (leaf && !pki_issued(current, leaf) && has_issuer_among(authorities, leaf))
        return tool_refuse(tool_format(batch->tool, "Run `keelmq cert renew %s` first, and apply.", stem),
                           "%s.pem is still from a CA that would be retired.", stem);
    return leaf != NULL;
}

static bool retire_authorities(struct batch *batch)
{
    const struct pki_item *authorities = batch_read(batch, "ca.pem", PKI_CERTIFICATE);
    struct pki_credential current;
    struct pki_item *revoked;
    const char *copy;

    if (!authorities || !batch_read_authority(batch, &current))
        return false;
    if (!authorities->next)
        return tool_refuse("`keelmq cert new-ca` starts a rotation.", "ca.pem holds only one CA.");
    if (!has_moved_on(batch, "server", authorities, current.certificate) ||
        !has_moved_on(batch, "operator", authorities, current.certificate) || !read_revoked(batch, &revoked))
        return false;
    batch_add_file(batch, "ca.pem", with_block(batch->tool, NO_BYTES, current.certificate), MODE_PUBLIC);
    if (revoked) {
        struct bytes text = NO_BYTES;

        if (!add_crl(batch, current.certificate, revoked, &text))
            return false;
        batch_add_file(batch, CRL_FILE, text, MODE_PUBLIC);
    }
    copy = keep_copies(batch, "ca", false);
    if (!copy || !replace_files(batch))
        return false;
    printf("ca.pem now holds only %s. What it held is in %s.\nClose the other CAs' clients:   %s\n",
           current.certificate->name, copy, apply_command(batch));
    return true;
}

enum exit_code cert_retire_ca_run(struct tool *tool)
{
    return run_in_folder(tool, retire_authorities);
}
