/* The checks of [backbone] that concern more than one value's form. */
#include "config/backbone.h"
#include "config/refuse.h"

static bool sets_any_key(const struct config *config)
{
    for (const struct config_key *key = config_schema.keys; key < config_schema.keys + config_schema.count; key++) {
        if (bytes_start_with(bytes_from_string(key->name), BYTES_OF("backbone.")) && !config_is_default(key, config))
            return true;
    }
    return false;
}

static void check_name(struct config_checker *checker, const char *key, const struct bytes *name)
{
    if (!config_is_bridge_name(*name))
        config_refuse(checker, key, name, "Use at most 32 letters, digits, - and _.", "\"%.*s\" cannot be this name.",
                      QUOTED(*name));
}

static void check_tls(struct config_checker *checker, const struct config_backbone *backbone)
{
    if (backbone->tls && backbone->ca.count == 0)
        config_refuse(checker, "backbone.ca", &backbone->ca,
                      "Name the certificate of the authority that signs the servers', or set tls = false.",
                      "a server's certificate cannot be checked without a CA.");
    if (!backbone->tls && (backbone->ca.count > 0 || backbone->cert.count > 0 || backbone->server_name.size > 0))
        config_refuse(checker, "backbone.tls", &backbone->tls, "Turn it on, or remove ca, cert, key and server_name.",
                      "TLS is off, and its keys are set.");
    if (backbone->cert.count > 0 && backbone->key.size == 0)
        config_refuse(checker, "backbone.key", &backbone->key, "Name its key file here.", "backbone.cert has no key.");
    if (backbone->cert.count == 0 && backbone->key.size > 0)
        config_refuse(checker, "backbone.cert", &backbone->cert, "Name its certificate file here.",
                      "backbone.key has no certificate.");
}

static void check_secret(struct config_checker *checker, const char *key, const struct bytes *text)
{
    if (text->size > BACKBONE_SECRET_MAX)
        config_refuse(checker, key, text, "Use a shorter one.", "it has more than %u bytes.", BACKBONE_SECRET_MAX);
}

static void check_login(struct config_checker *checker, const struct config_backbone *backbone)
{
    check_secret(checker, "backbone.user_name", &backbone->user_name);
    check_secret(checker, "backbone.password", &backbone->password);
    check_secret(checker, "backbone.token", &backbone->token);
    if (backbone->token.size > 0 && (backbone->user_name.size > 0 || backbone->password.size > 0))
        config_refuse(checker, "backbone.token", &backbone->token, "Remove it, or user_name and password.",
                      "NATS takes either a token or a user.");
    else if (backbone->password.size > 0 && backbone->user_name.size == 0)
        config_refuse(checker, "backbone.password", &backbone->password, "Set user_name too, or use token.",
                      "NATS has no password without a user name.");
}

static void check_filters(struct config_checker *checker, const struct bytes_list *filters)
{
    if (filters->count == 0)
        config_refuse(checker, "backbone.filters", filters, "List topic filters, such as \"devices/#\".",
                      "the nodes would share no topic.");
    if (filters->count > BACKBONE_FILTERS_MAX)
        config_refuse(checker, "backbone.filters", filters, "Use wildcards.", "there are more than %u filters.",
                      BACKBONE_FILTERS_MAX);
    for (size_t i = 0; i < filters->count; i++) {
        const struct bytes *filter = &filters->items[i];
        struct bytes rest = *filter;

        if (filter->size > BACKBONE_FILTER_MAX)
            config_refuse(checker, "backbone.filters", filter, "Shorten it.", "a filter has more than %u bytes.",
                          BACKBONE_FILTER_MAX);
        else if (bytes_equal(bytes_split(&rest, '/'), BYTES_OF("$SYS")))
            config_refuse(checker, "backbone.filters", filter, "Remove it.", "each node keeps its $SYS to itself.");
        else if (bytes_contain(*filter, '{'))
            config_refuse(checker, "backbone.filters", filter, "Write + for that level.",
                          "the backbone's filters have no placeholders.");
    }
}

void config_check_backbone(struct config_checker *checker, const struct config *config)
{
    const struct config_backbone *backbone = &config->backbone;

    if (!config_has_backbone(config)) {
        if (sets_any_key(config))
            config_refuse(checker, "backbone.servers", &backbone->servers,
                          "List NATS servers, such as \"nats-1.example:4222\", or remove the table.",
                          "the backbone has no server.");
        return;
    }
    if (backbone->servers.count > BACKBONE_SERVERS_MAX)
        config_refuse(checker, "backbone.servers", &backbone->servers, "Keep the nearest ones.",
                      "there are more than %u.", BACKBONE_SERVERS_MAX);
    if (backbone->max_age_s > 0 && backbone->max_age_s < backbone->duplicate_window_s)
        config_refuse(checker, "backbone.max_age_s", &backbone->max_age_s, "Raise it, or lower duplicate_window_s.",
                      "JetStream cannot remember ids for longer than it keeps messages.");
    check_name(checker, "backbone.node", &backbone->node);
    check_name(checker, "backbone.stream", &backbone->stream);
    check_tls(checker, backbone);
    check_login(checker, backbone);
    check_filters(checker, &backbone->filters);
}
