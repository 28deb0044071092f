#include "base/reader.h"
#include "config/check.h"
#include "config/envelope.h"

struct owned_config {
    struct config config;
    struct arena lists;
};

struct decoder {
    struct config_checker checker;
    struct arena *lists;
    struct writer *error;
};

PRINTF(2, 3) static bool fail(struct decoder *decoder, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_format_list(decoder->error, format, arguments);
    va_end(arguments);
    return false;
}

static bool fail_for_memory(struct decoder *decoder)
{
    return fail(decoder, "there is not enough memory to read the configuration.");
}

static bool fail_as_malformed(struct decoder *decoder, const char *what)
{
    return fail(decoder, "the configuration has a malformed %s. " CONFIG_REPACK, what);
}

static bool decode_fields(struct decoder *decoder, const struct config_schema *schema, struct bytes fields,
                          void *record);

static bool decode_value(struct decoder *decoder, const struct config_key *key, struct bytes encoded, void *value)
{
    struct reader in = reader_of(encoded);

    if (key->type == CONFIG_RECORD)
        return decode_fields(decoder, key->record, encoded, value);
    if (key->type == CONFIG_BOOLEAN || key->type == CONFIG_NUMBER) {
        config_set_number(key, value, key->type == CONFIG_BOOLEAN ? read_u8(&in) : read_be32(&in));
        return reader_finished(&in) || fail_as_malformed(decoder, key->name);
    }
    return config_set_text(key, value, encoded) ||
           fail(decoder, "%s is \"%.*s\", which this release does not know. " CONFIG_UPGRADE, key->name,
                BYTES_ARG(bytes_first(encoded, UINT8_MAX)));
}

static bool decode_list(struct decoder *decoder, const struct config_key *key, struct bytes encoded, void *record)
{
    struct reader in = reader_of(encoded);
    size_t stride = config_value_size(key);
    size_t count = 0;
    uint8_t *items;

    for (; in.left > 0; count++)
        read_prefixed32(&in);
    if (in.failed || count > CONFIG_LIST_MAX)
        return fail_as_malformed(decoder, key->name);
    items = arena_alloc(decoder->lists, count, stride);
    if (!items)
        return fail_for_memory(decoder);

    in = reader_of(encoded);
    for (size_t i = 0; i < count; i++) {
        if (!decode_value(decoder, key, read_prefixed32(&in), items + i * stride))
            return false;
    }
    config_set_list(key, record, items, count);
    return true;
}

static const struct config_key *find_key(const struct config_schema *schema, uint16_t tag)
{
    for (size_t i = 0; i < schema->count; i++) {
        if (schema->keys[i].tag == tag)
            return &schema->keys[i];
    }
    return NULL;
}

static bool decode_fields(struct decoder *decoder, const struct config_schema *schema, struct bytes fields,
                          void *record)
{
    struct reader in = reader_of(fields);
    uint16_t previous_tag = 0;

    config_fill_defaults(schema, record);
    while (in.left > 0) {
        uint16_t tag = read_be16(&in);
        struct bytes name = read_prefixed8(&in);
        struct bytes encoded = read_prefixed32(&in);
        const struct config_key *key = find_key(schema, tag);

        if (in.failed || tag <= previous_tag)
            return fail_as_malformed(decoder, "list of fields");
        if (!key)
            return fail(decoder, "the configuration sets %.*s, which this release does not know. " CONFIG_UPGRADE,
                        BYTES_ARG(name));
        if (key->list ? !decode_list(decoder, key, encoded, record)
                      : !decode_value(decoder, key, encoded, (uint8_t *)record + key->offset))
            return false;
        previous_tag = tag;
    }
    return true;
}

static void report_first(struct config_checker *checker, const struct config_problem *problem)
{
    if (checker->problems == 1)
        fail(CONTAINER_OF(checker, struct decoder, checker), "%s: %s %s", problem->key, problem->cause,
             problem->remedy);
}

/* Whatever the encoder would not have written is refused, so no rule of the format is stated twice. */
static bool check_canonical(struct decoder *decoder, const struct config *config, struct bytes content)
{
    struct arena scratch = {.heap = decoder->lists->heap};
    struct bytes canonical = config_encode(&scratch, config);
    bool same = bytes_start_with(canonical, content);

    arena_clear(&scratch);
    if (scratch.failed)
        return fail_for_memory(decoder);
    return same || fail(decoder, "the configuration is not in its canonical form. " CONFIG_REPACK);
}

static bool decode(struct decoder *decoder, struct bytes blob, struct config *config)
{
    struct envelope envelope;

    if (!envelope_open(blob, &envelope, decoder->error) ||
        !decode_fields(decoder, &config_schema, envelope.fields, config))
        return false;
    memcpy(config->fingerprint, envelope.fingerprint.data, sizeof config->fingerprint);
    config->signer = envelope.signer;
    return config_check(config, &decoder->checker) && check_canonical(decoder, config, envelope.content);
}

struct config *config_decode(struct heap *heap, struct bytes blob, struct writer *error)
{
    struct owned_config *owned = HEAP_NEW(heap, struct owned_config);
    struct decoder decoder = {.checker = {.report = report_first}, .error = error};

    if (!owned) {
        fail_for_memory(&decoder);
        return NULL;
    }
    owned->lists.heap = heap;
    decoder.lists = &owned->lists;
    if (!decode(&decoder, blob, &owned->config)) {
        config_free(heap, &owned->config);
        return NULL;
    }
    return &owned->config;
}

void config_free(struct heap *heap, struct config *config)
{
    if (config) {
        struct owned_config *owned = CONTAINER_OF(config, struct owned_config, config);

        arena_clear(&owned->lists);
        heap_free(heap, owned);
    }
}
