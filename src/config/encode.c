#include "config/blob.h"
#include "config/schema.h"
#include "crypto/digest.h"

/* Each length precedes what it measures, so every writer here has a function that foretells its size. */
static uint64_t fields_size(const struct config_schema *schema, const void *record);

static uint64_t value_size(const struct config_key *key, const void *value)
{
    struct address_text scratch;

    switch (key->type) {
    case CONFIG_BOOLEAN:
        return sizeof(uint8_t);
    case CONFIG_NUMBER:
        return sizeof(uint32_t);
    case CONFIG_RECORD:
        return fields_size(key->record, value);
    default:
        return config_get_text(key, value, &scratch).size;
    }
}

static uint64_t member_size(const struct config_key *key, const void *record)
{
    struct config_values values = config_values_of(key, record);
    uint64_t size = 0;

    for (size_t i = 0; i < values.count; i++)
        size += (key->list ? sizeof(uint32_t) : 0) + value_size(key, config_value_at(values, i));
    return size;
}

static uint64_t fields_size(const struct config_schema *schema, const void *record)
{
    uint64_t size = 0;

    for (const struct config_key *key = schema->keys; key < schema->keys + schema->count; key++) {
        if (!config_is_default(key, record))
            size += sizeof key->tag + sizeof(uint8_t) + strlen(key->name) + sizeof(uint32_t) + member_size(key, record);
    }
    return size;
}

static void write_fields(struct writer *out, const struct config_schema *schema, const void *record);

static void write_value(struct writer *out, const struct config_key *key, const void *value)
{
    struct address_text scratch;

    if (key->list)
        write_be32(out, (uint32_t)value_size(key, value));
    if (key->type == CONFIG_BOOLEAN)
        write_u8(out, (uint8_t)config_get_number(key, value));
    else if (key->type == CONFIG_NUMBER)
        write_be32(out, config_get_number(key, value));
    else if (key->type == CONFIG_RECORD)
        write_fields(out, key->record, value);
    else
        write_bytes(out, config_get_text(key, value, &scratch));
}

static void write_fields(struct writer *out, const struct config_schema *schema, const void *record)
{
    for (const struct config_key *key = schema->keys; key < schema->keys + schema->count; key++) {
        struct config_values values = config_values_of(key, record);

        if (config_is_default(key, record))
            continue;
        write_be16(out, key->tag);
        write_u8(out, (uint8_t)strlen(key->name));
        write_bytes(out, bytes_from_string(key->name));
        write_be32(out, (uint32_t)member_size(key, record));
        for (size_t i = 0; i < values.count; i++)
            write_value(out, key, config_value_at(values, i));
    }
}

struct bytes config_encode(struct arena *arena, const struct config *config)
{
    uint64_t length = fields_size(&config_schema, config);
    uint64_t size = CONFIG_HEADER_SIZE + length + CONFIG_FINGERPRINT_SIZE + sizeof(uint16_t);
    uint8_t *memory = size <= CONFIG_BLOB_MAX ? arena_alloc(arena, (size_t)size, 1) : NULL;
    struct writer out = writer_of(memory, (size_t)size);
    uint8_t fingerprint[CONFIG_FINGERPRINT_SIZE];

    if (!memory)
        return NO_BYTES;
    write_bytes(&out, BYTES_OF(CONFIG_MAGIC));
    write_be16(&out, CONFIG_FORMAT_VERSION);
    write_be16(&out, config->boot.development ? CONFIG_FLAG_DEVELOPMENT : 0);
    write_be32(&out, (uint32_t)length);
    write_fields(&out, &config_schema, config);
    if (!digest_sha256(writer_bytes(&out), fingerprint)) {
        arena->failed = true;
        return NO_BYTES;
    }
    write_bytes(&out, BYTES(fingerprint, sizeof fingerprint));
    write_prefixed16(&out, NO_BYTES); /* signature */
    ASSERT(!out.failed && out.size == size);
    return writer_bytes(&out);
}
