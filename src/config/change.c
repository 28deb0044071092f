#include "config/change.h"

/* The first pattern that fits a key decides. Any other key waits for a boot. */
static const struct {
    const char *pattern;
    enum config_effect effect;
} effects[] = {
    {"tls.port", CONFIG_AT_BOOT},
    {"plain.enabled", CONFIG_AT_BOOT},
    {"plain.port", CONFIG_AT_BOOT},

    /* Memory is sized by these, or connected clients were told them in CONNACK. */
    {"limits.topic_levels", CONFIG_AT_BOOT},
    {"limits.topic_aliases", CONFIG_AT_BOOT},
    {"limits.receive_maximum", CONFIG_AT_BOOT},

    {"tls.*", CONFIG_AT_ONCE},
    {"plain.*", CONFIG_AT_ONCE},
    {"proxy.from", CONFIG_AT_ONCE},
    {"roles.*", CONFIG_AT_ONCE},
    {"access.*", CONFIG_AT_ONCE},
    {"user", CONFIG_AT_ONCE},
    {"acl", CONFIG_AT_ONCE},
    {"limits.*", CONFIG_AT_ONCE},
    {"log.level", CONFIG_AT_ONCE},
    {"registry.mode", CONFIG_AT_ONCE},
    {"telemetry.filters", CONFIG_AT_ONCE},
    {"admin.*", CONFIG_AT_ONCE},

    {"network.mtu", CONFIG_WITH_IMAGE},
    {"entropy.*", CONFIG_WITH_IMAGE},
    {"boot.*", CONFIG_WITH_IMAGE},
    {"install.*", CONFIG_WITH_IMAGE},
    {"console.*", CONFIG_WITH_IMAGE},
    {"memory.*", CONFIG_WITH_IMAGE},
};

enum config_effect config_effect_of(const struct config_key *key)
{
    for (size_t i = 0; i < ARRAY_SIZE(effects); i++) {
        if (config_pattern_matches(bytes_from_string(effects[i].pattern), bytes_from_string(key->name)))
            return effects[i].effect;
    }
    return CONFIG_AT_BOOT;
}

/* NOLINTBEGIN(misc-no-recursion): a record holds no record */
static bool value_differs(const struct config_key *key, const void *a, const void *b)
{
    struct address_text scratch[2];

    if (key->type == CONFIG_BOOLEAN || key->type == CONFIG_NUMBER)
        return config_get_number(key, a) != config_get_number(key, b);
    if (key->type != CONFIG_RECORD)
        return !bytes_equal(config_get_text(key, a, &scratch[0]), config_get_text(key, b, &scratch[1]));
    for (size_t i = 0; i < key->record->count; i++) {
        if (config_key_differs(&key->record->keys[i], a, b))
            return true;
    }
    return false;
}

bool config_key_differs(const struct config_key *key, const void *a, const void *b)
{
    struct config_values left = config_values_of(key, a);
    struct config_values right = config_values_of(key, b);
    bool differs = left.count != right.count;

    for (size_t i = 0; !differs && i < left.count; i++)
        differs = value_differs(key, config_value_at(left, i), config_value_at(right, i));
    return differs;
}
/* NOLINTEND(misc-no-recursion) */

bool config_moves_broker(const struct config *a, const struct config *b)
{
    for (const struct config_key *key = config_schema.keys; key < config_schema.keys + config_schema.count; key++) {
        if (bytes_start_with(bytes_from_string(key->name), BYTES_OF("network.")) &&
            config_effect_of(key) == CONFIG_AT_BOOT && config_key_differs(key, a, b))
            return true;
    }
    return a->tls.port != b->tls.port;
}

void config_keep_keys(struct config *config, const struct config *running, enum config_effect effect)
{
    for (const struct config_key *key = config_schema.keys; key < config_schema.keys + config_schema.count; key++) {
        struct config_values values = config_values_of(key, running);

        if (config_effect_of(key) != effect)
            continue;
        if (key->list)
            config_set_list(key, config, values.first, values.count);
        else
            memcpy((uint8_t *)config + key->offset, values.first, config_value_size(key));
    }
}
