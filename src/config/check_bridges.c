/* The checks of [[bridge]] that concern more than one value's form. */
#include "config/bridges.h"
#include "config/refuse.h"

static void check_name(struct config_checker *checker, const struct config *config, const struct config_bridge *bridge)
{
    if (!config_is_bridge_name(bridge->name))
        config_refuse(checker, "bridge.name", &bridge->name, "Use at most 32 letters, digits, - and _.",
                      "\"%.*s\" cannot name a bridge.", QUOTED(bridge->name));
    else if (bridge->name.size > 0 && config_find_bridge(config, bridge->name) != bridge)
        config_refuse(checker, "bridge.name", &bridge->name, "Remove or rename one of the two.",
                      "there is another bridge \"%.*s\".", QUOTED(bridge->name));
}

static void check_credentials(struct config_checker *checker, const struct config_bridge *bridge)
{
    if (bridge->tls && bridge->ca.count == 0)
        config_refuse(checker, "bridge.ca", &bridge->ca,
                      "Name the certificate of the authority that signs the remote's, or set tls = false.",
                      "the remote's certificate cannot be checked without a CA.");
    if (!bridge->tls && (bridge->ca.count > 0 || bridge->cert.count > 0 || bridge->server_name.size > 0))
        config_refuse(checker, "bridge.tls", &bridge->tls, "Turn it on, or remove ca, cert, key and server_name.",
                      "TLS is off, and its keys are set.");
    if (bridge->cert.count > 0 && bridge->key.size == 0)
        config_refuse(checker, "bridge.key", &bridge->key, "Name its key file here.", "bridge.cert has no key.");
    if (bridge->cert.count == 0 && bridge->key.size > 0)
        config_refuse(checker, "bridge.cert", &bridge->cert, "Name its certificate file here.",
                      "bridge.key has no certificate.");
    if (bridge->password.size > 0 && bridge->user_name.size == 0 && bridge->protocol == BRIDGE_MQTT_3_1_1)
        config_refuse(checker, "bridge.password", &bridge->password, "Set user_name too.", /* 3.1.1 MQTT-3.1.2-22 */
                      "MQTT 3.1.1 has no password without a user name.");
}

static void check_prefix(struct config_checker *checker, const char *key, const struct bytes *prefix)
{
    if (prefix->size > 0 && (prefix->data[prefix->size - 1] != '/' || bytes_contain(*prefix, '+') ||
                             bytes_contain(*prefix, '#') || bytes_start_with(*prefix, BYTES_OF("$share/"))))
        config_refuse(checker, key, prefix, "Write whole levels with no wildcard, and end with /, as in \"sites/7/\".",
                      "\"%.*s\" is no prefix of topics.", QUOTED(*prefix));
}

static void check_filters(struct config_checker *checker, const struct config_bridge *bridge, const char *key,
                          const struct bytes_list *filters)
{
    if (filters->count > BRIDGE_FILTERS_MAX)
        config_refuse(checker, key, filters, "Use wildcards.", "there are more than %u filters.", BRIDGE_FILTERS_MAX);
    for (size_t i = 0; i < filters->count; i++) {
        const struct bytes *filter = &filters->items[i];
        struct bytes start = bridge->local_prefix.size > 0 ? bridge->local_prefix : *filter;

        if (filter->size + MAX(bridge->local_prefix.size, bridge->remote_prefix.size) > BRIDGE_FILTER_MAX)
            config_refuse(checker, key, filter, "Shorten it.", "with its prefix, a filter has more than %u bytes.",
                          BRIDGE_FILTER_MAX);
        else if (bytes_equal(bytes_split(&start, '/'), BYTES_OF("$SYS")))
            config_refuse(checker, key, filter, "To bring in the remote's, put it elsewhere with local_prefix.",
                          "no bridge reaches this broker's $SYS.");
        else if (bytes_contain(*filter, '{'))
            config_refuse(checker, key, filter, "Write + for that level.", "a bridge's filter has no placeholders.");
    }
}

void config_check_bridges(struct config_checker *checker, const struct config *config)
{
    if (config->bridge.count > BRIDGES_MAX) {
        config_refuse(checker, "bridge", &config->bridge, "Join those that have one remote.",
                      "there are more than %u bridges.", BRIDGES_MAX);
        return;
    }
    for (size_t i = 0; i < config->bridge.count; i++) {
        const struct config_bridge *bridge = &config->bridge.items[i];

        check_name(checker, config, bridge);
        check_credentials(checker, bridge);
        check_prefix(checker, "bridge.local_prefix", &bridge->local_prefix);
        check_prefix(checker, "bridge.remote_prefix", &bridge->remote_prefix);
        check_filters(checker, bridge, "bridge.out", &bridge->out);
        check_filters(checker, bridge, "bridge.in", &bridge->in);
        if (bridge->address.count > BRIDGE_ADDRESSES_MAX)
            config_refuse(checker, "bridge.address", &bridge->address, "Keep the best ones.", "there are more than %u.",
                          BRIDGE_ADDRESSES_MAX);
        if (bridge->out.count == 0 && bridge->in.count == 0)
            config_refuse(checker, "bridge.out", &bridge->out, "List topic filters in out, in, or both.",
                          "the bridge would carry nothing.");
    }
}
