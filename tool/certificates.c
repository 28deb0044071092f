/* `keelmq init` and `keelmq cert issue`. */
#include "tool/certificates.h"

#include <stdio.h>

#include "image/folder.h"
#include "image/key_file.h"
#include "tool/batch.h"
#include "tool/load.h"

void batch_add_file(struct batch *batch, const char *name, struct bytes contents, unsigned mode)
{
    ASSERT(batch->count < ARRAY_SIZE(batch->files));
    batch->files[batch->count++] =
        (struct new_file){files_join(batch->tool, batch->folder, name), tool_require(contents), mode};
}

static struct folder_maker maker_of(struct tool *tool, struct pki *pki)
{
    return (struct folder_maker){&tool->arena, pki, &tool->system.random, tool->system.env.unix_time_s,
                                 tool_flag_number(tool, FLAG_DAYS, FOLDER_DEFAULT_DAYS)};
}

struct pki_request certificates_request(struct tool *tool, enum pki_purpose purpose, const char *name,
                                        const struct pki_credential *issuer)
{
    struct folder_maker maker = maker_of(tool, NULL);

    return folder_request(&maker, purpose, name, issuer);
}

struct pki_request certificates_request_authority(struct tool *tool)
{
    struct folder_maker maker = maker_of(tool, NULL);

    return folder_request_authority(&maker);
}

static void add_files(struct batch *batch, const struct folder *made)
{
    for (const struct folder_file *file = made->files; file < made->files + made->count; file++)
        batch_add_file(batch, file->name, file->contents, file->is_private ? MODE_PRIVATE : MODE_PUBLIC);
}

bool batch_add_credential(struct batch *batch, const char *stem, const struct pki_request *request,
                          struct pki_credential *made)
{
    struct folder_maker maker = maker_of(batch->tool, batch->pki);
    struct folder files = {0};

    if (!folder_add_credential(&files, &maker, stem, request, made))
        return tool_refuse("Check that there is free memory, and that the CA's key can sign.", "cannot make %s.pem.",
                           stem);
    add_files(batch, &files);
    return true;
}

static bool add_client(struct batch *batch, const char *name, const struct pki_credential *authority)
{
    struct pki_request request = certificates_request(batch->tool, PKI_FOR_CLIENT, name, authority);
    struct pki_credential made;

    return batch_add_credential(batch, name, &request, &made);
}

enum exit_code certificates_check_hosts(struct tool *tool, struct words hosts)
{
    for (size_t i = 0; i < hosts.count; i++) {
        if (!folder_is_host(hosts.items[i]))
            return command_misused(tool, "--host takes one DNS name or IP address, with no port, not `%s`.",
                                   hosts.items[i]);
    }
    return EXIT_DONE;
}

static void print_next_steps(struct tool *tool, const char *folder, struct folder_hosts hosts)
{
    const char *configuration = tool_quote(tool, files_join(tool, folder, CONFIGURATION_FILE));

    printf("Made %s, a CA, and certificates for the server, operator, service and device-1.\n", configuration);
    printf("The server's certificate is valid for:");
    for (size_t i = 0; i < hosts.count; i++)
        printf(" %s", hosts.items[i]);
    printf("\nKeep ca.key safe: whoever has it can make an operator. The broker never needs it.\n\n"
           "Boot the broker in QEMU:   keelmq vm %s\n"
           "Or run it as a process:    keelmq serve %s\n"
           "Add a device:              keelmq cert issue device-2 --dir %s\n",
           configuration, configuration, tool_quote(tool, folder));
}

static struct folder_hosts server_hosts(const struct tool *tool)
{
    struct words hosts = tool->invocation.values[FLAG_HOST];

    return folder_hosts_or_local(hosts.items, hosts.count);
}

enum exit_code certificates_make_folder(struct tool *tool, const char *folder, struct bytes configuration)
{
    enum exit_code code = certificates_check_hosts(tool, tool->invocation.values[FLAG_HOST]);
    struct batch batch = {.tool = tool, .folder = folder};
    struct folder_maker maker;
    struct folder made;
    bool is_made;

    if (code != EXIT_DONE)
        return code;
    maker = maker_of(tool, tool_open_pki(tool));
    is_made = folder_make(&made, &maker, server_hosts(tool), configuration) ||
              tool_refuse("Free some, and try again.", "there is not enough memory.");
    pki_close(maker.pki);
    if (!is_made)
        return EXIT_FAILED;
    add_files(&batch, &made);
    return files_create(folder, batch.files, batch.count) ? EXIT_DONE : EXIT_FAILED;
}

enum exit_code init_run(struct tool *tool)
{
    const char *folder = tool->invocation.operand;
    enum exit_code code = certificates_make_folder(tool, folder, bytes_from_string(folder_first_configuration));

    if (code == EXIT_DONE)
        print_next_steps(tool, folder, server_hosts(tool));
    return code;
}

struct pki_item *batch_read_path(struct batch *batch, const char *path, enum pki_kind kind)
{
    struct file_input files = load_input(batch->tool, ".", "keelmq");
    struct pki_item *items = NULL;

    return key_file_read(&files.input, batch->pki, (struct input_place){0, ""}, path, kind, &items) ? items : NULL;
}

struct pki_item *batch_read(struct batch *batch, const char *name, enum pki_kind kind)
{
    const char *path = files_join(batch->tool, batch->folder, name);

    if (files_is_regular(path))
        return batch_read_path(batch, path, kind);
    tool_refuse("Give --dir a folder made by `keelmq init`.", "cannot find %s.", path);
    return NULL;
}

bool batch_read_authority(struct batch *batch, struct pki_credential *out)
{
    const struct pki_item *certificate = batch_read(batch, "ca.pem", PKI_CERTIFICATE);
    const struct pki_item *key = certificate ? batch_read(batch, "ca.key", PKI_KEY) : NULL;

    while (key && certificate && !(certificate->is_authority && pki_same_key(certificate, key)))
        certificate = certificate->next;
    *out = (struct pki_credential){certificate, key};
    if (!key)
        return false;
    if (!certificate)
        tool_refuse("Put back the two files that belong together.", "ca.key is not the key of a CA in ca.pem.");
    else if (certificate->not_after_s <= batch->tool->system.env.unix_time_s)
        tool_refuse("Start a new one with `keelmq cert new-ca`.", "the CA in ca.pem has expired.");
    else
        return true;
    return false;
}

enum exit_code certificates_check_name(struct tool *tool, const char *name)
{
    if (folder_is_certificate_name(name))
        return EXIT_DONE;
    return command_misused(tool,
                           "`%s` cannot name a certificate: start with a letter or digit, go on with those "
                           "or - _ . @ :, and use at most %d.",
                           name, PKI_COMMON_NAME_MAX);
}

enum exit_code cert_issue_run(struct tool *tool)
{
    const char *name = tool->invocation.operand;
    struct batch batch = {.tool = tool, .folder = tool_flag(tool, FLAG_DIR, ".")};
    enum exit_code code = certificates_check_name(tool, name);
    struct pki_credential authority;
    bool prepared;

    if (code != EXIT_DONE)
        return code;
    batch.pki = tool_open_pki(tool);
    prepared = batch_read_authority(&batch, &authority) && add_client(&batch, name, &authority);
    pki_close(batch.pki);
    if (!prepared || !files_create(batch.folder, batch.files, batch.count))
        return EXIT_FAILED;
    printf("Made %s and %s.\nUnless [roles] names it, it is a device, and by default has the topics devices/%s/#\n",
           batch.files[0].path, batch.files[1].path, name);
    return EXIT_DONE;
}
