#include "image/folder.h"

#include "base/address.h"
#include "base/date.h"
#include "image/encoding.h"
#include "image/input.h"
#include "image/pem.h"

#define NAME_SIZE      (PKI_COMMON_NAME_MAX + sizeof ".pem")
#define AUTHORITY_DAYS 7300
#define BACKDATED_S    SECONDS_PER_DAY /* for a clock that is behind, or is set to local time */
#define HOST_NAME_SIZE 253             /* RFC 1035 2.3.4, as text */
#define LABEL_SIZE     63

static const char *const first_clients[] = {"operator", "service", "device-1"};

const char folder_first_configuration[] =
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

static bool is_made_of(struct bytes text, size_t size_max, const char *punctuation)
{
    for (size_t i = 0; i < text.size; i++) {
        if (!encoding_is_word_character(text.data[i], i > 0 ? punctuation : ""))
            return false;
    }
    return text.size > 0 && text.size <= size_max;
}

/* RFC 1123 2.1: a last label of digits would be a mistyped address. */
bool folder_is_host(const char *host)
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

bool folder_is_certificate_name(const char *name)
{
    return is_made_of(bytes_from_string(name), PKI_COMMON_NAME_MAX, "-_.@:");
}

struct folder_hosts folder_hosts_or_local(const char *const *hosts, size_t count)
{
    static const char *const local[] = {"localhost", "127.0.0.1", "::1"};

    return count > 0 ? (struct folder_hosts){hosts, count} : (struct folder_hosts){local, ARRAY_SIZE(local)};
}

/* Empty once the arena has failed. */
PRINTF(2, 3) static const char *format_name(struct arena *arena, const char *format, ...)
{
    struct writer name = writer_of(arena_alloc(arena, NAME_SIZE, 1), NAME_SIZE);
    va_list arguments;

    if (!name.data)
        return "";
    va_start(arguments, format);
    write_format_list(&name, format, arguments);
    va_end(arguments);
    return writer_string(&name);
}

struct pki_request folder_request(const struct folder_maker *maker, enum pki_purpose purpose, const char *name,
                                  const struct pki_credential *issuer)
{
    int64_t days = MAX(maker->days, issuer ? 0u : AUTHORITY_DAYS);

    return (struct pki_request){
        .purpose = purpose,
        .common_name = bytes_from_string(name),
        .not_before_s = maker->unix_time_s - BACKDATED_S,
        .not_after_s =
            MIN(maker->unix_time_s + days * SECONDS_PER_DAY, issuer ? issuer->certificate->not_after_s : INT64_MAX),
        .issuer = issuer,
    };
}

struct pki_request folder_request_authority(const struct folder_maker *maker)
{
    return folder_request(maker, PKI_FOR_AUTHORITY,
                          format_name(maker->arena, "KeelMQ CA %08x", random_u32(maker->random)), NULL);
}

static void add_file(struct folder *folder, const char *name, struct bytes contents, bool is_private)
{
    ASSERT(folder->count < ARRAY_SIZE(folder->files));
    folder->files[folder->count++] = (struct folder_file){name, contents, is_private};
}

bool folder_add_credential(struct folder *folder, const struct folder_maker *maker, const char *stem,
                           const struct pki_request *request, struct pki_credential *made)
{
    struct arena *arena = maker->arena;

    if (!pki_make_credential(maker->pki, request, made))
        return false;
    add_file(folder, format_name(arena, "%s.pem", stem), pem_encode(arena, "CERTIFICATE", made->certificate->der),
             false);
    add_file(folder, format_name(arena, "%s.key", stem), pem_encode(arena, "PRIVATE KEY", made->key->der), true);
    return !arena->failed;
}

bool folder_make(struct folder *folder, const struct folder_maker *maker, struct folder_hosts hosts,
                 struct bytes configuration)
{
    const char *server_name = strlen(hosts.items[0]) <= PKI_COMMON_NAME_MAX ? hosts.items[0] : "KeelMQ server";
    struct pki_request request = folder_request_authority(maker);
    struct pki_credential authority;
    struct pki_credential made;

    folder->count = 0;
    if (!folder_add_credential(folder, maker, "ca", &request, &authority))
        return false;
    request = folder_request(maker, PKI_FOR_SERVER, server_name, &authority);
    request.hosts = hosts.items;
    request.host_count = hosts.count;
    if (!folder_add_credential(folder, maker, "server", &request, &made))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(first_clients); i++) {
        request = folder_request(maker, PKI_FOR_CLIENT, first_clients[i], &authority);
        if (!folder_add_credential(folder, maker, first_clients[i], &request, &made))
            return false;
    }
    add_file(folder, CONFIGURATION_FILE, configuration, true);
    return true;
}
