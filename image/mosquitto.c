/* Writes the ports and the limits, and joins the importer's parts. */
#include "base/text.h"
#include "image/mosquitto_model.h"

#define TLS_PORT        8883
#define PACKET_SIZE_MIN 64
#define PACKET_SIZE_MAX 268435455
#define HASH_NAME_SIZE  8

static void write_path(struct importer *importer, const char *key, const struct setting *setting)
{
    import_write(importer, "%s = ", key);
    import_write_quoted(importer, bytes_from_string(import_locate(importer, setting)));
    import_write(importer, "\n");
}

/* OpenSSL reads only what `openssl rehash` has named: a hash, a dot and a digit. */
static bool is_hashed_certificate(struct bytes name)
{
    struct bytes hash = bytes_split(&name, '.');
    uint64_t ignored;

    return hash.size == HASH_NAME_SIZE && text_parse_number(hash, 16, UINT32_MAX, &ignored) &&
           text_parse_number(name, 10, UINT32_MAX, &ignored);
}

static void write_authorities(struct importer *importer, const struct listener *listener)
{
    const struct setting *const *slots = listener->slots;

    import_write(importer, "client_ca = [");
    if (slots[SLOT_CA_FILE])
        import_write_quoted(importer, bytes_from_string(import_locate(importer, slots[SLOT_CA_FILE])));
    if (slots[SLOT_CA_FOLDER]) {
        const char *const *paths = import_list(importer, slots[SLOT_CA_FOLDER], is_hashed_certificate);

        for (const char *const *path = paths; *path; path++) {
            import_write(importer, "%s\n    ", path > paths || slots[SLOT_CA_FILE] ? "," : "");
            import_write_quoted(importer, bytes_from_string(*path));
        }
    }
    import_write(importer, "]\n");
    if (slots[SLOT_CRL]) {
        write_path(importer, "crl", slots[SLOT_CRL]);
        import_write(importer, "refuse_stale_crl = true\n");
    }
}

static bool allows_tls12(const struct listener *listener)
{
    const struct setting *version = listener ? listener->slots[SLOT_TLS_VERSION] : NULL;

    return !version || !bytes_start_with(version->value, BYTES_OF("tlsv1.3"));
}

static bool is_port_taken(const struct importer *importer, unsigned port)
{
    for (enum port_kind kind = 0; kind < PORT_KINDS; kind++) {
        if (importer->ports[kind] && importer->ports[kind]->port == port)
            return true;
    }
    return false;
}

static void write_tls(struct importer *importer)
{
    const struct listener *const *ports = importer->ports;
    const struct listener *served = ports[PORT_TLS] ?: ports[PORT_SECURE_WEBSOCKET];
    unsigned port = ports[PORT_TLS] ? ports[PORT_TLS]->port : TLS_PORT;

    while (!ports[PORT_TLS] && is_port_taken(importer, port))
        port++;
    import_write(importer, "\n[tls]\nport = %u%s\n", port, ports[PORT_TLS] ? "" : "  # KeelMQ always has this port");
    if (served) {
        write_path(importer, "cert", served->slots[SLOT_CERT]);
        write_path(importer, "key", served->slots[SLOT_KEY]);
    } else {
        import_write(importer, "cert = \"server.pem\"\nkey = \"server.key\"\n");
    }
    if (importer->certificates.listener)
        write_authorities(importer, importer->certificates.listener);
    else
        import_write(importer, "client_ca = \"ca.pem\"  # new, and only for operators\n");
    if (served && allows_tls12(ports[PORT_TLS]) && allows_tls12(ports[PORT_SECURE_WEBSOCKET]))
        import_write(importer, "allow_tls12 = true\n");
    if (importer->has_tls_logins)
        import_write(importer, "password_login = true\n");
}

static void write_allow_from(struct importer *importer, const struct listener *listener)
{
    const struct mosquitto_host *host = importer->host;
    bool is_everywhere = false;

    import_write(importer, "allow_from = [");
    for (size_t i = 0; i < host->allow_from_count; i++) {
        const struct prefix *network = &host->allow_from[i];

        import_write(importer, "%s\"%s\"", i > 0 ? ", " : "", prefix_text(network).text);
        is_everywhere |= network->length == (address_is_ipv4(&network->address) ? ADDRESS_IPV4_OFFSET_BITS : 0);
    }
    if (host->allow_from_count == 0) {
        bool reached_all = listener_reach(listener) == REACH_ALL;

        import_write(importer, "\"127.0.0.0/8\", \"::1/128\"%s",
                     reached_all ? ", \"10.0.0.0/8\", \"172.16.0.0/12\", \"192.168.0.0/16\", \"fc00::/7\"" : "");
        import_note(
            importer, listener->place, "port %u: %s. Name the clients' networks in plain.allow_from.", listener->port,
            reached_all            ? "without TLS, only private networks are let in"
            : listener->is_implied ? "no listener is named, so as in Mosquitto only loopback is let in"
                                   : "it was bound to one address, so only loopback is let in, and a VM has none");
    } else if (listener_reach(listener) != REACH_ALL) {
        import_note(importer, listener->place, "port %u: it was open to %s only, and --allow-from now opens it to %s.",
                    listener->port, listener_reach(listener) == REACH_LOOPBACK ? "loopback" : "one network",
                    listener->slots[SLOT_PASSWORDS] ? "logins from there" : "anybody there, with no password");
    }
    import_write(importer, "]\n%s", is_everywhere ? "allow_any_address = true\n" : "");
}

static void write_other_ports(struct importer *importer)
{
    const struct listener *const *ports = importer->ports;
    const struct listener *plain = ports[PORT_PLAIN] ?: ports[PORT_WEBSOCKET];

    if (plain) {
        import_write(importer, "\n[plain]\n");
        if (ports[PORT_PLAIN])
            import_write(importer, "enabled = true\nport = %u\n", plain->port);
        write_allow_from(importer, plain);
        import_write(importer, "auth = \"%s\"\npersistent_sessions = true\n",
                     plain->slots[SLOT_PASSWORDS] ? "password" : "anonymous");
    }
    if (ports[PORT_WEBSOCKET] || ports[PORT_SECURE_WEBSOCKET])
        import_write(importer, "\n[websocket]\n");
    if (ports[PORT_WEBSOCKET])
        import_write(importer, "enabled = true\nport = %u\n", ports[PORT_WEBSOCKET]->port);
    if (ports[PORT_SECURE_WEBSOCKET])
        import_write(importer, "secure_enabled = true\nsecure_port = %u\n", ports[PORT_SECURE_WEBSOCKET]->port);
}

/* In Mosquitto, 0 mostly means no limit: that becomes `unlimited`. */
static void write_limit(struct importer *importer, const char *key, const struct setting *setting, uint32_t unlimited,
                        uint32_t min, uint32_t max)
{
    uint64_t wanted = setting && setting->number > 0 ? setting->number : unlimited;
    uint32_t value = (uint32_t)MIN(MAX(wanted, (uint64_t)min), (uint64_t)max);

    if (!setting)
        return;
    if (value != wanted)
        import_note(importer, setting->place, "%s: the nearest that KeelMQ takes is %u.", setting->name, value);
    import_write(importer, "%s = %u\n", key, value);
}

static const struct setting *stricter(const struct setting *a, const struct setting *b)
{
    return !a || (b && setting_is_on(b) && (!setting_is_on(a) || b->number < a->number)) ? b : a;
}

/* Mosquitto counts connections by listener, and KeelMQ counts them all together. */
static void write_listener_limits(struct importer *importer)
{
    struct setting total = {0};
    const struct setting *aliases = NULL;
    size_t limited = 0;

    for (enum port_kind kind = 0; kind < PORT_KINDS; kind++) {
        const struct listener *listener = importer->ports[kind];
        const struct setting *connections = listener ? listener->slots[SLOT_CONNECTIONS] : NULL;

        if (listener && listener->slots[SLOT_ALIASES] &&
            (!aliases || listener->slots[SLOT_ALIASES]->number < aliases->number))
            aliases = listener->slots[SLOT_ALIASES];
        if (!connections)
            continue;
        limited++;
        total = (struct setting){
            .name = connections->name, .number = total.number + connections->number, .place = connections->place};
        if (importer->result.listeners > 1)
            import_note(importer, connections->place, "max_connections: KeelMQ has one limit, for all ports together.");
    }
    if (limited > 0 && limited == importer->result.listeners)
        write_limit(importer, "connections", &total, 0, 0, UINT32_MAX);
    write_limit(importer, "topic_aliases", aliases, 0, 0, UINT16_MAX);
}

static void write_limits(struct importer *importer)
{
    const struct setting *const *slots = importer->slots;

    import_write(importer, "\n[limits]\n");
    write_listener_limits(importer);
    if (slots[SLOT_MESSAGE_SIZE])
        import_note(importer, slots[SLOT_MESSAGE_SIZE]->place,
                    "message_size_limit: KeelMQ limits the whole packet, with its topic.");
    write_limit(importer, "max_packet_bytes", stricter(slots[SLOT_PACKET_SIZE], slots[SLOT_MESSAGE_SIZE]),
                PACKET_SIZE_MAX, PACKET_SIZE_MIN, PACKET_SIZE_MAX);
    write_limit(importer, "max_keep_alive_s", slots[SLOT_KEEP_ALIVE], 0, 0, UINT16_MAX);
    write_limit(importer, "receive_maximum", slots[SLOT_IN_FLIGHT], UINT16_MAX, 1, UINT16_MAX);
    write_limit(importer, "max_session_expiry_s", slots[SLOT_EXPIRATION], 0, 0, UINT32_MAX);
    write_limit(importer, "device.queue_messages", slots[SLOT_QUEUED_MESSAGES], 0, 0, UINT32_MAX);
    write_limit(importer, "plain.queue_messages", slots[SLOT_QUEUED_MESSAGES], 0, 0, UINT32_MAX);
    write_limit(importer, "device.queue_bytes", slots[SLOT_QUEUED_BYTES], 0, 0, UINT32_MAX);
    write_limit(importer, "plain.queue_bytes", slots[SLOT_QUEUED_BYTES], 0, 0, UINT32_MAX);
}

struct mosquitto_result mosquitto_import(struct mosquitto_host *host, const char *path)
{
    struct importer importer = {.host = host};

    mosquitto_read_configuration(&importer, path);
    if (importer.errors == 0) {
        mosquitto_map_listeners(&importer);
        import_write(&importer, "# KeelMQ, from Mosquitto's configuration. `keelmq config show` lists every key.\n");
        write_tls(&importer);
        write_other_ports(&importer);
        write_limits(&importer);
        mosquitto_write_access(&importer);
        mosquitto_write_bridges(&importer);
    }
    import_sort_notes(&importer);
    if (importer.errors == 0 && !host->arena->failed && !importer.toml.failed)
        importer.result.configuration = writer_bytes(&importer.toml);
    return importer.result;
}
