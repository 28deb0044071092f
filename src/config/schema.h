/* The table of keys. It drives the TOML loader, the blob's encoder and decoder, the checks, the
 * manual and the JSON Schema, so a new key is one row here and one member of struct config.
 *
 * A blob leaves out what is at its default. So a released key keeps its tag, name, type and default for good.
 */
#pragma once

#include "config/config.h"

#define CONFIG_LIST_MAX     65535
#define CONFIG_NETWORKS_MAX 1024

enum config_type {
    CONFIG_BOOLEAN, /* bool */
    CONFIG_NUMBER,  /* uint32_t */
    CONFIG_CHOICE,  /* an enum */
    CONFIG_ADDRESS, /* struct address */
    CONFIG_PREFIX,  /* struct prefix */
    CONFIG_WHO,     /* struct config_who */
    CONFIG_RECORD,  /* the struct that `record` describes */

    /* The rest are struct bytes: first text, then DER from a file that the TOML names. */
    CONFIG_NAME,
    CONFIG_FILTER,
    CONFIG_PASSWORD_HASH,
    CONFIG_HOST,
    CONFIG_TEXT,
    CONFIG_CHAIN,
    CONFIG_PRIVATE_KEY,
    CONFIG_AUTHORITY,
    CONFIG_CRL,
    CONFIG_PUBLIC_KEY, /* not DER, but the key's own bytes */
};

enum config_family {
    CONFIG_ANY_FAMILY,
    CONFIG_IPV4,
    CONFIG_IPV6,
};

struct config_key {
    uint16_t tag;
    const char *name; /* with its tables in front; for a record's key, the record's name */
    size_t offset;
    enum config_type type;
    bool list; /* the member is a CONFIG_LIST of the type */
    bool required;
    bool secret;

    uint32_t preset;            /* the default of a boolean, number or choice; other types start empty */
    uint32_t min, max;          /* of a number or choice */
    bool or_zero;               /* 0 is allowed too, though below `min` */
    const char *const *choices; /* indexed by value */
    enum config_family family;
    const struct config_schema *record;
    const char *help;
};

/* The keys of one struct, in ascending order of tag. */
struct config_schema {
    const struct config_key *keys;
    size_t count;
    size_t struct_size;
};

extern const struct config_schema config_schema;

/* A member seen as a run of values. One that is no list is a run of one. */
struct config_values {
    const uint8_t *first;
    size_t count;
    size_t stride;
};

static inline const void *config_value_at(struct config_values values, size_t index)
{
    return values.first + index * values.stride;
}

static inline bool config_type_is_file(enum config_type type)
{
    return type >= CONFIG_CHAIN;
}

/* "limits.device" and "retained", of "limits.device.retained". A name without a dot has no table. */
struct bytes config_table_of(struct bytes name);
struct bytes config_leaf_of(struct bytes name);

/* `record` is the struct that holds the key's member: the configuration, a user or a rule. */
struct config_values config_values_of(const struct config_key *key, const void *record);
bool config_is_default(const struct config_key *key, const void *record);
void config_fill_defaults(const struct config_schema *schema, void *record);
void config_set_list(const struct config_key *key, void *record, const void *items, size_t count);
size_t config_value_size(const struct config_key *key);

/* For booleans, numbers and choices. */
uint32_t config_get_number(const struct config_key *key, const void *value);
void config_set_number(const struct config_key *key, void *value, uint32_t number);

/* Sets a choice, an address, a prefix, a `who` or text, which then points into `text`. */
MUST_USE bool config_set_text(const struct config_key *key, void *value, struct bytes text);

/* The reverse, which also gives DER as it is. The result may point into `scratch`. */
struct bytes config_get_text(const struct config_key *key, const void *value, struct address_text *scratch);

/* What one value may be, to follow "Write": "a number from 1 to 65535". */
void config_describe_value(struct writer *out, const struct config_key *key);
