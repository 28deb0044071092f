/* Telemetry as CSV (RFC 4180) that a spreadsheet can open without running what a client wrote.
 *
 * A cell that would be taken for a formula gets an apostrophe in front. So does such text after a semicolon,
 * tab or line end, since a spreadsheet that splits at those starts a cell there. Text that would be a formula
 * but for apostrophes of its own gets one more, so reading can always take exactly one away.
 */
#include "base/text.h"
#include "tool/disk_records.h"

#define GUARD       '\''
#define SEPARATORS  ",;\t"
#define CELL_ENDS   ";\t\r\n"
#define DIGITS      BYTES_OF("0123456789")
#define HEADER_HELP "The first row names the columns, as `keelmq disk export` writes it."

/* The last four are the full-width forms, which some locales take too. */
static const char *const formula_signs[] = {"=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20"};

static bool needs_guard(struct bytes text)
{
    record_take_run(&text, BYTES_OF(" '\""), true);
    for (size_t i = 0; i < ARRAY_SIZE(formula_signs); i++) {
        if (bytes_start_with(text, bytes_from_string(formula_signs[i])))
            return true;
    }
    return false;
}

/* A reading below zero is harmless, and of use only as a number. */
static bool is_negative_number(struct bytes text)
{
    if (!record_take(&text, '-') || record_take_run(&text, DIGITS, true).size == 0)
        return false;
    if (record_take(&text, '.'))
        record_take_run(&text, DIGITS, true);
    return text.size == 0;
}

static void write_cell(FILE *out, struct bytes text)
{
    bool may_start_cell = !is_negative_number(text);

    fputc('"', out);
    for (size_t i = 0; i < text.size; i++) {
        if (may_start_cell && needs_guard(bytes_after(text, i)))
            putc_unlocked(GUARD, out);
        if (text.data[i] == '"')
            putc_unlocked('"', out);
        putc_unlocked(text.data[i], out);
        may_start_cell = bytes_contain(BYTES_OF(CELL_ENDS), text.data[i]);
    }
    fputc('"', out);
}

static void write_header(FILE *out)
{
    for (enum field_id id = 0; id < FIELD_COUNT; id++)
        fprintf(out, "%s%s", field_names[id], id + 1 < FIELD_COUNT ? "," : "\r\n");
}

static void write_row(FILE *out, const struct fields *fields)
{
    for (enum field_id id = 0; id < FIELD_COUNT; id++) {
        if (id == FIELD_TOPIC || id == FIELD_IDENTITY || id == FIELD_PAYLOAD)
            write_cell(out, fields->values[id]);
        else
            fprintf(out, "%.*s", BYTES_ARG(fields->values[id]));
        fputs(id + 1 < FIELD_COUNT ? "," : "\r\n", out);
    }
}

/* What follows an opening quote, up to the closing one, with its own quotes still doubled. */
static bool take_quoted(struct bytes *rest, struct bytes *cell)
{
    struct bytes start = *rest;

    do {
        record_take_run(rest, BYTES_OF("\""), false);
        *cell = bytes_first(start, start.size - rest->size);
        if (!record_take(rest, '"'))
            return false;
    } while (record_take(rest, '"'));
    return true;
}

static bool take_cell(struct record_source *source, struct writer *room, struct bytes *value)
{
    const uint8_t ends[] = {source->separator, '\r', '\n'};
    bool is_quoted = record_take(&source->rest, '"');
    bool is_closed = true;
    bool may_start_cell = true;
    struct bytes cell;

    if (is_quoted)
        is_closed = take_quoted(&source->rest, &cell) &&
                    record_take_run(&source->rest, BYTES(ends, sizeof ends), false).size == 0;
    else
        cell = record_take_run(&source->rest, BYTES(ends, sizeof ends), false);
    if (!is_closed)
        return record_refuse(source, "Within quotes, a quote is written twice.",
                             "a quoted cell does not end at its closing quote.");

    record_room(source->tool, room, cell.size);
    for (size_t i = 0; i < cell.size; i++) {
        uint8_t byte = cell.data[i];

        if (!may_start_cell || byte != GUARD || !needs_guard(bytes_after(cell, i)))
            write_u8(room, byte);
        may_start_cell = bytes_contain(BYTES_OF(CELL_ENDS), byte);
        i += is_quoted && byte == '"';
    }
    *value = writer_bytes(room);
    return true;
}

static void take_line_ends(struct record_source *source)
{
    record_take_run(&source->rest, BYTES_OF("\r\n"), true);
}

/* A spreadsheet saves with the separator of its locale, and may add empty columns and rows. */
static bool read_header(struct record_source *source)
{
    struct bytes ahead;
    struct bytes name = NO_BYTES;

    record_take_run(&source->rest, BYTES_OF(SEPARATORS "\r\n"), true);
    source->record_offset = source->text.size - source->rest.size;
    ahead = source->rest;
    record_take_run(&ahead, BYTES_OF(SEPARATORS), false);
    source->separator = ahead.size > 0 ? ahead.data[0] : ',';
    do {
        enum field_id id;

        if (!take_cell(source, &source->name, &name))
            return false;
        if (name.size == 0 && source->column_count == FIELD_COUNT)
            continue;
        if (!record_claim_field(source, name, &id))
            return false;
        source->columns[source->column_count++] = id;
    } while (record_take(&source->rest, source->separator));
    take_line_ends(source);

    if (source->column_count < FIELD_COUNT)
        return record_refuse(source, HEADER_HELP, "there is no column `%s`.",
                             field_names[__builtin_ctz(~source->fields.present)]);
    return true;
}

static bool read_row(struct record_source *source)
{
    struct fields *fields = &source->fields;
    bool is_empty = true;
    size_t column = 0;

    do {
        struct bytes value = NO_BYTES;

        if (!take_cell(source, column < FIELD_COUNT ? &fields->rooms[column] : &source->name, &value))
            return false;
        if (column >= FIELD_COUNT && value.size > 0)
            return record_refuse(source, "A cell that holds the separator needs quotes.",
                                 "the row has more cells than the header.");
        if (column < FIELD_COUNT) {
            fields->values[source->columns[column]] = value;
            fields->present |= 1u << source->columns[column];
        }
        is_empty &= text_trim(value).size == 0;
        column++;
    } while (record_take(&source->rest, source->separator));
    take_line_ends(source);
    if (is_empty)
        fields->present = 0;
    return true;
}

const struct record_format csv_format = {write_header, write_row, read_header, read_row};
