/* One table describes the report, for writing it and for reading it back. */
#include "diag/report.h"

#include "base/json.h"
#include "base/text.h"

/* JSON's readers keep no more exactly, and it leaves room for the dashboard's arithmetic. */
#define FIGURE_MAX (UINT64_C(1) << 53)

enum kind {
    KIND_TEXT,
    KIND_FIGURE,
    KIND_COUNT, /* for which 0 is a value */
    KIND_FLAG,
    KIND_OBJECT,
    KIND_LIST,
};

/* A table ends with a field that has no name. */
struct field {
    const char *name;
    enum kind kind;
    size_t offset;
    size_t size; /* of a list, that of one item */
    size_t items_max;
    const struct field *fields;
};

#define MEMBER(name)      (((OWNER *)0)->name)
#define FIELD(kind, name) {#name, KIND_##kind, offsetof(OWNER, name), .size = sizeof MEMBER(name)}
#define OBJECT(name, of)  {#name, KIND_OBJECT, offsetof(OWNER, name), .fields = of}
#define LIST(name, of) \
    {#name, KIND_LIST, offsetof(OWNER, name), sizeof MEMBER(name).items[0], ARRAY_SIZE(MEMBER(name).items), of}

// clang-format off
#define OWNER struct diag_cpu
static const struct field cpu_fields[] = {
    FIELD(TEXT, model), FIELD(TEXT, hypervisor), FIELD(TEXT, features), FIELD(COUNT, cores), FIELD(FIGURE, clock_mhz),
    FIELD(TEXT, clock_problem), {0}};
#undef OWNER

#define OWNER struct diag_memory
static const struct field memory_fields[] = {
    FIELD(COUNT, total_bytes), FIELD(COUNT, free_bytes), FIELD(COUNT, tested_bytes), FIELD(FIGURE, read_bytes_per_s),
    FIELD(FIGURE, write_bytes_per_s), FIELD(FIGURE, copy_bytes_per_s), {0}};
#undef OWNER

#define OWNER struct diag_nic
static const struct field nic_fields[] = {
    FIELD(TEXT, name), FIELD(TEXT, mac), FIELD(TEXT, link), FIELD(FIGURE, mtu), FIELD(FIGURE, queue_pairs),
    FIELD(FLAG, checksum_offload), FIELD(TEXT, problem), {0}};
#undef OWNER

#define OWNER struct diag_transfers
static const struct field transfer_fields[] = {
    FIELD(FIGURE, bytes_per_s), FIELD(COUNT, samples), FIELD(FIGURE, p50_us), FIELD(FIGURE, p90_us),
    FIELD(FIGURE, p99_us), FIELD(FIGURE, max_us), FIELD(TEXT, problem), {0}};
#undef OWNER

#define OWNER struct diag_disk
static const struct field disk_fields[] = {
    FIELD(TEXT, name), FIELD(TEXT, serial), FIELD(COUNT, size_bytes), FIELD(FIGURE, sector_bytes),
    FIELD(FLAG, read_only), OBJECT(reads, transfer_fields), OBJECT(writes, transfer_fields),
    FIELD(FIGURE, write_offset), FIELD(FIGURE, write_bytes), {0}};
#undef OWNER

#define OWNER struct diag_function
static const struct field function_fields[] = {FIELD(TEXT, address), FIELD(TEXT, id), FIELD(TEXT, kind), {0}};
#undef OWNER

#define OWNER struct diag_primitive
static const struct field primitive_fields[] = {FIELD(TEXT, name), FIELD(COUNT, runs), FIELD(FIGURE, median_ns), {0}};
#undef OWNER

#define OWNER struct diag_handshake
static const struct field handshake_fields[] = {
    FIELD(TEXT, group), FIELD(COUNT, runs), FIELD(FIGURE, server_ns), FIELD(FIGURE, client_ns), {0}};
#undef OWNER

#define OWNER struct diag_crypto
static const struct field crypto_fields[] = {
    LIST(handshakes, handshake_fields), LIST(primitives, primitive_fields), FIELD(TEXT, problem), {0}};
#undef OWNER

#define OWNER struct diag_source
static const struct field source_fields[] = {FIELD(TEXT, name), FIELD(COUNT, credited_bits), FIELD(TEXT, problem), {0}};
#undef OWNER

#define OWNER struct diag_test
static const struct field test_fields[] = {FIELD(TEXT, name), FIELD(TEXT, result), FIELD(FLAG, passed), {0}};
#undef OWNER

#define OWNER struct diag_entropy
static const struct field entropy_fields[] = {
    LIST(sources, source_fields), LIST(tests, test_fields), FIELD(TEXT, problem), {0}};
#undef OWNER

#define OWNER struct diag_report
static const struct field report_fields[] = {
    FIELD(TEXT, date), FIELD(TEXT, architecture), FIELD(TEXT, loader), FIELD(FIGURE, duration_ms),
    FIELD(FIGURE, screen_width), FIELD(FIGURE, screen_height), OBJECT(cpu, cpu_fields), OBJECT(memory, memory_fields),
    LIST(network, nic_fields), LIST(disks, disk_fields), FIELD(TEXT, disks_problem), LIST(pci, function_fields),
    OBJECT(crypto, crypto_fields), OBJECT(entropy, entropy_fields), {0}};
#undef OWNER
// clang-format on

void diag_set_text(char *text, size_t size, const char *format, ...)
{
    struct writer out = writer_of(text, size);
    va_list arguments;

    memset(text, 0, size);
    va_start(arguments, format);
    write_format_list(&out, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < out.size; i++) {
        if (text[i] < ' ' || text[i] > '~' || text[i] == '"' || text[i] == '\\')
            text[i] = '?';
    }
    writer_string(&out);
}

static size_t item_offset(const struct field *list, uint64_t index)
{
    return sizeof(struct diag_list) + (size_t)index * list->size;
}

/* The member beside a list that was too long. */
static const char *left_out_key(const struct field *list, char key[DIAG_NAME_SIZE])
{
    diag_set_text(key, DIAG_NAME_SIZE, "%s_left_out", list->name);
    return key;
}

static void write_fields(struct writer *out, const struct field *fields, const void *owner);

static void write_object(struct writer *out, const char *key, const struct field *fields, const void *object)
{
    json_begin_object(out, key);
    write_fields(out, fields, object);
    json_end_object(out);
}

static void write_list(struct writer *out, const struct field *field, const struct diag_list *list)
{
    char key[DIAG_NAME_SIZE];

    json_begin_array(out, field->name);
    for (uint64_t i = 0; i < list->count; i++)
        write_object(out, NULL, field->fields, (const char *)list + item_offset(field, i));
    json_end_array(out);
    if (list->found > list->count)
        json_unsigned(out, left_out_key(field, key), list->found - list->count);
}

static void write_fields(struct writer *out, const struct field *fields, const void *owner)
{
    for (const struct field *field = fields; field->name; field++) {
        const void *value = (const char *)owner + field->offset;

        if (field->kind == KIND_TEXT)
            json_string(out, field->name, *(const char *)value ? value : NULL);
        else if (field->kind == KIND_FLAG)
            json_bool(out, field->name, *(const bool *)value);
        else if (field->kind == KIND_OBJECT)
            write_object(out, field->name, field->fields, value);
        else if (field->kind == KIND_LIST)
            write_list(out, field, value);
        else if (field->kind == KIND_FIGURE && *(const uint64_t *)value == 0)
            json_null(out, field->name);
        else
            json_unsigned(out, field->name, MIN(*(const uint64_t *)value, FIGURE_MAX));
    }
}

void diag_report_write(const struct diag_report *report, struct writer *out)
{
    json_begin_object(out, NULL);
    json_unsigned(out, DIAG_JSON_KEY, DIAG_FORMAT);
    write_fields(out, report_fields, report);
    json_end_object(out);
}

struct reading {
    struct bytes text;
    struct diag_failure *failure;
};

static bool fail_at(struct reading *reading, const uint8_t *place, const char *remedy)
{
    struct diag_failure *failure = reading->failure;

    failure->line = failure->column = 1;
    for (const uint8_t *byte = reading->text.data; byte < place; byte++) {
        failure->line += *byte == '\n';
        failure->column = *byte == '\n' ? 1 : failure->column + 1;
    }
    failure->remedy = remedy;
    return false;
}

static bool mistyped(struct reading *reading, const char *name, struct json value, const char *expected)
{
    DIAG_SET(reading->failure->cause, "%s: this must be %s", name, expected);
    return fail_at(reading, value.text.data, "Use the report as the kernel wrote it.");
}

static bool read_fields(struct reading *reading, const struct field *field, struct json object, void *owner);

static bool read_list(struct reading *reading, const struct field *field, struct json array, struct diag_list *list)
{
    struct json_items items = json_items_of(array);

    if (array.type != JSON_ARRAY)
        return mistyped(reading, field->name, array, "an array");
    for (struct json item; json_next(&items, NULL, &item); list->found++) {
        if (list->count == field->items_max)
            continue;
        if (!read_fields(reading, field, item, (char *)list + item_offset(field, list->count)))
            return false;
        list->count++;
    }
    return true;
}

/* A text that is too long is cut. */
static bool read_text(struct json value, char *text, size_t size)
{
    struct writer out = writer_of(text, size - 1);

    return json_read_string(value, &out) || value.type == JSON_STRING;
}

static bool read_value(struct reading *reading, const struct field *field, struct json value, void *to)
{
    switch (field->kind) {
    case KIND_TEXT:
        return read_text(value, to, field->size) || mistyped(reading, field->name, value, "a string");
    case KIND_FLAG:
        return json_read_bool(value, to) || mistyped(reading, field->name, value, "true or false");
    case KIND_OBJECT:
        return read_fields(reading, field, value, to);
    case KIND_LIST:
        return read_list(reading, field, value, to);
    default:
        return json_read_unsigned(value, FIGURE_MAX, to) ||
               mistyped(reading, field->name, value, "a whole number from 0 to 2^53");
    }
}

static bool read_fields(struct reading *reading, const struct field *field, struct json object, void *owner)
{
    if (object.type != JSON_OBJECT)
        return mistyped(reading, field->name, object, "an object");

    for (field = field->fields; field->name; field++) {
        struct json value = json_member(object, field->name);
        void *to = (char *)owner + field->offset;
        char key[DIAG_NAME_SIZE];
        uint64_t left_out;

        if (value.type != JSON_MISSING && value.type != JSON_NULL && !read_value(reading, field, value, to))
            return false;
        if (field->kind == KIND_LIST &&
            json_read_unsigned(json_member(object, left_out_key(field, key)), FIGURE_MAX, &left_out))
            ((struct diag_list *)to)->found += left_out;
    }
    return true;
}

/* From the brace of the last report on. A program that sorts keys moves ours, so a text that is JSON comes first. */
static struct bytes find_report(struct bytes text)
{
    static const struct bytes key = BYTES_OF("\"" DIAG_JSON_KEY "\"");
    struct bytes found = NO_BYTES;
    struct json whole;

    if (json_parse(text, &whole, NULL) && json_member(whole, DIAG_JSON_KEY).type != JSON_MISSING)
        return whole.text;
    for (size_t at = 0; (at += text_find(bytes_after(text, at), key)) < text.size; at += key.size) {
        struct bytes before = text_trim(bytes_first(text, at));

        if (before.size > 0 && before.data[before.size - 1] == '{')
            found = bytes_after(text, (size_t)(before.data - text.data) + before.size - 1);
    }
    return found.size == 0 && bytes_start_with(text_trim(text), BYTES_OF("{")) ? text : found;
}

bool diag_report_read(struct diag_report *report, struct bytes text, struct diag_failure *failure)
{
    static const struct field root = {"the report", .fields = report_fields};
    struct reading reading = {text, failure};
    struct bytes start = find_report(text);
    struct json object = {0};
    struct json version;
    struct json_error error;
    uint64_t format;

    memset(report, 0, sizeof *report);
    *failure = (struct diag_failure){0};
    if (start.size > 0 && !json_parse_start(start, &object, &error)) {
        DIAG_SET(failure->cause, "this is not JSON: %s", error.cause);
        return fail_at(&reading, start.data + error.offset,
                       "The report is one long line. Save the serial port's output to a file: a terminal may cut or "
                       "wrap it.");
    }
    version = json_member(object, DIAG_JSON_KEY);
    if (version.type == JSON_MISSING) {
        DIAG_SET(failure->cause, "there is no diagnostics report in it");
        failure->remedy = "Boot Diagnostics and save the serial port's output, or the message at $SYS/diag/report.";
        return false;
    }
    if (!json_read_unsigned(version, FIGURE_MAX, &format))
        return mistyped(&reading, DIAG_JSON_KEY, version, "a whole number");
    if (format != DIAG_FORMAT) {
        DIAG_SET(failure->cause, "the report has format %llu, and this release reads format %d",
                 (unsigned long long)format, DIAG_FORMAT);
        return fail_at(&reading, object.text.data, "Use the keelmq of the release that wrote it.");
    }
    return read_fields(&reading, &root, object, report);
}
