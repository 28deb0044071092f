/* The commands of `keelmq admin` that say who gets in: revocations, the allowlist and accounts. */
#include <stdio.h>

#include "admin/line.h"
#include "base/text.h"
#include "image/encoding.h"
#include "image/key_file.h"
#include "store/audit.h"
#include "tool/admin/commands.h"
#include "tool/admin/remote.h"
#include "tool/admin/view.h"
#include "tool/files.h"
#include "tool/load.h"
#include "tool/secret.h"

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) > strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* A file's name that is mistyped must not be revoked as a client's name, with the client left in. */
static bool names_a_file(const char *word)
{
    static const char *const endings[] = {".pem", ".crt", ".cer", ".der", ".p12", ".pfx", ".key"};

    for (enum realm realm = REALM_CERTIFICATE; realm <= REALM_ADDRESS; realm++) {
        if (bytes_start_with(bytes_from_string(word), bytes_from_string(realm_prefix(realm))))
            return false;
    }
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
        if (ends_with(word, endings[i]))
            return true;
    }
    return files_is_regular(word);
}

static struct bytes read_certificate(struct tool *tool, const char *word)
{
    const char *path = files_is_regular(word) ? word : files_join(tool, tool_flag(tool, FLAG_DIR, "."), word);
    struct file_input files = load_input(tool, ".", "keelmq");
    struct pki *pki = tool_open_pki(tool);
    struct pki_item *items = NULL;
    struct bytes der = NO_BYTES;
    size_t count = 0;

    if (key_file_read(&files.input, pki, (struct input_place){0, ""}, path, PKI_CERTIFICATE, &items)) {
        /* A client's file may hold its issuers too. */
        for (const struct pki_item *item = items; item; item = item->next) {
            if (!item->is_authority || !items->next) {
                der = item->der;
                count++;
            }
        }
        if (count != 1)
            tool_refuse("Put the one that is meant in a file of its own.", "%s holds several certificates.", path);
    }
    pki_close(pki);
    return count == 1 ? der : NO_BYTES;
}

enum exit_code admin_revoke_run(struct tool *tool)
{
    const struct invocation *invocation = &tool->invocation;
    struct bytes der;

    if (!names_a_file(invocation->operand))
        return admin_change_run(tool);
    der = read_certificate(tool, invocation->operand);
    if (der.size == 0)
        return EXIT_FAILED;
    return remote_run_change(tool, tool_format(tool, "%s-cert", remote_verb(tool)), der);
}

struct names {
    struct words operands;
    struct bytes lines;
};

/* Empty at the end. Blank lines and those that start with # are passed over. */
static struct bytes take_name(struct names *names)
{
    if (names->operands.count > 0) {
        names->operands.count--;
        return bytes_from_string(*names->operands.items++);
    }
    while (names->lines.size > 0) {
        struct bytes line = text_trim(bytes_split(&names->lines, '\n'));

        if (line.size > 0 && line.data[0] != '#')
            return line;
    }
    return NO_BYTES;
}

/* As many as one entry of the audit log can name. */
static const char *take_batch(struct tool *tool, struct names *names, size_t *count)
{
    const char *line = remote_verb(tool);

    for (*count = 0; *count < WORDS_MAX; ++*count) {
        struct names rest = *names;
        struct bytes name = take_name(&rest);
        const char *longer = remote_add_word(tool, line, name);

        if (name.size == 0 || (*count > 0 && strlen(longer) > AUDIT_TEXT_MAX))
            break;
        line = longer;
        *names = rest;
    }
    return line;
}

static bool send_names(struct remote *remote, void *names)
{
    for (size_t done = 0, count;; done += count) {
        const char *line = take_batch(remote->tool, names, &count);

        if (count == 0)
            return true;
        if (!remote_change(remote, line, NO_BYTES)) {
            if (done > 0)
                tool_complain("keelmq: only the first %zu names were taken.", done);
            return false;
        }
        view_print_result(remote->tool, remote->result);
    }
}

enum exit_code admin_allow_run(struct tool *tool)
{
    const char *path = tool_flag(tool, FLAG_ADMIN_FROM, NULL);
    struct names names = {.operands = tool->invocation.operands};
    const char *failure = path ? files_read(tool, strcmp(path, "-") == 0 ? "/dev/stdin" : path, &names.lines) : NULL;
    struct names probe;

    if (failure) {
        tool_refuse("Check the path after --from.", "cannot read %s: %s.", path, failure);
        return EXIT_FAILED;
    }
    names.lines = encoding_to_utf8(&tool->arena, names.lines);
    if (bytes_start_with(names.lines, BYTES_OF(UTF8_BYTE_ORDER_MARK)))
        names.lines = bytes_after(names.lines, strlen(UTF8_BYTE_ORDER_MARK));
    probe = names;
    if (take_name(&probe).size == 0)
        return command_misused(tool, "%s needs a NAME, or --from a file that has one on each line.",
                               tool->invocation.command->name);
    return remote_run(tool, send_names, &names);
}

enum exit_code admin_account_add_run(struct tool *tool)
{
    const char *hash = secret_read_and_hash_password(tool);
    const char *line = remote_add_word(tool, "account-add", bytes_from_string(tool->invocation.operand));

    if (!hash)
        return EXIT_FAILED;
    return remote_run_change(tool, tool_format(tool, "%s %s", line, tool_flag(tool, FLAG_ROLE, "device")),
                             bytes_from_string(hash));
}

enum exit_code admin_account_remove_run(struct tool *tool)
{
    return remote_run_change(tool, remote_add_word(tool, "account-remove", bytes_from_string(tool->invocation.operand)),
                             NO_BYTES);
}
