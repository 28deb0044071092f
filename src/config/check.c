#include "config/check.h"

#include "base/host.h"
#include "base/order.h"
#include "base/utf8.h"
#include "config/ports.h"
#include "config/refuse.h"
#include "crypto/password.h"
#include "crypto/signature.h"

#define MESSAGE_MAX  256
#define IPV6_MIN_MTU 1280 /* RFC 8200 section 5 */

/* More than this is "much of the internet". All private IPv4 networks together are smaller. */
#define WIDEST_IPV4_BITS 6
#define WIDEST_IPV6_BITS 12

#define TIME_SERVERS_MAX 8
#define DNS_SERVERS_MAX  4

void config_refuse(struct config_checker *checker, const char *key, const void *value, const char *remedy,
                   const char *format, ...)
{
    char memory[MESSAGE_MAX];
    struct writer cause = writer_of(memory, sizeof memory);
    va_list arguments;

    va_start(arguments, format);
    write_format_list(&cause, format, arguments);
    va_end(arguments);
    checker->problems++;
    checker->report(checker, &(struct config_problem){key, value, writer_string(&cause), remedy});
}

/* For a value whose remedy is to write one that the key allows. */
static void refuse_value(struct config_checker *checker, const struct config_key *key, const void *value,
                         const char *cause)
{
    char memory[MESSAGE_MAX];
    struct writer remedy = writer_of(memory, sizeof memory);

    write_format(&remedy, "Write ");
    config_describe_value(&remedy, key);
    write_format(&remedy, ".");
    config_refuse(checker, key->name, value, writer_string(&remedy), "%s", cause);
}

static bool has_unknown_placeholder(struct bytes filter)
{
    for (; filter.size > 0; filter = bytes_after(filter, 1)) {
        if (filter.data[0] == '{' && !bytes_start_with(filter, BYTES_OF("{id}")) &&
            !bytes_start_with(filter, BYTES_OF("{client}")))
            return true;
    }
    return false;
}

static void check_filter(struct config_checker *checker, const struct config_key *key, const struct bytes *filter)
{
    const uint8_t *end = filter->data + filter->size;

    if (bytes_start_with(*filter, BYTES_OF("$share/")))
        config_refuse(checker, key->name, filter, "Leave out \"$share/GROUP/\": rules apply to the filter behind it.",
                      "\"%.*s\" is a shared subscription.", QUOTED(*filter));
    if (has_unknown_placeholder(*filter))
        config_refuse(checker, key->name, filter, "Write {id} for the client's name, or {client} for its client id.",
                      "\"%.*s\" has an unknown placeholder.", QUOTED(*filter));

    for (struct bytes rest = *filter; rest.size > 0;) {
        struct bytes level = bytes_split(&rest, '/');

        if (bytes_contain(level, '#') && (level.size > 1 || level.data + 1 != end)) /* MQTT-4.7.1-1 */
            config_refuse(checker, key->name, filter, "Make it the whole last level, as in \"sensors/#\".",
                          "\"%.*s\" has a misplaced #.", QUOTED(*filter));
        else if (bytes_contain(level, '+') && level.size > 1) /* MQTT-4.7.1-2 */
            config_refuse(checker, key->name, filter, "Make it a whole level, as in \"sensors/+/state\".",
                          "\"%.*s\" has a misplaced +.", QUOTED(*filter));
        else if (bytes_equal(level, BYTES_OF("%u")) || bytes_equal(level, BYTES_OF("%c")))
            config_refuse(checker, key->name, filter, "Write {id} for %u, and {client} for %c.",
                          "\"%.*s\" has one of Mosquitto's placeholders.", QUOTED(*filter));
        else
            continue;
        return;
    }
}

static bool check_text(struct config_checker *checker, const struct config_key *key, const void *value,
                       struct bytes text, size_t max)
{
    if (text.size == 0)
        refuse_value(checker, key, value, "the text is empty.");
    else if (text.size > max)
        refuse_value(checker, key, value, "the text is too long.");
    else if (!utf8_is_text(text))
        refuse_value(checker, key, value, "the text holds a NUL, or is not UTF-8.");
    else
        return true;
    return false;
}

static bool can_name_a_host(const struct address *address)
{
    if (address_is_ipv4(address)) {
        uint32_t first_byte = address_ipv4(address) >> 24;

        return first_byte != 0 && first_byte != 127 && first_byte < 224; /* RFC 1122 3.2.1.3 */
    }
    return address->bytes[0] != 0 && address->bytes[0] != 0xff; /* RFC 4291 2.4 */
}

static void check_host(struct config_checker *checker, const struct config_key *key, const struct address *address)
{
    if (address_is_ipv4(address) != (key->family == CONFIG_IPV4))
        refuse_value(checker, key, address, "the address is of the other IP version.");
    else if (!can_name_a_host(address))
        refuse_value(checker, key, address, "no host on a network can have this address.");
}

static void check_record(struct config_checker *checker, const struct config_schema *schema, const void *record);

static void check_value(struct config_checker *checker, const struct config_key *key, const void *value)
{
    struct address_text scratch;
    struct bytes text = key->type == CONFIG_CHOICE ? NO_BYTES : config_get_text(key, value, &scratch);

    switch (key->type) {
    case CONFIG_BOOLEAN:
        break;
    case CONFIG_NUMBER:
    case CONFIG_CHOICE: {
        uint32_t number = config_get_number(key, value);

        if ((number < key->min || number > key->max) && !(key->or_zero && number == 0))
            refuse_value(checker, key, value, "the number is out of range.");
        break;
    }
    case CONFIG_ADDRESS:
    case CONFIG_PREFIX:
        if (key->family != CONFIG_ANY_FAMILY)
            check_host(checker, key, value);
        break;
    case CONFIG_RECORD:
        check_record(checker, key->record, value);
        break;
    case CONFIG_WHO:
        check_text(checker, key, value, text, strlen("cert:") + IDENTITY_NAME_MAX);
        break;
    case CONFIG_NAME:
        check_text(checker, key, value, text, IDENTITY_NAME_MAX);
        break;
    case CONFIG_FILTER:
        if (check_text(checker, key, value, text, UINT16_MAX))
            check_filter(checker, key, value);
        break;
    case CONFIG_PASSWORD_HASH:
        if (password_hash_cost(text) == 0)
            refuse_value(checker, key, value, "this is not a password's hash.");
        break;
    case CONFIG_HOST:
        if (!host_parse(text, &(struct host){0}))
            refuse_value(checker, key, value, "this is not a host and a port.");
        break;
    case CONFIG_TEXT:
        check_text(checker, key, value, text, UINT16_MAX);
        break;
    case CONFIG_PUBLIC_KEY:
        if (text.size != SIGNATURE_KEY_SIZE)
            refuse_value(checker, key, value, "this is no such key.");
        break;
    default:
        if (text.size == 0)
            refuse_value(checker, key, value, "the file is empty.");
    }
}

static void check_record(struct config_checker *checker, const struct config_schema *schema, const void *record)
{
    for (const struct config_key *key = schema->keys; key < schema->keys + schema->count; key++) {
        struct config_values values = config_values_of(key, record);
        const void *member = (const uint8_t *)record + key->offset;
        size_t most = key->type == CONFIG_PREFIX ? CONFIG_NETWORKS_MAX : CONFIG_LIST_MAX;

        if (config_is_default(key, record)) {
            if (key->required)
                refuse_value(checker, key, member, "this key is required, and is missing or empty.");
        } else if (values.count > most) {
            config_refuse(checker, key->name, member, "Shorten it.", "the list has more than %zu items.", most);
        } else {
            for (size_t i = 0; i < values.count; i++)
                check_value(checker, key, config_value_at(values, i));
        }
    }
}

static void check_tls(struct config_checker *checker, const struct config_tls *tls)
{
    if (tls->second_cert.count > 0 && tls->second_key.size == 0)
        config_refuse(checker, "tls.second_key", &tls->second_key, "Name its key file here.",
                      "tls.second_cert has no key.");
    if (tls->second_cert.count == 0 && tls->second_key.size > 0)
        config_refuse(checker, "tls.second_cert", &tls->second_cert, "Name its certificate file here.",
                      "tls.second_key has no certificate.");
}

static void check_ports(struct config_checker *checker, const struct config *config)
{
    struct config_listener listeners[CONFIG_PORTS_MAX];
    size_t count = config_ports(config, listeners);

    for (size_t i = 0; i < count; i++) {
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (*listeners[i].port == *listeners[earlier].port)
                config_refuse(checker, listeners[i].key, listeners[i].port, "Give each listener a port of its own.",
                              "%u is also %s.", *listeners[i].port, listeners[earlier].key);
        }
    }
}

static bool is_covered_by_another(struct prefix_list list, size_t index)
{
    const struct prefix *inner = &list.items[index];

    for (size_t i = 0; i < list.count; i++) {
        bool is_wider = list.items[i].length < inner->length || (list.items[i].length == inner->length && i < index);

        if (is_wider && prefix_contains(&list.items[i], &inner->address))
            return true;
    }
    return false;
}

/* How many values of an address's first 32 bits a network takes. Of IPv6, only 2000::/3 is on the internet. */
static uint64_t public_width(const struct prefix *network)
{
    static const struct prefix global_unicast = {{{0x20}}, 3};
    bool ipv4 = address_is_ipv4(&network->address);
    unsigned bits = network->length - (ipv4 ? ADDRESS_IPV4_OFFSET_BITS : 0);

    if (!ipv4 && !prefix_contains(&global_unicast, &network->address) &&
        !prefix_contains(network, &global_unicast.address))
        return 0;
    return bits <= 32 ? (uint64_t)1 << (32 - bits) : 0;
}

static void check_not_whole_internet(struct config_checker *checker, const char *key, struct prefix_list networks,
                                     const char *remedy)
{
    uint64_t ipv4_width = 0;
    uint64_t ipv6_width = 0;

    for (size_t i = 0; i < MIN(networks.count, (size_t)CONFIG_NETWORKS_MAX); i++) {
        const struct prefix *network = &networks.items[i];
        bool ipv4 = address_is_ipv4(&network->address);
        uint64_t most = (uint64_t)1 << (32 - (ipv4 ? WIDEST_IPV4_BITS : WIDEST_IPV6_BITS));
        uint64_t *total = ipv4 ? &ipv4_width : &ipv6_width;
        uint64_t width = is_covered_by_another(networks, i) ? 0 : public_width(network);

        *total += width;
        if (*total > most) {
            config_refuse(checker, key, network, remedy, "%s%s opens the unencrypted port to %s internet.",
                          prefix_text(network).text, width > most ? "" : ", with the networks before it,",
                          width > UINT32_MAX ? "the whole" : "much of the");
            return;
        }
    }
}

static void check_plain(struct config_checker *checker, const struct config *config)
{
    static const char remedy[] =
        "List the networks that may connect, as in allow_from = [\"192.168.1.0/24\"] under [plain].";
    static const char narrower[] = "List your own networks, or set plain.allow_any_address = true.";
    const struct config_plain *plain = &config->plain;

    if (!plain->enabled && !config->websocket.enabled)
        return;
    if (plain->allow_from.count == 0 && plain->enabled)
        config_refuse(checker, "plain.allow_from", &plain->allow_from, remedy,
                      "plain.enabled opens an unencrypted port, and no network is allowed to use it.");
    else if (plain->allow_from.count == 0)
        config_refuse(checker, "websocket.enabled", &config->websocket.enabled, remedy,
                      "this opens an unencrypted port, and plain.allow_from allows no network to use it.");
    if (plain->allow_any_address)
        return;
    check_not_whole_internet(checker, "plain.allow_from", plain->allow_from, narrower);

    /* A proxy can claim an allowed address. */
    check_not_whole_internet(checker, "proxy.from", config->proxy.from, narrower);
}

static void check_metrics(struct config_checker *checker, const struct config_metrics *metrics)
{
    static const char remedy[] =
        "List the networks that may read them, as in allow_from = [\"10.0.0.0/24\"] under [metrics].";

    if (!metrics->enabled)
        return;
    if (metrics->allow_from.count == 0)
        config_refuse(checker, "metrics.enabled", &metrics->enabled, remedy,
                      "no network is allowed to read the metrics.");
    check_not_whole_internet(checker, "metrics.allow_from", metrics->allow_from, remedy);
}

static void check_network(struct config_checker *checker, const struct config_network *network)
{
    bool has_address = !address_is_none(&network->address.address);
    bool has_address6 = !address_is_none(&network->address6.address);
    bool has_gateway = !address_is_none(&network->gateway);

    if (network->mode == NETWORK_STATIC && !has_address && !has_address6)
        config_refuse(checker, "network.mode", &network->mode,
                      "Set network.address or network.address6, or use \"auto\".",
                      "the mode is \"static\", and there is no address.");
    if (has_gateway && !has_address)
        config_refuse(checker, "network.gateway", &network->gateway,
                      "Set network.address, or leave the router to DHCP.",
                      "there is no static address to use this router.");
    if (has_gateway && address_equal(&network->gateway, &network->address.address))
        config_refuse(checker, "network.gateway", &network->gateway, "Write the router's address.",
                      "this is the broker's own address.");
    if (!network->ipv6 && (has_address6 || !address_is_none(&network->gateway6)))
        config_refuse(checker, "network.ipv6", &network->ipv6,
                      "Turn it on, or remove network.address6 and network.gateway6.",
                      "IPv6 is off, and an IPv6 address is set.");
    if (network->ipv6 && network->mtu != 0 && network->mtu < IPV6_MIN_MTU)
        config_refuse(checker, "network.mtu", &network->mtu, "Raise it, or set network.ipv6 = false.",
                      "IPv6 needs at least %u.", IPV6_MIN_MTU);
}

static bool is_in_any(const char *const *networks, size_t count, const struct address *address)
{
    for (size_t i = 0; i < count; i++) {
        struct prefix network;

        if (prefix_parse(bytes_from_string(networks[i]), &network) && prefix_contains(&network, address))
            return true;
    }
    return false;
}

static void check_one_host(struct config_checker *checker, const char *key, const struct address *address)
{
    static const char *const groups[] = {"0.0.0.0/8", "224.0.0.0/3", "ff00::/8"};

    if (is_in_any(groups, ARRAY_SIZE(groups), address))
        config_refuse(checker, key, address, "Write the server's own address.", "%s is not the address of one host.",
                      address_text(address).text);
}

static void check_time(struct config_checker *checker, const struct config_time *time)
{
    static const char *const private_networks[] = {
        "10.0.0.0/8",  "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "169.254.0.0/16",
        "127.0.0.0/8", "fc00::/7",      "fe80::/10",      "::1",
    };

    if (time->servers.count > TIME_SERVERS_MAX) {
        config_refuse(checker, "time.servers", &time->servers, "Keep the best ones.", "there are more than %u.",
                      TIME_SERVERS_MAX);
        return;
    }
    for (size_t i = 0; i < time->servers.count; i++) {
        const struct address *server = &time->servers.items[i];

        check_one_host(checker, "time.servers", server);
        if (!time->allow_public_servers && !is_in_any(private_networks, ARRAY_SIZE(private_networks), server))
            config_refuse(checker, "time.servers", server,
                          "Name a server of your own, or set time.allow_public_servers = true.",
                          "%s is a public address, and anyone on the way to it can forge its answers.",
                          address_text(server).text);
        for (const struct address *earlier = time->servers.items; earlier < server; earlier++) {
            if (address_equal(earlier, server))
                config_refuse(checker, "time.servers", server, "Remove one of the two.",
                              "%s is listed twice, and would have two votes.", address_text(server).text);
        }
    }
}

static void check_dns_servers(struct config_checker *checker, const struct address_list *servers)
{
    if (servers->count > DNS_SERVERS_MAX)
        config_refuse(checker, "network.dns_servers", servers, "Keep the best ones.", "there are more than %u.",
                      DNS_SERVERS_MAX);
    for (size_t i = 0; i < servers->count; i++)
        check_one_host(checker, "network.dns_servers", &servers->items[i]);
}

static void check_users(struct config_checker *checker, struct config_user_list users)
{
    for (size_t i = 1; i < users.count; i++) {
        const struct bytes *name = &users.items[i].name;
        int order = order_of_bytes(users.items[i - 1].name, *name);

        if (order == 0 && name->size > 0)
            config_refuse(checker, "user.name", name, "Remove or rename one of the two.",
                          "there is another user \"%.*s\".", QUOTED(*name));
        else if (order > 0)
            config_refuse(checker, "user.name", name, "Pack the configuration again.", "the users are out of order.");
    }
}

bool config_check(const struct config *config, struct config_checker *checker)
{
    checker->problems = 0;
    check_record(checker, &config_schema, config);
    check_tls(checker, &config->tls);
    check_ports(checker, config);
    check_plain(checker, config);
    check_metrics(checker, &config->metrics);
    check_network(checker, &config->network);
    check_time(checker, &config->time);
    check_one_host(checker, "syslog.address", &config->syslog.address);
    check_one_host(checker, "statsd.address", &config->statsd.address);
    check_dns_servers(checker, &config->network.dns_servers);
    check_users(checker, config->user);
    config_check_bridges(checker, config);
    config_check_backbone(checker, config);
    return checker->problems == 0;
}
