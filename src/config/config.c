#include "config/config.h"

#include "base/order.h"
#include "config/schema.h"

void config_set_defaults(struct config *config)
{
    config_fill_defaults(&config_schema, config);
}

/* Only the latest '*' ever has to take more, so the time is at most the product of the sizes. */
bool config_pattern_matches(struct bytes pattern, struct bytes name)
{
    size_t in_pattern = 0;
    size_t in_name = 0;
    size_t after_star = 0;
    size_t taken_to = 0;

    while (in_name < name.size) {
        if (in_pattern < pattern.size && pattern.data[in_pattern] == '*') {
            after_star = ++in_pattern;
            taken_to = in_name;
        } else if (in_pattern < pattern.size && pattern.data[in_pattern] == name.data[in_name]) {
            in_pattern++;
            in_name++;
        } else if (after_star > 0) {
            in_pattern = after_star;
            in_name = ++taken_to;
        } else {
            return false;
        }
    }
    while (in_pattern < pattern.size && pattern.data[in_pattern] == '*')
        in_pattern++;
    return in_pattern == pattern.size;
}

static bool any_matches(struct bytes_list patterns, struct bytes name)
{
    for (size_t i = 0; i < patterns.count; i++) {
        if (config_pattern_matches(patterns.items[i], name))
            return true;
    }
    return false;
}

enum role config_certificate_role(const struct config *config, struct bytes name)
{
    if (any_matches(config->roles.operators, name))
        return ROLE_OPERATOR;
    return any_matches(config->roles.services, name) ? ROLE_SERVICE : ROLE_DEVICE;
}

const struct config_user *config_find_user(const struct config *config, struct bytes name)
{
    size_t low = 0;
    size_t high = config->user.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int order = order_of_bytes(name, config->user.items[middle].name);

        if (order == 0)
            return &config->user.items[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

size_t config_listeners(const struct config *config, struct config_listener out[CONFIG_LISTENERS_MAX])
{
    const struct config_websocket *websocket = &config->websocket;
    size_t count = 0;

    out[count++] = (struct config_listener){"tls.port", &config->tls.port, .tls = true};
    if (config->plain.enabled)
        out[count++] = (struct config_listener){"plain.port", &config->plain.port, .tls = false};
    if (websocket->enabled)
        out[count++] = (struct config_listener){"websocket.port", &websocket->port, .websocket = true};
    if (websocket->secure_enabled)
        out[count++] = (struct config_listener){"websocket.secure_port", &websocket->secure_port, true, true};
    return count;
}
