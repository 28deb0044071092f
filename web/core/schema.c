/* The table of keys, and a TOML file's tree, in JSON. */
#include "config/schema.h"

#include "image/encoding.h"
#include "image/toml.h"
#include "web/core/call.h"

static const char *const type_names[] = {
    [CONFIG_BOOLEAN] = "boolean",
    [CONFIG_NUMBER] = "number",
    [CONFIG_CHOICE] = "choice",
    [CONFIG_ADDRESS] = "address",
    [CONFIG_PREFIX] = "prefix",
    [CONFIG_WHO] = "who",
    [CONFIG_NAME] = "name",
    [CONFIG_FILTER] = "filter",
    [CONFIG_PASSWORD_HASH] = "password_hash",
    [CONFIG_HOST] = "host",
    [CONFIG_TEXT] = "text",
    [CONFIG_CHAIN] = "chain",
    [CONFIG_PRIVATE_KEY] = "private_key",
    [CONFIG_AUTHORITY] = "authority",
    [CONFIG_CRL] = "crl",
    [CONFIG_PUBLIC_KEY] = "public_key",
};

static void write_bounds(struct writer *out, const struct config_key *key)
{
    if (key->type == CONFIG_BOOLEAN) {
        json_bool(out, "default", key->preset);
    } else if (key->type == CONFIG_NUMBER) {
        json_unsigned(out, "default", key->preset);
        json_unsigned(out, "min", key->min);
        json_unsigned(out, "max", key->max);
        json_bool(out, "orZero", key->or_zero);
    } else if (key->type == CONFIG_CHOICE) {
        json_string(out, "default", key->choices[key->preset]);
        json_begin_array(out, "choices");
        for (uint32_t choice = key->min; choice <= key->max; choice++)
            json_string(out, NULL, key->choices[choice]);
        json_end_array(out);
    }
}

static void write_key(struct call *call, const struct config_key *key)
{
    struct writer accepts = call_new_text(call);
    struct writer *out = &call->value;

    config_describe_value(&accepts, key);
    json_begin_object(out, NULL);
    json_string(out, "name", key->name);
    json_string(out, "type", type_names[key->type]);
    json_bool(out, "list", key->list);
    json_bool(out, "file", config_type_is_file(key->type));
    json_bool(out, "required", key->required);
    json_bool(out, "secret", key->secret);
    json_string(out, "help", key->help);
    json_bytes(out, "accepts", writer_bytes(&accepts));
    write_bounds(out, key);
    json_end_object(out);
}

static struct bytes table_of(const struct config_key *key)
{
    return config_table_of(bytes_from_string(key->name));
}

/* The keys of a table are neighbours. Returns the first key behind the section. */
static const struct config_key *write_section(struct call *call, const struct config_key *first,
                                              const struct config_key *end)
{
    const struct config_key *key = first;
    struct writer *out = &call->value;

    json_begin_object(out, NULL);
    json_bytes(out, "name", first->record ? bytes_from_string(first->name) : table_of(first));
    json_bool(out, "repeated", first->record);
    if (first->record) {
        json_string(out, "help", first->help);
        key = first->record->keys;
        end = key + first->record->count;
    }
    json_begin_array(out, "keys");
    for (struct bytes table = table_of(key); key < end && bytes_equal(table_of(key), table); key++)
        write_key(call, key);
    json_end_array(out);
    json_end_object(out);
    return first->record ? first + 1 : key;
}

bool call_schema(struct call *call)
{
    const struct config_key *end = config_schema.keys + config_schema.count;

    json_begin_array(&call->value, NULL);
    for (const struct config_key *key = config_schema.keys; key < end;)
        key = write_section(call, key, end);
    json_end_array(&call->value);
    return true;
}

/* A float or a date, which no key takes, is left without a value. */
static void write_node(struct writer *out, const char *name, const struct toml_value *node)
{
    json_begin_object(out, name);
    json_bytes(out, "key", node->key);
    json_unsigned(out, "line", node->line);
    if (node->type == TOML_STRING) {
        json_bytes(out, "value", node->text);
    } else if (node->type == TOML_INTEGER) {
        json_signed(out, "value", node->integer);
    } else if (node->type == TOML_BOOLEAN) {
        json_bool(out, "value", node->integer);
    } else if (node->type == TOML_ARRAY || node->type == TOML_TABLE) {
        json_begin_array(out, node->type == TOML_ARRAY ? "items" : "members");
        for (const struct toml_value *member = node->first; member && !out->failed; member = member->next)
            write_node(out, NULL, member);
        json_end_array(out);
    }
    json_end_object(out);
}

bool call_read_toml(struct call *call)
{
    struct arena *arena = call->input.arena;
    struct bytes text = encoding_to_utf8(arena, call_next_bytes(call));
    struct writer *out = &call->value;
    struct toml_comment *comment;
    struct toml_error error;
    const struct toml_value *root = toml_parse_with_comments(arena, text, &error, &comment);

    /* The packer has the words for a fault. */
    if (!root) {
        json_null(out, NULL);
        return true;
    }
    json_begin_object(out, NULL);
    write_node(out, "root", root);
    json_begin_array(out, "comments");
    for (; comment; comment = comment->next) {
        json_begin_object(out, NULL);
        json_unsigned(out, "line", comment->line);
        json_bytes(out, "text", comment->text);
        json_end_object(out);
    }
    json_end_array(out);
    json_end_object(out);
    return true;
}
