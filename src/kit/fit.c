#include "kit/fit.h"

#include "config/schema.h"

static bool is_listed(struct bytes lines, const char *name)
{
    while (lines.size > 0) {
        if (bytes_equal(bytes_split(&lines, '\n'), bytes_from_string(name)))
            return true;
    }
    return false;
}

static const struct config_key *find_unknown_key(struct bytes known, const struct config_schema *schema,
                                                 const void *record)
{
    const struct config_key *unknown = NULL;

    for (const struct config_key *key = schema->keys; key < schema->keys + schema->count && !unknown; key++) {
        struct config_values values = config_values_of(key, record);

        if (config_is_default(key, record))
            continue;
        if (key->type != CONFIG_RECORD && !is_listed(known, key->name))
            return key;
        for (size_t i = 0; key->type == CONFIG_RECORD && i < values.count && !unknown; i++)
            unknown = find_unknown_key(known, key->record, config_value_at(values, i));
    }
    return unknown;
}

bool kit_takes(const struct kit *kit, struct bytes blob, const struct config *config, struct writer *error)
{
    const struct config_key *unknown = find_unknown_key(kit_member(kit, "keys"), &config_schema, config);

    if (unknown)
        write_format(error, "its release does not know the key %s; use a newer release, or leave that key out",
                     unknown->name);
    else if (blob.size > KIT_CONFIG_MAX)
        write_format(error, "the configuration packs to %zu KiB, and there is room for %zu; shorten its lists or CRLs",
                     ALIGN_UP(blob.size, KIB) / KIB, KIT_CONFIG_MAX / KIB);
    return !unknown && blob.size <= KIT_CONFIG_MAX;
}
