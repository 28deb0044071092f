/* Telemetry as JSON Lines: one flat object (RFC 8259) for each record. It is read with any white space. */
#include "base/text.h"
#include "image/encoding.h"
#include "tool/disk_records.h"

#define PIECE_SIZE     (4 * KIB)
#define ESCAPE_SIZE    6 /* what a byte can become: \u0001 */
#define HEX_DIGITS     4
#define HIGH_SURROGATE 0xd800
#define LOW_SURROGATE  0xdc00
#define SURROGATE_BITS 10
#define FIRST_PAIRED   0x10000
#define SPACE          " \t\r\n"

/* In pieces, since a payload may have 256 MiB. */
static void write_string(FILE *out, struct bytes text)
{
    uint8_t memory[ESCAPE_SIZE * PIECE_SIZE + 2];

    fputc('"', out);
    for (; text.size > 0; text = bytes_after(text, PIECE_SIZE)) {
        struct writer quoted = writer_of(memory, sizeof memory);

        encoding_write_quoted(&quoted, bytes_first(text, PIECE_SIZE));
        fwrite(quoted.data + 1, 1, quoted.size - 2, out);
    }
    fputc('"', out);
}

static void write_object(FILE *out, const struct fields *fields)
{
    for (enum field_id id = 0; id < FIELD_COUNT; id++) {
        fprintf(out, "%c\"%s\":", id == 0 ? '{' : ',', field_names[id]);
        if (field_is_string(id))
            write_string(out, fields->values[id]);
        else
            fprintf(out, "%.*s", BYTES_ARG(fields->values[id]));
    }
    fputs("}\n", out);
}

static bool take_token(struct bytes *rest, uint8_t byte)
{
    record_take_run(rest, BYTES_OF(SPACE), true);
    return record_take(rest, byte);
}

static bool take_hex(struct bytes *rest, uint64_t *unit)
{
    struct bytes digits = bytes_first(*rest, HEX_DIGITS);

    *rest = bytes_after(*rest, HEX_DIGITS);
    return digits.size == HEX_DIGITS && text_parse_number(digits, 16, UINT16_MAX, unit);
}

/* What follows a backslash (RFC 8259 section 7). */
static bool take_escape(struct bytes *rest, struct writer *out)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    uint64_t unit;
    uint64_t low;

    for (size_t i = 0; letters[i]; i++) {
        if (record_take(rest, (uint8_t)letters[i]))
            return encoding_write_utf8(out, (uint32_t)meanings[i]);
    }
    if (!record_take(rest, 'u') || !take_hex(rest, &unit))
        return false;
    if (unit >= HIGH_SURROGATE && unit < LOW_SURROGATE) {
        if (!record_take(rest, '\\') || !record_take(rest, 'u') || !take_hex(rest, &low) ||
            (low - LOW_SURROGATE) >> SURROGATE_BITS)
            return false;
        unit = FIRST_PAIRED + ((unit - HIGH_SURROGATE) << SURROGATE_BITS | (low - LOW_SURROGATE));
    }
    return encoding_write_utf8(out, (uint32_t)unit);
}

/* What follows the opening quote. */
static bool take_string(struct record_source *source, struct writer *room, struct bytes *value)
{
    struct bytes *rest = &source->rest;
    size_t size = 0;

    while (size < rest->size && rest->data[size] != '"')
        size += rest->data[size] == '\\' ? 2 : 1;
    record_room(source->tool, room, size);
    for (;;) {
        write_bytes(room, record_take_run(rest, BYTES_OF("\"\\\n"), false));
        *value = writer_bytes(room);
        if (!record_take(rest, '\\'))
            return record_take(rest, '"');
        if (!take_escape(rest, room))
            return false;
    }
}

static bool refuse_syntax(const struct record_source *source)
{
    return record_refuse(source, "Each line is one JSON object, as `keelmq disk export` writes it.",
                         "this is not valid JSON.");
}

static bool take_member(struct record_source *source)
{
    struct fields *fields = &source->fields;
    struct bytes name;
    enum field_id id;

    if (!take_token(&source->rest, '"') || !take_string(source, &source->name, &name) ||
        !take_token(&source->rest, ':'))
        return refuse_syntax(source);
    if (!record_claim_field(source, name, &id))
        return false;
    if (take_token(&source->rest, '"'))
        return take_string(source, &fields->rooms[id], &fields->values[id]) || refuse_syntax(source);
    if (field_is_string(id))
        return record_refuse(source, "Put it in double quotes.", "%s is not a string.", field_names[id]);
    fields->values[id] = record_take_run(&source->rest, BYTES_OF(SPACE ",}"), false);
    return true;
}

static bool read_object(struct record_source *source)
{
    if (record_take_run(&source->rest, BYTES_OF(SPACE), true).size > 0)
        return true;
    if (!record_take(&source->rest, '{'))
        return refuse_syntax(source);
    do {
        if (!take_member(source))
            return false;
    } while (take_token(&source->rest, ','));
    return take_token(&source->rest, '}') || refuse_syntax(source);
}

const struct record_format jsonl_format = {.write = write_object, .read = read_object};
