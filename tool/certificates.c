/* `keelmq init` and `keelmq cert issue`. */
#include "tool/certificates.h"

#include <stdio.h>

#include "base/date.h"
#include "image/encoding.h"
#include "image/key_file.h"
#include "image/pem.h"
#include "tool/batch.h"
#include "tool/load.h"

#define DEFAULT_DAYS   3650
#define AUTHORITY_DAYS 7300
#define BACKDATED_S    SECONDS_PER_DAY /* for a clock that is behind, or is set to local time */
#define HOST_NAME_SIZE 253             /* RFC 1035 2.3.4, as text */
#define LABEL_SIZE     63

static const char *const first_clients[] = {"operator", "service", "device-1"};

static const char first_configuration[] =
    "# KeelMQ. Paths are relative to this file; `keelmq config show` lists every key.\n"
    "\n"
    "[tls]\n"
    "port = 8883\n"
    "cert = \"server.pem\"\n"
    "key = \"server.key\"\n"
    "client_ca = \"ca.pem\"  # every client needs a certificate from this CA\n"
    "\n"
    "# By the certificate's name. An operator may use every topic, and a service all but\n"
    "# those that start with $. Any other name is a device, which has devices/NAME/#.\n"
    "[roles]\n"
    "operators = [\"operator\"]\n"
    "services = [\"service\"]\n"
    "\n"
    "# MQTT without TLS, for the logins that `keelmq user add` makes:\n"
    "# [plain]\n"
    "# enabled = true\n"
    "# allow_from = [\"192.168.1.0/24\"]\n";

void batch_add_file(struct batch *batch, const char *name, struct bytes contents, unsigned mode)
{
    ASSERT(batch->count < ARRAY_SIZE(batch->files));
    batch->files[batch->count++] =
        (struct new_file){files_join(batch->tool, batch->folder, name), tool_require(contents), mode};
}

struct pki_request certificates_request(struct tool *tool, enum pki_purpose purpose, const char *name,
                                        const struct pki_credential *issuer)
{
    int64_t now_s = tool->system.env.unix_time_s;
    uint32_t days = MAX(tool_flag_number(tool, FLAG_DAYS, DEFAULT_DAYS), issuer ? 0u : AUTHORITY_DAYS);

    return (struct pki_request){
        .purpose = purpose,
        .common_name = bytes_from_string(name),
        .not_before_s = now_s - BACKDATED_S,
        .not_after_s =
            MIN(now_s + (int64_t)days * SECONDS_PER_DAY, issuer ? issuer->certificate->not_after_s : INT64_MAX),
        .issuer = issuer,
    };
}

struct pki_request certificates_request_authority(struct tool *tool)
{
    return certificates_request(tool, PKI_FOR_AUTHORITY,
                                tool_format(tool, "KeelMQ CA %08x", random_u32(&tool->system.random)), NULL);
}

bool batch_add_credential(struct batch *batch, const char *stem, const struct pki_request *request,
                          struct pki_credential *made)
{
    struct tool *tool = batch->tool;

    if (!pki_make_credential(batch->pki, request, made)) {
        tool_refuse("Check that there is free memory, and that the CA's key can sign.", "cannot make %s.pem.", stem);
        return false;
    }
    batch_add_file(batch, tool_format(tool, "%s.pem", stem),
                   pem_encode(&tool->arena, "CERTIFICATE", made->certificate->der), MODE_PUBLIC);
    batch_add_file(batch, tool_format(tool, "%s.key", stem), pem_encode(&tool->arena, "PRIVATE KEY", made->key->der),
                   MODE_PRIVATE);
    return true;
}

static bool add_client(struct batch *batch, const char *name, const struct pki_credential *authority)
{
    struct pki_request request = certificates_request(batch->tool, PKI_FOR_CLIENT, name, authority);
    struct pki_credential made;

    return batch_add_credential(batch, name, &request, &made);
}

static bool is_made_of(struct bytes text, size_t size_max, const char *punctuation)
{
    for (size_t i = 0; i < text.size; i++) {
        if (!encoding_is_word_character(text.data[i], i > 0 ? punctuation : ""))
            return false;
    }
    return text.size > 0 && text.size <= size_max;
}

/* RFC 1123 2.1: a last label of digits would be a mistyped address. */
static bool is_host(const char *host)
{
    struct bytes rest = bytes_from_string(host);
    const char *last_dot = strrchr(host, '.');
    const char *last_label = last_dot ? last_dot + 1 : host;
    struct address address;

    if (address_parse(rest, &address))
        return true;
    if (rest.size > HOST_NAME_SIZE || last_label[strspn(last_label, "0123456789")] == '\0')
        return false;
    if (bytes_start_with(rest, BYTES_OF("*.")))
        bytes_split(&rest, '.');
    while (rest.size > 0) {
        if (!is_made_of(bytes_split(&rest, '.'), LABEL_SIZE, "-_"))
            return false;
    }
    return true;
}

enum exit_code certificates_check_hosts(struct tool *tool, struct words hosts)
{
    for (size_t i = 0; i < hosts.count; i++) {
        if (!is_host(hosts.items[i]))
            return command_misused(tool, "--host takes one DNS name or IP address, with no port, not `%s`.",
                                   hosts.items[i]);
    }
    return EXIT_DONE;
}

static bool add_first_files(struct batch *batch, struct words hosts)
{
    struct tool *tool = batch->tool;
    const char *server_name = strlen(hosts.items[0]) <= PKI_COMMON_NAME_MAX ? hosts.items[0] : "KeelMQ server";
    struct pki_request request = certificates_request_authority(tool);
    struct pki_credential authority;
    struct pki_credential server;

    if (!batch_add_credential(batch, "ca", &request, &authority))
        return false;
    request = certificates_request(tool, PKI_FOR_SERVER, server_name, &authority);
    request.hosts = hosts.items;
    request.host_count = hosts.count;
    if (!batch_add_credential(batch, "server", &request, &server))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(first_clients); i++) {
        if (!add_client(batch, first_clients[i], &authority))
            return false;
    }
    return true;
}

static void print_next_steps(struct tool *tool, const char *folder, struct words hosts)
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

static struct words server_hosts(const struct tool *tool)
{
    static const char *local_hosts[] = {"localhost", "127.0.0.1", "::1"};
    struct words hosts = tool->invocation.values[FLAG_HOST];

    return hosts.count > 0 ? hosts : (struct words){local_hosts, ARRAY_SIZE(local_hosts)};
}

enum exit_code certificates_make_folder(struct tool *tool, const char *folder, struct bytes configuration)
{
    struct words hosts = server_hosts(tool);
    struct batch batch = {.tool = tool, .folder = folder};
    enum exit_code code = certificates_check_hosts(tool, hosts);
    bool prepared;

    if (code != EXIT_DONE)
        return code;
    batch.pki = tool_open_pki(tool);
    prepared = add_first_files(&batch, hosts);
    pki_close(batch.pki);
    batch_add_file(&batch, CONFIGURATION_FILE, configuration, MODE_PRIVATE);
    return prepared && files_create(batch.folder, batch.files, batch.count) ? EXIT_DONE : EXIT_FAILED;
}

enum exit_code init_run(struct tool *tool)
{
    const char *folder = tool->invocation.operand;
    enum exit_code code = certificates_make_folder(tool, folder, bytes_from_string(first_configuration));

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
    if (is_made_of(bytes_from_string(name), PKI_COMMON_NAME_MAX, "-_.@:"))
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
