/* Reading and setting the members that the schema describes. */
#include "config/schema.h"

struct any_list CONFIG_LIST(uint8_t);

_Static_assert(sizeof(enum role) == sizeof(uint32_t), "a choice is stored as a number is");

struct bytes config_leaf_of(struct bytes name)
{
    while (bytes_contain(name, '.'))
        bytes_split(&name, '.');
    return name;
}

struct bytes config_table_of(struct bytes name)
{
    return bytes_contain(name, '.') ? bytes_first(name, name.size - config_leaf_of(name).size - 1) : NO_BYTES;
}

size_t config_value_size(const struct config_key *key)
{
    switch (key->type) {
    case CONFIG_BOOLEAN:
        return sizeof(bool);
    case CONFIG_NUMBER:
    case CONFIG_CHOICE:
        return sizeof(uint32_t);
    case CONFIG_ADDRESS:
        return sizeof(struct address);
    case CONFIG_PREFIX:
        return sizeof(struct prefix);
    case CONFIG_WHO:
        return sizeof(struct config_who);
    case CONFIG_RECORD:
        return key->record->struct_size;
    default:
        return sizeof(struct bytes);
    }
}

struct config_values config_values_of(const struct config_key *key, const void *record)
{
    struct any_list list = {(const uint8_t *)record + key->offset, 1};

    if (key->list)
        memcpy(&list, (const uint8_t *)record + key->offset, sizeof list);
    return (struct config_values){list.items, list.count, config_value_size(key)};
}

void config_set_list(const struct config_key *key, void *record, const void *items, size_t count)
{
    struct any_list list = {items, count};

    memcpy((uint8_t *)record + key->offset, &list, sizeof list);
}

static bool is_numeric(const struct config_key *key)
{
    return key->type <= CONFIG_CHOICE;
}

uint32_t config_get_number(const struct config_key *key, const void *value)
{
    return key->type == CONFIG_BOOLEAN ? *(const bool *)value : load_le32(value);
}

void config_set_number(const struct config_key *key, void *value, uint32_t number)
{
    if (key->type == CONFIG_BOOLEAN)
        *(bool *)value = number != 0;
    else
        store_le32(value, number);
}

bool config_is_default(const struct config_key *key, const void *record)
{
    struct config_values values = config_values_of(key, record);
    struct address_text scratch;

    if (key->list)
        return values.count == 0;
    if (is_numeric(key))
        return config_get_number(key, values.first) == key->preset;
    if (key->type == CONFIG_ADDRESS || key->type == CONFIG_PREFIX)
        return address_is_none((const struct address *)values.first);
    return config_get_text(key, values.first, &scratch).size == 0;
}

void config_fill_defaults(const struct config_schema *schema, void *record)
{
    memset(record, 0, schema->struct_size);
    for (const struct config_key *key = schema->keys; key < schema->keys + schema->count; key++) {
        if (is_numeric(key))
            config_set_number(key, (uint8_t *)record + key->offset, key->preset);
    }
}

static bool parse_role(struct bytes name, struct config_who *who)
{
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        if (bytes_equal(name, bytes_from_string(role_name(role)))) {
            who->kind = WHO_ROLE;
            who->role = role;
            return true;
        }
    }
    return false;
}

bool config_parse_who(struct bytes text, struct config_who *who)
{
    *who = (struct config_who){.kind = WHO_REALM, .text = text};
    if (bytes_equal(text, BYTES_OF("*"))) {
        who->kind = WHO_EVERYONE;
        return true;
    }
    if (bytes_equal(text, BYTES_OF("anonymous"))) {
        who->realm = REALM_ANONYMOUS;
        return true;
    }
    if (bytes_start_with(text, BYTES_OF("role:")))
        return parse_role(bytes_after(text, strlen("role:")), who);
    if (parse_role(text, who))
        return true;

    for (who->realm = 0; who->realm < REALM_ANONYMOUS; who->realm++) {
        struct bytes prefix = bytes_from_string(realm_prefix(who->realm));

        if (!bytes_start_with(text, prefix))
            continue;
        if (who->realm == REALM_ADDRESS)
            return prefix_parse(bytes_after(text, prefix.size), &who->network);
        who->pattern = bytes_after(text, prefix.size);
        return who->pattern.size > 0;
    }

    /* A misspelt prefix must not pass as a certificate's name: its rule would silently deny nothing. */
    who->realm = REALM_CERTIFICATE;
    who->pattern = text;
    return text.size > 0 && !bytes_contain(text, ':');
}

static bool set_choice(const struct config_key *key, void *value, struct bytes text)
{
    for (uint32_t choice = key->min; choice <= key->max; choice++) {
        if (bytes_equal(text, bytes_from_string(key->choices[choice]))) {
            config_set_number(key, value, choice);
            return true;
        }
    }
    return false;
}

bool config_set_text(const struct config_key *key, void *value, struct bytes text)
{
    switch (key->type) {
    case CONFIG_CHOICE:
        return set_choice(key, value, text);
    case CONFIG_ADDRESS:
        return address_parse(text, value);
    case CONFIG_PREFIX:
        /* A host's own address would be taken as a /32, which reaches none of its neighbours. */
        return (key->family == CONFIG_ANY_FAMILY || bytes_contain(text, '/')) && prefix_parse(text, value);
    case CONFIG_WHO:
        return config_parse_who(text, value);
    case CONFIG_BOOLEAN:
    case CONFIG_NUMBER:
    case CONFIG_RECORD:
        return false;
    default:
        *(struct bytes *)value = text;
        return true;
    }
}

struct bytes config_get_text(const struct config_key *key, const void *value, struct address_text *scratch)
{
    switch (key->type) {
    case CONFIG_CHOICE:
        return bytes_from_string(key->choices[config_get_number(key, value)]);
    case CONFIG_ADDRESS:
        *scratch = address_text(value);
        return bytes_from_string(scratch->text);
    case CONFIG_PREFIX:
        *scratch = prefix_text(value);
        return bytes_from_string(scratch->text);
    case CONFIG_WHO:
        return ((const struct config_who *)value)->text;
    case CONFIG_BOOLEAN:
    case CONFIG_NUMBER:
    case CONFIG_RECORD:
        return NO_BYTES;
    default:
        return *(const struct bytes *)value;
    }
}

static const char *description_of(const struct config_key *key)
{
    static const char *const addresses[] = {
        [CONFIG_ANY_FAMILY] = "an IP address, such as \"192.168.1.1\"",
        [CONFIG_IPV4] = "an IPv4 address, such as \"192.0.2.1\"",
        [CONFIG_IPV6] = "an IPv6 address, such as \"fe80::1\"",
    };
    static const char *const prefixes[] = {
        [CONFIG_ANY_FAMILY] = "a network, such as \"192.168.1.0/24\"",
        [CONFIG_IPV4] = "an IPv4 address and its prefix length, such as \"192.0.2.10/24\"",
        [CONFIG_IPV6] = "an IPv6 address and its prefix length, such as \"2001:db8::10/64\"",
    };
    static const char *const others[] = {
        [CONFIG_BOOLEAN] = "true or false",
        [CONFIG_WHO] = "\"*\", \"role:ROLE\", \"cert:PATTERN\", \"user:PATTERN\", \"ip:NETWORK\" or \"anonymous\"",
        [CONFIG_RECORD] = "a table",
        [CONFIG_NAME] = "a name of 1 to 255 bytes",
        [CONFIG_FILTER] = "a topic filter, such as \"sensors/{id}/#\"",
        [CONFIG_PASSWORD_HASH] = "a hash from `keelmq user add` or mosquitto_passwd",
        [CONFIG_HOST] = "a host and its port, such as \"broker.example:8883\" or \"[2001:db8::1]:8883\"",
        [CONFIG_TEXT] = "text of 1 to 65535 bytes",
        [CONFIG_CHAIN] = "the path of a certificate file",
        [CONFIG_PRIVATE_KEY] = "the path of a key file",
        [CONFIG_AUTHORITY] = "the path of a certificate file",
        [CONFIG_CRL] = "the path of a CRL file",
        [CONFIG_PUBLIC_KEY] = "the path of an Ed25519 public key",
    };

    if (key->type == CONFIG_ADDRESS)
        return addresses[key->family];
    return key->type == CONFIG_PREFIX ? prefixes[key->family] : others[key->type];
}

void config_describe_value(struct writer *out, const struct config_key *key)
{
    if (key->type == CONFIG_NUMBER) {
        write_format(out, "%sa number from %u to %u", key->or_zero ? "0, or " : "", key->min, key->max);
    } else if (key->type == CONFIG_CHOICE) {
        for (uint32_t choice = key->min; choice <= key->max; choice++) {
            const char *joint = choice == key->max ? " or " : ", ";

            write_format(out, "%s\"%s\"", choice == key->min ? "" : joint, key->choices[choice]);
        }
    } else {
        write_format(out, "%s", description_of(key));
    }
}
