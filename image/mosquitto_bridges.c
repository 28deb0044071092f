/* Writes a [[bridge]] for each `connection`. One that would reach its remote less safely than before is left out. */
#include "base/text.h"
#include "config/bridges.h"
#include "image/mosquitto_model.h"

#define DEFAULT_PORT ":1883"
#define ADDRESS_MAX  300

struct topic_line {
    struct bytes filter;
    bool goes_out;
    bool comes_in;
    uint64_t qos;
    struct bytes local_prefix;
    struct bytes remote_prefix;
};

#define FOR_EACH_LINE(line, connection) \
    for (const struct setting *line = (connection)->next; line && !is_named(line, "connection"); line = line->next)

static bool is_named(const struct setting *line, const char *name)
{
    return strcmp(line->name, name) == 0;
}

/* The last line of that name, or of its older one. NULL if there is none. */
static const struct setting *find(const struct setting *connection, const char *name, const char *older_name)
{
    const struct setting *found = NULL;

    FOR_EACH_LINE(line, connection)
    {
        if (is_named(line, name) || (older_name && is_named(line, older_name)))
            found = line;
    }
    return found;
}

static bool says(const struct setting *line, const char *word)
{
    struct bytes rest = line ? line->value : NO_BYTES;

    return word_is(words_take(&rest), word);
}

static struct bytes take_text(struct bytes *rest)
{
    struct bytes word = words_take(rest);

    return word_is(word, "\"\"") ? NO_BYTES : word;
}

static bool is_prefix(struct bytes prefix)
{
    return prefix.size == 0 || prefix.data[prefix.size - 1] == '/';
}

/* topic PATTERN [out|in|both [QOS [LOCAL-PREFIX [REMOTE-PREFIX]]]]. Returns NULL, or why it cannot be carried over. */
static const char *parse_topic(struct bytes rest, struct topic_line *out)
{
    struct bytes direction;
    struct bytes qos;
    struct bytes local;

    *out = (struct topic_line){.filter = take_text(&rest)};
    direction = words_take(&rest);
    qos = words_take(&rest);
    out->local_prefix = take_text(&rest);
    out->remote_prefix = take_text(&rest);
    out->comes_in = text_equal_ignoring_case(direction, BYTES_OF("in"));
    out->goes_out = direction.size == 0 || text_equal_ignoring_case(direction, BYTES_OF("out"));
    if (text_equal_ignoring_case(direction, BYTES_OF("both")))
        out->goes_out = out->comes_in = true;
    if (out->local_prefix.size > 0 && out->local_prefix.data[0] == '#') /* a comment */
        out->local_prefix = out->remote_prefix = NO_BYTES;
    if (bytes_start_with(out->remote_prefix, BYTES_OF("#")))
        out->remote_prefix = NO_BYTES;
    local = out->local_prefix.size > 0 ? out->local_prefix : out->filter;

    if ((!out->goes_out && !out->comes_in) || (qos.size > 0 && !text_parse_number(qos, 10, 2, &out->qos)))
        return "its direction or QoS is none that Mosquitto has";
    if (out->filter.size == 0 || !is_prefix(out->local_prefix) || !is_prefix(out->remote_prefix))
        return "KeelMQ's prefixes are whole levels before a filter";
    if (bytes_start_with(local, BYTES_OF("$SYS")))
        return "no bridge reaches KeelMQ's $SYS";
    if (bytes_start_with(out->filter, BYTES_OF("$share/")) || bytes_start_with(out->remote_prefix, BYTES_OF("$share/")))
        return "KeelMQ's bridges have no shared subscriptions";
    return bytes_contain(out->filter, '{') ? "KeelMQ's filters cannot hold a {" : NULL;
}

static bool has_prefixes_of(const struct topic_line *topic, const struct topic_line *first)
{
    return bytes_equal(topic->local_prefix, first->local_prefix) &&
           bytes_equal(topic->remote_prefix, first->remote_prefix);
}

/* Gives the first topic that can be carried over, with the highest QoS of all such. Its filter is empty without one. */
static struct topic_line survey_topics(struct importer *importer, const struct setting *connection)
{
    struct topic_line first = {0};
    struct topic_line topic;

    FOR_EACH_LINE(line, connection)
    {
        const char *obstacle;

        if (!is_named(line, "topic"))
            continue;
        obstacle = parse_topic(line->value, &topic);
        if (!obstacle && first.filter.size == 0)
            first = topic;
        if (!obstacle && !has_prefixes_of(&topic, &first))
            obstacle = "a bridge has one pair of prefixes. Give it a [[bridge]] and a client_id of its own";
        if (obstacle)
            import_note(importer, line->place, "topic: it is left out, since %s.", obstacle);
        else if (topic.qos == 2)
            import_note(importer, line->place, "topic: it crosses at QoS 1, so a message can come twice.");
        first.qos = obstacle ? first.qos : MAX(first.qos, topic.qos);
    }
    return first;
}

static void write_filters(struct importer *importer, const struct setting *connection, const struct topic_line *first,
                          bool is_out)
{
    const char *joint = "";
    struct topic_line topic;

    import_write(importer, "%s = [", is_out ? "out" : "in");
    FOR_EACH_LINE(line, connection)
    {
        if (!is_named(line, "topic") || parse_topic(line->value, &topic) || !has_prefixes_of(&topic, first) ||
            !(is_out ? topic.goes_out : topic.comes_in))
            continue;
        import_write(importer, "%s", joint);
        import_write_quoted(importer, topic.filter);
        joint = ", ";
    }
    import_write(importer, "]\n");
}

static void write_text(struct importer *importer, const char *key, struct bytes text)
{
    if (text.size == 0)
        return;
    import_write(importer, "%s = ", key);
    import_write_quoted(importer, text);
    import_write(importer, "\n");
}

static void write_setting(struct importer *importer, const char *key, const struct setting *line, bool is_path)
{
    if (line)
        write_text(importer, key, is_path ? bytes_from_string(import_locate(importer, line)) : line->value);
}

/* Mosquitto takes what follows the last colon for the port, so its IPv6 addresses have no brackets. */
static void write_addresses(struct importer *importer, struct bytes rest)
{
    import_write(importer, "address = [");
    for (const char *joint = ""; rest.size > 0 && rest.data[0] != '#'; joint = ", ") {
        struct bytes word = words_take(&rest);
        size_t host_size = word.size;
        char memory[ADDRESS_MAX];
        struct writer out = writer_of(memory, sizeof memory);

        while (bytes_contain(word, ':') && word.data[--host_size] != ':')
            continue;

        struct bytes host = bytes_first(word, host_size);
        struct bytes port = host_size < word.size ? bytes_after(word, host_size) : BYTES_OF(DEFAULT_PORT);
        bool is_bare_ipv6 = bytes_contain(host, ':') && host.data[0] != '[';

        write_format(&out, "%s%.*s%s%.*s", is_bare_ipv6 ? "[" : "", BYTES_ARG(host), is_bare_ipv6 ? "]" : "",
                     BYTES_ARG(port));
        import_write(importer, "%s", joint);
        import_write_quoted(importer, writer_bytes(&out));
    }
    import_write(importer, "]\n");
}

static void write_name(struct importer *importer, const struct setting *connection)
{
    uint8_t name[BRIDGE_NAME_MAX];
    size_t size = MIN(connection->value.size, sizeof name);

    for (size_t i = 0; i < size; i++)
        name[i] = config_is_bridge_name(BYTES(connection->value.data + i, 1)) ? connection->value.data[i] : '-';
    write_text(importer, "name", BYTES(name, size));
}

static void write_login(struct importer *importer, const struct setting *connection)
{
    const struct setting *ca = find(connection, "bridge_cafile", NULL);
    const struct setting *user_name = find(connection, "remote_username", "username");
    const struct setting *client_id = find(connection, "remote_clientid", "clientid");

    if (ca) {
        write_setting(importer, "ca", ca, true);
        write_setting(importer, "cert", find(connection, "bridge_certfile", NULL), true);
        write_setting(importer, "key", find(connection, "bridge_keyfile", NULL), true);
    }
    if (!ca || !says(find(connection, "bridge_tls_version", NULL), "tlsv1.3"))
        import_write(importer, ca ? "allow_tls12 = true\n" : "tls = false\n");
    write_setting(importer, "user_name", user_name, false);
    if (user_name) /* Mosquitto sends none without. */
        write_setting(importer, "password", find(connection, "remote_password", "password"), false);
    write_setting(importer, "client_id", client_id, false);
    if (!client_id)
        import_note(importer, connection->place,
                    "connection: its client id was HOSTNAME.NAME, and is now NAME. Give each site its own client_id.");
}

static void write_protocol(struct importer *importer, const struct setting *connection)
{
    const struct setting *version = find(connection, "bridge_protocol_version", NULL);
    const struct setting *keep_alive = find(connection, "keepalive_interval", NULL);
    const struct setting *try_private = find(connection, "try_private", NULL);

    import_write(importer, "protocol = \"%s\"\n", says(version, "mqttv50") ? "5" : "3.1.1");
    if (says(version, "mqttv31"))
        import_note(importer, version->place, "bridge_protocol_version: KeelMQ's oldest is 3.1.1.");
    if (try_private && !setting_is_on(try_private))
        import_write(importer, "bridge_flag = false\n");
    if (keep_alive)
        import_write(importer, "keep_alive_s = %u\n", (unsigned)MIN(MAX(keep_alive->number, 5u), UINT16_MAX + 0u));
}

/* NULL if there is none. */
static const char *obstacle_to(const struct setting *connection, const struct topic_line *first)
{
    if (!find(connection, "address", "addresses"))
        return "it has no address";
    if (find(connection, "bridge_psk", "bridge_identity"))
        return "KeelMQ has no pre-shared keys";
    if (!find(connection, "bridge_cafile", NULL) && (find(connection, "bridge_capath", "bridge_certfile") ||
                                                     setting_is_on(find(connection, "bridge_tls_use_os_certs", NULL))))
        return "KeelMQ needs its CAs in a file. Name one in bridge_cafile, such as the system's ca-certificates.crt";
    return first->filter.size == 0 ? "it has no topic that can be carried over" : NULL;
}

static void write_bridge(struct importer *importer, const struct setting *connection)
{
    struct topic_line first = survey_topics(importer, connection);
    const char *obstacle = obstacle_to(connection, &first);

    if (obstacle) {
        import_note(importer, connection->place, "connection: it is left out, since %s.", obstacle);
        return;
    }
    import_write(importer, "\n[[bridge]]\n");
    write_name(importer, connection);
    write_addresses(importer, find(connection, "address", "addresses")->value);
    write_login(importer, connection);
    write_protocol(importer, connection);
    write_filters(importer, connection, &first, true);
    write_filters(importer, connection, &first, false);
    import_write(importer, "qos = %u\n", first.qos > 0);
    write_text(importer, "local_prefix", first.local_prefix);
    write_text(importer, "remote_prefix", first.remote_prefix);
}

void mosquitto_write_bridges(struct importer *importer)
{
    bool is_in_connection = false;

    for (const struct setting *line = importer->bridge_lines; line; line = line->next) {
        is_in_connection |= is_named(line, "connection");
        if (is_named(line, "connection"))
            write_bridge(importer, line);
        else if (!is_in_connection)
            import_note(importer, line->place, "%s: no `connection` line comes before it.", line->name);
    }
}
