#include "image/pack.h"

#include "base/order.h"
#include "base/utf8.h"
#include "config/blob.h"
#include "config/check.h"
#include "image/credentials.h"
#include "image/encoding.h"
#include "image/key_file.h"
#include "image/nearest.h"
#include "image/signing_key.h"
#include "image/toml.h"

#define KEY_NAME_MAX 128
#define REMEDY_MAX   512
#define QUOTED_MAX   80

/* The line that a value or a record came from, for when the checks find fault with it. */
struct origin {
    struct origin *older;
    const struct config_key *key;
    const uint8_t *value;
    unsigned line;
    bool refused; /* already reported, so the checks have nothing to add */
};

struct packer {
    struct config_checker checker;
    struct input *input;
    struct pki *pki; /* NULL if no files are read */
    const struct toml_value *root;
    struct origin *origins;
    struct credential_sources sources;
    struct link_sources bridge_sources; /* of the one that is being loaded */
    struct link_sources backbone_sources;
    struct config config;
};

static struct input_place place_of(const struct config_key *key, const struct toml_value *written)
{
    return (struct input_place){written->line, key->name};
}

static void note_origin(struct packer *packer, const struct config_key *key, const void *value,
                        const struct toml_value *written, bool refused)
{
    struct origin *origin = ARENA_NEW(packer->input->arena, struct origin);

    if (origin) {
        *origin = (struct origin){packer->origins, key, value, written->line, refused};
        packer->origins = origin;
    }
}

static void write_remedy(struct writer *out, const struct config_key *key, const struct toml_value *written)
{
    bool needs_quotes = key->type != CONFIG_BOOLEAN && key->type != CONFIG_NUMBER;

    if (key->record) {
        write_format(out, "Start each with [[%s]], in double brackets.", key->name);
        return;
    }
    write_format(out, "Write ");
    config_describe_value(out, key);
    if (needs_quotes != (written->type == TOML_STRING))
        write_format(out, ", %s quotes", needs_quotes ? "in" : "without");
    write_format(out, ".");
    if (key->type == CONFIG_CHOICE)
        write_format(out, " %s", key->help);
}

static struct bytes mention(const struct config_key *key, const struct toml_value *written)
{
    if (written->type == TOML_ARRAY)
        return BYTES_OF("an array");
    if (written->type == TOML_TABLE)
        return BYTES_OF("a table");
    return key->secret ? BYTES_OF("...") : bytes_first(written->text, QUOTED_MAX);
}

static bool refuse_value(struct packer *packer, const struct config_key *key, const struct toml_value *written)
{
    char memory[REMEDY_MAX];
    struct writer remedy = writer_of(memory, sizeof memory);
    const char *quote = written->type == TOML_STRING ? "\"" : "";
    struct bytes value = mention(key, written);

    write_remedy(&remedy, key, written);
    return input_refuse(packer->input, place_of(key, written), writer_string(&remedy), "%s%.*s%s is not allowed here.",
                        quote, BYTES_ARG(value), quote);
}

static bool is_text(const struct toml_value *written)
{
    return written->type == TOML_STRING && utf8_is_text(written->text);
}

static void load_table(struct packer *packer, const struct config_schema *schema, const char *table_name,
                       const struct toml_value *table, void *record);

static void finish_bridge(struct packer *packer, struct config_bridge *bridge)
{
    credentials_assemble_link(packer->input, &packer->bridge_sources, &bridge->ca, &bridge->cert, &bridge->key);
    packer->bridge_sources = (struct link_sources){0};
}

static bool load_value(struct packer *packer, const struct config_key *key, const struct toml_value *written,
                       void *value)
{
    if (key->record && written->type == TOML_TABLE) {
        note_origin(packer, key, value, written, false);
        config_fill_defaults(key->record, value);
        load_table(packer, key->record, key->name, written, value);
        if (key->offset == offsetof(struct config, bridge))
            finish_bridge(packer, value);
        return true;
    }
    if ((key->type == CONFIG_BOOLEAN && written->type == TOML_BOOLEAN) ||
        (key->type == CONFIG_NUMBER && written->type == TOML_INTEGER && (uint64_t)written->integer <= UINT32_MAX))
        config_set_number(key, value, (uint32_t)written->integer);
    else if (!is_text(written) || !config_set_text(key, value, written->text))
        return refuse_value(packer, key, written);
    note_origin(packer, key, value, written, false);
    return true;
}

/* Of two users with one name, the later is the one to be refused. */
static int compare_users(const void *a, const void *b)
{
    const struct toml_value *users[] = {a, b};
    struct bytes names[ARRAY_SIZE(users)];
    int order;

    for (size_t i = 0; i < ARRAY_SIZE(users); i++) {
        const struct toml_value *name = toml_find(users[i], BYTES_OF("name"));

        names[i] = name ? name->text : NO_BYTES;
    }
    order = order_of_bytes(names[0], names[1]);
    return order != 0 ? order : (users[0]->line > users[1]->line) - (users[0]->line < users[1]->line);
}

/* Where a list is expected, one string stands for a list of one. NULL without memory. */
static const void **items_of(struct packer *packer, const struct config_key *key, const struct toml_value *written,
                             size_t *count)
{
    bool is_array = key->list && written->type == TOML_ARRAY;
    const struct toml_value *item = is_array ? written->first : written;
    const void **items;

    *count = is_array ? written->count : 1;
    items = arena_alloc(packer->input->arena, *count, sizeof *items);
    for (size_t i = 0; i < *count && items; i++, item = item->next)
        items[i] = item;
    return items;
}

static bool load_list(struct packer *packer, const struct config_key *key, const struct toml_value *written,
                      void *record)
{
    size_t count;
    const void **items = items_of(packer, key, written, &count);
    size_t stride = config_value_size(key);
    uint8_t *values = arena_alloc(packer->input->arena, count, stride);
    size_t loaded = 0;

    if (!items || !values)
        return false;
    if (key->record && written->type != TOML_ARRAY)
        return refuse_value(packer, key, written);
    if ((uint8_t *)record + key->offset == (uint8_t *)&packer->config.user)
        order_sort(items, count, compare_users);
    for (size_t i = 0; i < count; i++)
        loaded += load_value(packer, key, items[i], values + loaded * stride);
    config_set_list(key, record, values, loaded);
    return loaded == count;
}

static struct credential_source *source_for(struct packer *packer, const struct config_key *key)
{
    struct credential_sources *sources = &packer->sources;
    struct bytes table = config_table_of(bytes_from_string(key->name));
    struct link_sources *link =
        bytes_equal(table, BYTES_OF("bridge")) ? &packer->bridge_sources : &packer->backbone_sources;

    if (!bytes_equal(table, BYTES_OF("tls")))
        return key->type == CONFIG_AUTHORITY ? &link->ca : key->type == CONFIG_CHAIN ? &link->cert : &link->key;
    switch (key->type) {
    case CONFIG_CHAIN:
        return key->required ? &sources->cert : &sources->second_cert;
    case CONFIG_PRIVATE_KEY:
        return key->required ? &sources->key : &sources->second_key;
    case CONFIG_AUTHORITY:
        return &sources->client_ca;
    default:
        return &sources->crl;
    }
}

static enum pki_kind kind_for(const struct config_key *key)
{
    if (key->type == CONFIG_PRIVATE_KEY)
        return PKI_KEY;
    return key->type == CONFIG_CRL ? PKI_CRL : PKI_CERTIFICATE;
}

static bool check_path(struct packer *packer, const struct config_key *key, const struct toml_value *path)
{
    if (!is_text(path) || path->text.size == 0)
        return refuse_value(packer, key, path);
    if (bytes_contain(path->text, '\n') || bytes_start_with(path->text, BYTES_OF("-----BEGIN")))
        return input_refuse(packer->input, place_of(key, path), "Put the text in a file, and name that here.",
                            "this is a file's contents, not its path.");
    return true;
}

static bool load_public_key(struct packer *packer, const struct config_key *key, const struct toml_value *path,
                            struct bytes *member)
{
    struct public_key *public = ARENA_NEW(packer->input->arena, struct public_key);

    if (!public || !check_path(packer, key, path) ||
        !signing_key_read_public(packer->input, packer->pki, place_of(key, path), (const char *)path->text.data,
                                 public))
        return false;
    *member = BYTES(public->bytes, sizeof public->bytes);
    return true;
}

/* Returns whether the key is left unset. Otherwise its faults are this reader's and the assembler's to report. */
static bool load_files(struct packer *packer, const struct config_key *key, const struct toml_value *written)
{
    struct pki_item *items = NULL;
    size_t count;
    const void **paths = items_of(packer, key, written, &count);

    for (size_t i = 0; i < count && paths; i++) {
        const struct toml_value *path = paths[i];

        if (!check_path(packer, key, path) || !key_file_read(packer->input, packer->pki, place_of(key, path),
                                                             (const char *)path->text.data, kind_for(key), &items))
            return false;
    }
    *source_for(packer, key) = (struct credential_source){place_of(key, written), items};
    return count == 0;
}

/* Returns false, since the checks have nothing to say of files that were not read. */
static bool skip_files(struct packer *packer, const struct config_key *key, const struct toml_value *written)
{
    size_t count;
    const void **paths = items_of(packer, key, written, &count);

    for (size_t i = 0; i < count && paths; i++)
        check_path(packer, key, paths[i]);
    return false;
}

static void load_member(struct packer *packer, const struct config_key *key, const struct toml_value *written,
                        void *record)
{
    void *member = (uint8_t *)record + key->offset;
    bool left_to_check;

    if (config_type_is_file(key->type) && !packer->pki)
        left_to_check = skip_files(packer, key, written);
    else if (key->type == CONFIG_PUBLIC_KEY)
        left_to_check = load_public_key(packer, key, written, member);
    else if (config_type_is_file(key->type))
        left_to_check = load_files(packer, key, written);
    else if (key->list)
        left_to_check = load_list(packer, key, written, record);
    else
        left_to_check = load_value(packer, key, written, member);
    note_origin(packer, key, member, written, !left_to_check);
}

static void refuse_unknown(struct packer *packer, const char *name, const struct toml_value *written)
{
    bool is_table = written->type == TOML_TABLE || written->origin == TOML_HEADER;
    struct bytes nearest = nearest_key(bytes_from_string(name), is_table);
    char memory[REMEDY_MAX];
    struct writer remedy = writer_of(memory, sizeof memory);

    write_format(&remedy, "Did you mean %.*s?", BYTES_ARG(nearest));
    if (!is_table && !bytes_equal(config_table_of(nearest), config_table_of(bytes_from_string(name))))
        write_format(&remedy, " It goes under the header of %.*s.", BYTES_ARG(config_table_of(nearest)));
    input_refuse(packer->input, (struct input_place){written->line, name}, writer_string(&remedy),
                 "there is no such %s.", is_table ? "table" : "key");
}

/* The key of that name, or else the first one in the table of that name. */
static const struct config_key *find_key(const struct config_schema *schema, struct bytes name)
{
    for (const struct config_key *key = schema->keys; key < schema->keys + schema->count; key++) {
        if (bytes_start_with(bytes_from_string(key->name), name) &&
            (key->name[name.size] == '\0' || key->name[name.size] == '.'))
            return key;
    }
    return NULL;
}

static void load_table(struct packer *packer, const struct config_schema *schema, const char *table_name,
                       const struct toml_value *table, void *record)
{
    for (const struct toml_value *written = table->first; written; written = written->next) {
        char memory[KEY_NAME_MAX];
        struct writer out = writer_of(memory, sizeof memory);
        const struct config_key *key;
        const char *name;

        write_format(&out, "%s%s", table_name, *table_name ? "." : "");
        if (bytes_contain(written->key, '.') || !utf8_is_text(written->key))
            encoding_write_quoted(&out, written->key);
        else
            write_format(&out, "%.*s", BYTES_ARG(written->key));
        name = writer_string(&out);
        key = find_key(schema, bytes_from_string(name));

        if (!key)
            refuse_unknown(packer, name, written);
        else if (strcmp(key->name, name) == 0)
            load_member(packer, key, written, record);
        else if (written->type == TOML_TABLE)
            load_table(packer, schema, name, written, record);
        else
            input_refuse(packer->input, (struct input_place){written->line, name},
                         "Write its name once, in single brackets, and its keys on the lines below.",
                         "this must be a table, with keys such as %s.", key->name);
    }
}

/* The value's own origin, or else that of the record which lacks it. */
static const struct origin *find_origin(const struct packer *packer, const struct config_problem *problem)
{
    for (const struct origin *origin = packer->origins; origin; origin = origin->older) {
        uintptr_t offset = (uintptr_t)problem->value - (uintptr_t)origin->value;
        bool is_item = origin->value != (const uint8_t *)&packer->config + origin->key->offset;

        if (offset == 0 || (origin->key->record && is_item && offset < origin->key->record->struct_size))
            return origin;
    }
    return NULL;
}

/* For a key that the file does not have: the line of the innermost of its tables that is there. */
static unsigned line_of_table(const struct packer *packer, struct bytes name)
{
    unsigned line = 0;

    for (const struct toml_value *table = packer->root; table; table = toml_find(table, bytes_split(&name, '.')))
        line = table->line;
    return line;
}

static void report_problem(struct config_checker *checker, const struct config_problem *problem)
{
    struct packer *packer = CONTAINER_OF(checker, struct packer, checker);
    const struct origin *origin = packer->input->errors < INPUT_MESSAGES_MAX ? find_origin(packer, problem) : NULL;
    unsigned line = origin ? origin->line : line_of_table(packer, bytes_from_string(problem->key));
    const struct config_key *key = find_key(&config_schema, bytes_from_string(problem->key));

    if (!packer->pki && key && config_type_is_file(key->type))
        return;
    if (!origin || !origin->refused)
        input_refuse(packer->input, (struct input_place){line, problem->key}, problem->remedy, "%s", problem->cause);
}

static const struct toml_value *parse(struct input *input, struct bytes file)
{
    struct toml_error error;
    const struct toml_value *root = toml_parse(input->arena, encoding_to_utf8(input->arena, file), &error);
    char memory[KEY_NAME_MAX];
    struct writer key = writer_of(memory, sizeof memory);

    if (!root) {
        write_format(&key, "%.*s", BYTES_ARG(error.key));
        input_refuse(input, (struct input_place){error.line, writer_string(&key)}, error.remedy, "%s", error.cause);
    }
    return root;
}

/* The default cannot be made unique: the remote may hold messages for it, or have it in its ACL. */
static void warn_of_default_client_ids(const struct packer *packer)
{
    for (size_t i = 0; i < packer->config.bridge.count; i++) {
        const struct config_bridge *bridge = &packer->config.bridge.items[i];
        const struct origin *origin = find_origin(packer, &(struct config_problem){.value = &bridge->client_id});

        if (bridge->client_id.size == 0)
            input_warn(packer->input, (struct input_place){origin ? origin->line : 0, "bridge.client_id"},
                       "Set one that no other site has.",
                       "the client id is \"%.*s\", the bridge's name. Sites that share it disconnect each other, and "
                       "take each other's messages.",
                       BYTES_ARG(bridge->name));
    }
}

struct bytes pack_configuration(struct input *input, struct bytes file)
{
    struct packer packer = {.checker = {.report = report_problem}, .input = input, .root = parse(input, file)};
    struct config_backbone *backbone = &packer.config.backbone;
    struct bytes blob = NO_BYTES;

    if (!packer.root)
        return NO_BYTES;
    packer.pki = pki_open(input->arena, input->random);
    input->arena->failed |= !packer.pki;
    if (packer.pki) {
        config_set_defaults(&packer.config);
        load_table(&packer, &config_schema, "", packer.root, &packer.config);
        credentials_assemble(input, &packer.sources, &packer.config.tls);
        credentials_assemble_link(input, &packer.backbone_sources, &backbone->ca, &backbone->cert, &backbone->key);
        pki_close(packer.pki);
    }
    if (!input->arena->failed && config_check(&packer.config, &packer.checker) && input->errors == 0)
        blob = config_encode(input->arena, &packer.config);
    if (blob.size > 0)
        warn_of_default_client_ids(&packer);
    if (blob.size == 0 && input->errors == 0)
        input_refuse(input, (struct input_place){0, ""}, "Shorten its CRLs, or its lists of users and rules.",
                     "the packed configuration would be larger than %zu MiB.", CONFIG_BLOB_MAX / MIB);
    return blob;
}

bool pack_without_files(struct input *input, struct bytes file, struct config *config)
{
    struct packer packer = {.checker = {.report = report_problem}, .input = input, .root = parse(input, file)};

    if (!packer.root)
        return false;
    config_set_defaults(&packer.config);
    load_table(&packer, &config_schema, "", packer.root, &packer.config);
    if (input->arena->failed)
        return input_refuse(input, (struct input_place){0, ""}, "Free some, and try again.",
                            "there is not enough memory.");
    (void)config_check(&packer.config, &packer.checker); /* which also counts the files that are missing */
    *config = packer.config;
    return input->errors == 0;
}
