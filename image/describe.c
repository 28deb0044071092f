#include "image/describe.h"

#include "config/schema.h"
#include "crypto/digest.h"
#include "image/encoding.h"

static const struct config_key *end_of(const struct config_schema *schema)
{
    return schema->keys + schema->count;
}

static struct bytes table_of(const struct config_key *key)
{
    return config_table_of(bytes_from_string(key->name));
}

static struct bytes leaf_of(const struct config_key *key)
{
    return config_leaf_of(bytes_from_string(key->name));
}

static bool starts_table(const struct config_schema *schema, const struct config_key *key)
{
    return key == schema->keys || !bytes_equal(table_of(key), table_of(key - 1));
}

static bool has_preset(const struct config_key *key)
{
    return key->type == CONFIG_BOOLEAN || key->type == CONFIG_NUMBER || key->type == CONFIG_CHOICE;
}

/* The same in TOML and in JSON. */
static void write_number(struct writer *out, const struct config_key *key, uint32_t number)
{
    if (key->type == CONFIG_BOOLEAN)
        write_format(out, "%s", number ? "true" : "false");
    else if (key->type == CONFIG_CHOICE)
        write_format(out, "\"%s\"", key->choices[number]);
    else
        write_format(out, "%u", number);
}

static void write_value(struct writer *out, const struct config_key *key, const void *value)
{
    struct address_text scratch;
    uint8_t digest[SHA256_SIZE];

    if (key->secret) {
        write_format(out, "\"(hidden)\"");
    } else if (has_preset(key)) {
        write_number(out, key, config_get_number(key, value));
    } else if (!config_type_is_file(key->type)) {
        encoding_write_quoted(out, config_get_text(key, value, &scratch));
    } else if (digest_sha256(config_get_text(key, value, &scratch), digest)) {
        write_format(out, "\"sha256:");
        write_hex(out, BYTES(digest, sizeof digest));
        write_format(out, "\"");
    } else {
        out->failed = true;
    }
}

void describe_value(struct writer *out, const struct config_key *key, const void *record)
{
    struct config_values values = config_values_of(key, record);

    write_format(out, "%s", key->list ? "[" : "");
    for (size_t i = 0; i < values.count; i++) {
        write_format(out, "%s", i > 0 ? ", " : "");
        write_value(out, key, config_value_at(values, i));
    }
    write_format(out, "%s", key->list ? "]" : "");
}

static void write_pair(struct writer *out, const struct config_key *key, const void *record)
{
    if (!key->list && !has_preset(key) && config_is_default(key, record)) {
        write_format(out, "# %.*s is not set\n", BYTES_ARG(leaf_of(key)));
        return;
    }
    write_format(out, "%.*s = ", BYTES_ARG(leaf_of(key)));
    describe_value(out, key, record);
    write_format(out, "\n");
}

static void write_records(struct writer *out, const struct config_key *key, struct config_values records)
{
    for (size_t i = 0; i < records.count; i++) {
        write_format(out, "\n[[%s]]\n", key->name);
        for (const struct config_key *member = key->record->keys; member < end_of(key->record); member++)
            write_pair(out, member, config_value_at(records, i));
    }
}

void describe_configuration(struct writer *out, const struct config *config)
{
    write_format(out, "# fingerprint ");
    write_hex(out, BYTES(config->fingerprint, sizeof config->fingerprint));
    write_format(out, "\n");
    for (const struct config_key *key = config_schema.keys; key < end_of(&config_schema); key++) {
        if (key->record) {
            write_records(out, key, config_values_of(key, config));
            continue;
        }
        if (starts_table(&config_schema, key))
            write_format(out, "\n[%.*s]\n", BYTES_ARG(table_of(key)));
        write_pair(out, key, config);
    }
}

static void write_json_table(struct writer *out, const struct config_schema *schema, struct bytes table, int indent);

static void write_json_type(struct writer *out, const struct config_key *key, int indent)
{
    if (key->record) {
        write_format(out, "\"type\": \"array\", \"items\": ");
        write_json_table(out, key->record, bytes_from_string(key->name), indent);
    } else if (key->list) {
        write_format(out, "\"type\": [\"array\", \"string\"], \"items\": {\"type\": \"string\"}");
    } else if (key->type == CONFIG_NUMBER) {
        write_format(out, "\"type\": \"integer\", \"minimum\": %u, \"maximum\": %u", key->or_zero ? 0 : key->min,
                     key->max);
        if (key->or_zero)
            write_format(out, ", \"not\": {\"minimum\": 1, \"exclusiveMaximum\": %u}", key->min);
    } else if (key->type == CONFIG_CHOICE) {
        write_format(out, "\"enum\": [");
        for (uint32_t choice = key->min; choice <= key->max; choice++)
            write_format(out, "\"%s\"%s", key->choices[choice], choice < key->max ? ", " : "]");
    } else {
        write_format(out, "\"type\": \"%s\"", key->type == CONFIG_BOOLEAN ? "boolean" : "string");
    }
}

static void write_json_key(struct writer *out, const struct config_key *key, int indent)
{
    write_format(out, "{\"description\": ");
    encoding_write_quoted(out, bytes_from_string(key->help));
    if (has_preset(key)) {
        write_format(out, ", \"default\": ");
        write_number(out, key, key->preset);
    }
    write_format(out, "%s, ", key->secret ? ", \"writeOnly\": true" : "");
    write_json_type(out, key, indent);
    write_format(out, "}");
}

/* The part of a key's name that follows `table`: the key itself, or the table that it is in. Empty if it is elsewhere.
 */
static struct bytes member_of(struct bytes table, const struct config_key *key)
{
    struct bytes name = bytes_from_string(key->name);

    if (table.size > 0 && (!bytes_start_with(name, table) || key->name[table.size] != '.'))
        return NO_BYTES;
    name = bytes_after(name, table.size > 0 ? table.size + 1 : 0);
    return bytes_split(&name, '.');
}

/* The keys of a table are neighbours in the schema, so a member is new if it differs from the one before. */
static void write_json_members(struct writer *out, const struct config_schema *schema, struct bytes table, int indent)
{
    struct bytes previous = BYTES_OF("");

    for (const struct config_key *key = schema->keys; key < end_of(schema); key++) {
        struct bytes member = member_of(table, key);
        struct bytes path = BYTES(key->name, table.size + (table.size > 0) + member.size);

        if (member.size == 0 || bytes_equal(member, previous))
            continue;
        write_format(out, "%s\n%*s\"%.*s\": ", previous.size > 0 ? "," : "", indent, "", BYTES_ARG(member));
        if (key->name[path.size] == '\0')
            write_json_key(out, key, indent);
        else
            write_json_table(out, schema, path, indent);
        previous = member;
    }
}

static void write_json_table(struct writer *out, const struct config_schema *schema, struct bytes table, int indent)
{
    struct bytes previous = BYTES_OF("");

    write_format(out, "{");
    if (table.size == 0)
        write_format(out,
                     "\"$schema\": \"https://json-schema.org/draft/2020-12/schema\", \"title\": \"keelmq.toml\",\n ");
    write_format(out, "\"type\": \"object\", \"additionalProperties\": false, \"required\": [");
    for (const struct config_key *key = schema->keys; key < end_of(schema); key++) {
        struct bytes member = member_of(table, key);

        if (key->required && member.size > 0 && !bytes_equal(member, previous)) {
            write_format(out, "%s\"%.*s\"", previous.size > 0 ? ", " : "", BYTES_ARG(member));
            previous = member;
        }
    }
    write_format(out, "], \"properties\": {");
    write_json_members(out, schema, table, indent + 2);
    write_format(out, "\n%*s}}", indent, "");
}

void describe_json_schema(struct writer *out)
{
    write_json_table(out, &config_schema, NO_BYTES, 0);
    write_format(out, "\n");
}

static void write_markdown_row(struct writer *out, const struct config_key *key)
{
    write_format(out, "| `%.*s` | ", BYTES_ARG(leaf_of(key)));
    if (has_preset(key))
        write_number(out, key, key->preset);
    else
        write_format(out, "%s", key->required ? "required" : "none");
    write_format(out, " | %s", key->list ? "one or a list: " : "");
    config_describe_value(out, key);
    write_format(out, " | %s | %u |\n", key->help, key->tag);
}

static void write_markdown_tables(struct writer *out, const struct config_schema *schema)
{
    for (const struct config_key *key = schema->keys; key < end_of(schema); key++) {
        if (key->record) {
            write_format(out, "\n### `[[%s]]`\n\n%s The list has tag %u.\n", key->name, key->help, key->tag);
            write_markdown_tables(out, key->record);
            continue;
        }
        if (starts_table(schema, key)) {
            if (schema == &config_schema)
                write_format(out, "\n### `[%.*s]`\n", BYTES_ARG(table_of(key)));
            write_format(out, "\n| Key | Default | Value | Meaning | Tag |\n| --- | --- | --- | --- | --- |\n");
        }
        write_markdown_row(out, key);
    }
}

void describe_markdown(struct writer *out)
{
    write_format(out, "## Keys\n\nThis section is the output of `keelmq config schema --markdown`.\n");
    write_markdown_tables(out, &config_schema);
}
