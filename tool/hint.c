#include "tool/hint.h"

#include <limits.h>
#include <stdlib.h>

#include "broker/acl.h"
#include "image/key_file.h"
#include "tool/files.h"

#define CLIENT "device-1"
#define FILTER "devices/" CLIENT "/#"
#define TOPIC  "devices/" CLIENT "/hello"

static bool topics_are_allowed(const struct config *config)
{
    struct identity identity = {REALM_CERTIFICATE, config_certificate_role(config, BYTES_OF(CLIENT)), BYTES_OF(CLIENT)};
    struct acl_client client = acl_client_of(config, identity, NO_BYTES);

    return config->tls.identity == IDENTITY_FROM_CN &&
           acl_check(config, &client, ACL_PUBLISH, BYTES_OF(TOPIC)).allowed &&
           acl_check(config, &client, ACL_SUBSCRIBE, BYTES_OF(FILTER)).allowed;
}

static void stay_silent(struct input *input, const struct input_message *message)
{
    (void)input;
    (void)message;
}

static const char *ask_nobody(struct input *input, const char *path)
{
    (void)input;
    (void)path;
    return NULL;
}

static const struct pki_item *read_certificates(struct tool *tool, struct pki *pki, const char *folder,
                                                const char *name)
{
    struct file_input files = load_input(tool, folder, "");
    struct pki_item *items = NULL;

    files.input.report = stay_silent;
    files.input.ask_passphrase = ask_nobody;
    return key_file_read(&files.input, pki, (struct input_place){0, ""}, name, PKI_CERTIFICATE, &items) ? items : NULL;
}

/* In the order of the list. */
static const struct pki_item *parse_certificates(struct pki *pki, struct bytes_list list)
{
    struct pki_item *items = NULL;

    while (list.count > 0) {
        if (pki_read(pki, list.items[--list.count], NULL, &items) != PKI_READ)
            return NULL;
    }
    return items;
}

static bool any_issued_any(const struct pki_item *issuers, const struct pki_item *certificates)
{
    for (; issuers; issuers = issuers->next) {
        for (const struct pki_item *certificate = certificates; certificate; certificate = certificate->next) {
            if (pki_issued(issuers, certificate))
                return true;
        }
    }
    return false;
}

/* The flags that name the server, or NULL if the two sides would not trust each other. */
static const char *server_flags(struct tool *tool, struct pki *pki, const struct loaded *loaded, const char *address)
{
    const struct config_tls *tls = &loaded->config->tls;
    const struct pki_item *server = parse_certificates(pki, tls->cert);

    if (!server || !any_issued_any(read_certificates(tool, pki, loaded->folder, "ca.pem"), server) ||
        !any_issued_any(parse_certificates(pki, tls->client_ca),
                        read_certificates(tool, pki, loaded->folder, CLIENT ".pem")))
        return NULL;
    if (strcmp(address, "127.0.0.1") == 0 && pki_names_host(server, "localhost"))
        address = "localhost";
    /* With --insecure the certificate is still checked, but for the name in it. */
    return tool_format(tool, "-h %s -p %u%s", address, tls->port, pki_names_host(server, address) ? "" : " --insecure");
}

const char *hint_for(struct tool *tool, const struct loaded *loaded, const struct address *address)
{
    const char *folder = realpath(loaded->folder, tool_alloc(tool, PATH_MAX, 1));
    const char *server;
    const char *common;
    struct pki *pki;

    if (!folder || !files_is_regular(files_join(tool, folder, CLIENT ".key")) || !topics_are_allowed(loaded->config))
        return "";
    pki = tool_open_pki(tool);
    server = server_flags(tool, pki, loaded, address_text(address).text);
    pki_close(pki);
    if (!server)
        return "";

    common = tool_format(tool, "%s --cafile %s --cert %s --key %s", server,
                         tool_quote(tool, files_join(tool, folder, "ca.pem")),
                         tool_quote(tool, files_join(tool, folder, CLIENT ".pem")),
                         tool_quote(tool, files_join(tool, folder, CLIENT ".key")));
    return tool_format(tool,
                       "\nTo try it, subscribe in another terminal:\n\n  mosquitto_sub %s -t '" FILTER "' -v\n\n"
                       "and publish in a third:\n\n  mosquitto_pub %s -t " TOPIC " -m 'Hello, KeelMQ' -r\n\n"
                       "Ctrl-C stops the broker.\n\n",
                       common, common);
}
