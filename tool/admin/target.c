#include "tool/admin/target.h"

#include "base/address.h"
#include "base/text.h"
#include "image/encoding.h"
#include "image/toml.h"
#include "tool/credential.h"
#include "tool/files.h"
#include "tool/load.h"

#define DEFAULT_HOST "localhost"
#define DEFAULT_PORT 8883

static const struct toml_value *find_key(const struct toml_value *root, const char *table, const char *key)
{
    const struct toml_value *found = toml_find(root, bytes_from_string(table));

    return found ? toml_find(found, bytes_from_string(key)) : NULL;
}

/* Only three keys are looked at, so an operator's folder needs none of the server's files, nor even this one. */
static bool read_configuration(struct tool *tool, struct target *target)
{
    const char *path = files_join(tool, target->folder, CONFIGURATION_FILE);
    const struct toml_value *address;
    const struct toml_value *port;
    const struct toml_value *root;
    struct toml_error error;
    struct prefix prefix;
    struct bytes text;

    if (files_read(tool, path, &text))
        return true;
    root = toml_parse(&tool->arena, encoding_to_utf8(&tool->arena, text), &error);
    if (!root)
        return tool_refuse("Mend it, or name the broker with --host HOST:PORT.", "%s:%u: %s", path, error.line,
                           error.cause);

    port = find_key(root, "tls", "port");
    address = find_key(root, "network", "address") ?: find_key(root, "network", "address6");
    if (target->port == 0 && port && port->type == TOML_INTEGER && port->integer > 0 && port->integer <= UINT16_MAX)
        target->port = (uint16_t)port->integer;
    if (!target->host && address && prefix_parse(address->text, &prefix))
        target->host = tool_format(tool, "%s", address_text(&prefix.address).text);
    return true;
}

/* "NAME", "NAME:PORT", an IPv6 address, or one in brackets with or without a port. */
static bool parse_host(struct tool *tool, struct bytes text, struct target *target)
{
    struct address address;
    struct bytes host = text;
    struct bytes rest = NO_BYTES;
    uint64_t port = 0;

    if (bytes_start_with(text, BYTES_OF("[")) && bytes_contain(text, ']')) {
        rest = bytes_after(text, 1);
        host = bytes_split(&rest, ']');
    } else if (!address_parse(text, &address)) {
        host = bytes_first(text, text_find(text, BYTES_OF(":")));
        rest = bytes_after(text, host.size);
    }
    if (rest.size > 0 &&
        (rest.data[0] != ':' || !text_parse_number(bytes_after(rest, 1), 10, UINT16_MAX, &port) || port == 0))
        return false;
    target->host = tool_format(tool, "%.*s", BYTES_ARG(host));
    target->port = (uint16_t)port;
    return host.size > 0;
}

/* A folder made with `init --host 127.0.0.1` has a certificate for that address alone. */
static const char *default_host(struct tool *tool, struct pki *pki, const char *folder)
{
    const struct pki_item *server = files_is_regular(files_join(tool, folder, "server.pem"))
                                        ? credential_read_items(tool, pki, folder, "server", PKI_CERTIFICATE)
                                        : NULL;

    for (; server; server = server->next) {
        if (pki_names_host(server, "127.0.0.1"))
            return "127.0.0.1";
    }
    return DEFAULT_HOST;
}

static bool read_files(struct tool *tool, struct pki *pki, struct target *target)
{
    const char *name = tool_flag(tool, FLAG_ADMIN_CERT, "operator");

    target->authority_path = files_join(tool, target->folder, "ca.pem");
    target->certificate_path = files_join(tool, target->folder, tool_format(tool, "%s.pem", name));
    if (!credential_read_authorities(tool, pki, target->folder, &target->tls) ||
        !credential_read_for_tls(tool, pki, target->folder, name, &target->tls.credential))
        return false;
    target->host = target->host ?: default_host(tool, pki, target->folder);
    return true;
}

enum exit_code target_load(struct tool *tool, struct target *out)
{
    const char *host = tool_flag(tool, FLAG_ADMIN_HOST, NULL);
    struct pki *pki;
    bool is_read;

    *out = (struct target){.folder = tool_flag(tool, FLAG_DIR, ".")};
    if (host && !parse_host(tool, bytes_from_string(host), out))
        return command_misused(tool, "--host takes NAME, NAME:PORT or [IPV6]:PORT, not `%s`.", host);
    if (out->port == 0 && !read_configuration(tool, out))
        return EXIT_FAILED;
    pki = tool_open_pki(tool);
    is_read = read_files(tool, pki, out);
    pki_close(pki);
    if (!is_read)
        return EXIT_FAILED;

    out->port = out->port ?: DEFAULT_PORT;
    out->text = tool_format(tool, strchr(out->host, ':') ? "[%s]:%u" : "%s:%u", out->host, out->port);
    out->tls.ignores_dates = tool_has_flag(tool, FLAG_ADMIN_ANY_DATE);
    out->tls.server_name = bytes_from_string(tool_flag(tool, FLAG_ADMIN_SERVER_NAME, out->host));
    return EXIT_DONE;
}
