#include "tool/admin/view.h"

#include <ctype.h>
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <wchar.h>

#include "base/date.h"
#include "base/utf8.h"
#include "tool/disk.h"

#define COLUMNS_MAX 24
#define COLUMN_GAP  2
#define WIDTH_MAX   72 /* a longer cell pushes its own row aside, and not the whole column */
#define ESCAPE_SIZE 4
#define ROWS_FIRST  64

#define SECONDS_PER_HOUR   3600
#define SECONDS_PER_MINUTE 60

struct table_view {
    size_t column_count;
    struct view_column {
        const char *key;
        int width;
        bool has_numbers; /* and so is aligned to the right */
    } columns[COLUMNS_MAX];
    const char **cells; /* by rows, of which the first is the heading */
};

/* Takes a run of printable characters off the front. If there is none, the text is empty or starts with another. */
static struct bytes take_printable(struct bytes *text)
{
    struct reader in = reader_of(*text);
    struct bytes run = bytes_first(*text, 0);

    while (in.left > 0 && utf8_is_printable(utf8_read(&in)))
        run.size = text->size - in.left;
    *text = bytes_after(*text, run.size);
    return run;
}

const char *view_escape(struct tool *tool, struct bytes text)
{
    size_t capacity = ESCAPE_SIZE * text.size + 1;
    struct writer out = writer_of(tool_alloc(tool, capacity, 1), capacity);

    log_escape(&out, text);
    return writer_string(&out);
}

void view_print_escaped(struct bytes text)
{
    for (; text.size > 0; text = bytes_after(text, 1)) {
        struct bytes run = take_printable(&text);

        printf("%.*s", BYTES_ARG(run));
        if (text.size > 0)
            printf("\\x%02x", text.data[0]);
    }
}

/* Outside a string, only white space can be unprintable. A newline is kept for the caller's own. */
void view_print_json(struct bytes text)
{
    while (text.size > 0) {
        struct bytes run = take_printable(&text);
        struct reader in = reader_of(text);
        uint32_t code_point = text.size > 0 ? utf8_read(&in) : 0;

        printf("%.*s", BYTES_ARG(run));
        if (text.size == 0)
            return;
        if (code_point < ' ')
            putchar(code_point == '\n' ? '\n' : ' ');
        else
            printf("\\u%04x", code_point <= UINT16_MAX ? code_point : 0xfffd);
        text = bytes_after(text, MAX(text.size - in.left, (size_t)1));
    }
}

static const char *describe(struct tool *tool, const char *name, struct json value);

/* `name` gives the items' unit. Of many counters, those at zero are left out. */
static const char *join_items(struct tool *tool, const char *name, struct json container)
{
    bool leaves_out_zeros = strstr(name, "_total") != NULL;
    struct json_items items = json_items_of(container);
    const char *text = NULL;
    struct json value;
    struct json key;

    while (json_next(&items, &key, &value)) {
        const char *item = describe(tool, name, value);

        if (leaves_out_zeros && strcmp(item, "0") == 0)
            continue;
        if (key.type == JSON_STRING)
            item = tool_format(tool, "%s=%s", view_text(tool, key), item);
        text = text ? tool_format(tool, "%s, %s", text, item) : item;
    }
    return text ?: leaves_out_zeros ? "0" : "-";
}

/* The reader bounds the depth. */
const char *view_text(struct tool *tool, struct json value)
{
    struct writer text;
    bool is_true = false;

    switch (value.type) {
    case JSON_BOOL:
        return json_read_bool(value, &is_true) && is_true ? "yes" : "no";
    case JSON_NUMBER:
        return tool_format(tool, "%.*s", BYTES_ARG(value.text));
    case JSON_STRING:
        text = writer_of(tool_alloc(tool, value.text.size, 1), value.text.size);
        return json_read_string(value, &text) && text.size > 0 ? view_escape(tool, writer_bytes(&text)) : "-";
    case JSON_ARRAY:
    case JSON_OBJECT:
        return join_items(tool, "", value);
    default:
        return "-";
    }
}

const char *view_duration(struct tool *tool, int64_t seconds)
{
    const char *sign = seconds < 0 ? "-" : "";
    uint64_t left = seconds < 0 ? -(uint64_t)seconds : (uint64_t)seconds;

    if (left >= SECONDS_PER_DAY)
        return tool_format(tool, "%s%" PRIu64 "d %" PRIu64 "h", sign, left / SECONDS_PER_DAY,
                           left % SECONDS_PER_DAY / SECONDS_PER_HOUR);
    if (left >= SECONDS_PER_HOUR)
        return tool_format(tool, "%s%" PRIu64 "h %" PRIu64 "m", sign, left / SECONDS_PER_HOUR,
                           left % SECONDS_PER_HOUR / SECONDS_PER_MINUTE);
    if (left >= SECONDS_PER_MINUTE)
        return tool_format(tool, "%s%" PRIu64 "m %" PRIu64 "s", sign, left / SECONDS_PER_MINUTE,
                           left % SECONDS_PER_MINUTE);
    return tool_format(tool, "%s%" PRIu64 "s", sign, left);
}

void view_add_rows(struct tool *tool, struct view_rows *rows, struct json array)
{
    struct json_items items = json_items_of(array);

    for (struct json row; json_next(&items, NULL, &row);) {
        if (rows->count == rows->capacity) {
            struct bytes so_far = BYTES(rows->items, rows->count * sizeof row);

            rows->capacity = MAX(2 * rows->capacity, (size_t)ROWS_FIRST);
            rows->items = tool_alloc(tool, rows->capacity, sizeof row);
            bytes_copy(rows->items, so_far);
        }
        rows->items[rows->count++] = (struct json){row.type, tool_require(arena_copy(&tool->arena, row.text))};
    }
}

/* In a terminal's cells. */
static int width_of(const char *text)
{
    int width = 0;

    for (struct reader in = reader_of(bytes_from_string(text)); in.left > 0;) {
        int cells = wcwidth((wchar_t)utf8_read(&in));

        width += cells >= 0 ? cells : 1;
    }
    return width;
}

static void find_columns(struct tool *tool, struct table_view *table, struct json row, bool may_add)
{
    struct json_items members = json_items_of(row);
    struct json value;
    struct json key;

    while (json_next(&members, &key, &value)) {
        size_t index = 0;

        while (index < table->column_count && !json_is(key, table->columns[index].key))
            index++;
        if (index == table->column_count && (!may_add || index == COLUMNS_MAX || key.type != JSON_STRING))
            continue;
        if (index == table->column_count)
            table->columns[table->column_count++].key = view_text(tool, key);
        table->columns[index].has_numbers |= value.type == JSON_NUMBER;
    }
}

static const char *heading_of(struct tool *tool, const char *key)
{
    char *heading = (char *)tool_format(tool, "%s", key);

    for (char *next = heading; *next; next++)
        *next = (char)toupper((uint8_t)*next);
    return heading;
}

static void print_row(const struct table_view *table, const char *const *cells, const char *indent)
{
    printf("%s", indent);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct view_column *column = &table->columns[i];
        int padding = MAX(column->width - width_of(cells[i]), 0);
        bool is_last = i + 1 == table->column_count;

        printf("%*s%s%*s", column->has_numbers ? padding : 0, "", cells[i],
               is_last ? 0 : COLUMN_GAP + (column->has_numbers ? 0 : padding), "");
    }
    putchar('\n');
}

void view_print_table(struct tool *tool, const struct view_rows *rows, const char *indent)
{
    struct table_view table = {0};

    setlocale(LC_CTYPE, "C.UTF-8");
    for (const char *const *key = rows->columns; key && *key; key++)
        table.columns[table.column_count++].key = *key;
    for (size_t row = 0; row < rows->count; row++)
        find_columns(tool, &table, rows->items[row], !rows->columns);
    if (table.column_count == 0)
        return;
    table.cells = tool_alloc(tool, (rows->count + 1) * table.column_count, sizeof *table.cells);
    for (size_t row = 0; row <= rows->count; row++) {
        for (size_t i = 0; i < table.column_count; i++) {
            struct view_column *column = &table.columns[i];
            const char *cell = row == 0 ? heading_of(tool, column->key)
                                        : view_text(tool, json_member(rows->items[row - 1], column->key));

            table.cells[row * table.column_count + i] = cell;
            if (width_of(cell) <= WIDTH_MAX)
                column->width = MAX(column->width, width_of(cell));
        }
    }
    for (size_t row = 0; row <= rows->count; row++)
        print_row(&table, table.cells + row * table.column_count, indent);
}

static bool is_list_of_objects(struct json value)
{
    struct json_items items = json_items_of(value);
    struct json first;

    return value.type == JSON_ARRAY && json_next(&items, NULL, &first) && first.type == JSON_OBJECT;
}

/* A number as people say it, where its name gives the unit and that helps. NULL otherwise. */
static const char *gloss_of(struct tool *tool, const char *name, struct json value)
{
    int64_t number;
    char date[sizeof "2027-01-31T08:00:00Z"];
    struct writer out = writer_of(date, sizeof date);

    if (!json_read_signed(value, &number))
        return NULL;
    if (strstr(name, "bytes"))
        return number >= (int64_t)KIB ? disk_size_text(tool, (uint64_t)number) : NULL;
    if (strcmp(name, "time_seconds") != 0 && strcmp(name, "clock_floor_seconds") != 0)
        return strstr(name, "seconds") && (number >= SECONDS_PER_MINUTE || number <= -SECONDS_PER_MINUTE)
                   ? view_duration(tool, number)
                   : NULL;
    write_date(&out, number);
    return tool_format(tool, "%s", writer_string(&out));
}

static const char *describe(struct tool *tool, const char *name, struct json value)
{
    const char *gloss = gloss_of(tool, name, value);

    if (value.type == JSON_OBJECT)
        return join_items(tool, name, value);
    return gloss ? tool_format(tool, "%s (%s)", view_text(tool, value), gloss) : view_text(tool, value);
}

void view_print_record(struct tool *tool, struct json object)
{
    struct json_items members = json_items_of(object);
    struct json value;
    struct json key;
    int width = 0;

    while (json_next(&members, &key, &value))
        width = MAX(width, width_of(view_text(tool, key)));
    for (members = json_items_of(object); json_next(&members, &key, &value);) {
        const char *name = view_text(tool, key);

        if (!is_list_of_objects(value))
            printf("%-*s%s\n", width + COLUMN_GAP, name, describe(tool, name, value));
    }
    for (members = json_items_of(object); json_next(&members, &key, &value);) {
        struct view_rows rows = {0};

        if (!is_list_of_objects(value))
            continue;
        printf("%s\n", view_text(tool, key));
        view_add_rows(tool, &rows, value);
        view_print_table(tool, &rows, "  ");
    }
}

void view_print_list(struct tool *tool, const char *name, const struct view_rows *rows, bool as_records)
{
    if (tool_has_flag(tool, FLAG_JSON)) {
        printf("{\"%s\":[", name);
        for (size_t i = 0; i < rows->count; i++) {
            printf("%s", i > 0 ? "," : "");
            view_print_json(rows->items[i].text);
        }
        printf("]}\n");
    } else if (rows->count == 0) {
        tool_complain("There are none.");
    } else if (!as_records) {
        view_print_table(tool, rows, "");
    } else {
        for (size_t i = 0; i < rows->count; i++) {
            printf("%s", i > 0 ? "\n" : "");
            view_print_record(tool, rows->items[i]);
        }
    }
}

void view_print_result(struct tool *tool, struct json result)
{
    struct json message = json_member(result, "message");

    if (tool_has_flag(tool, FLAG_JSON)) {
        view_print_json(result.text);
        putchar('\n');
    } else if (message.type == JSON_STRING) {
        printf("%s\n", view_text(tool, message));
    } else {
        view_print_record(tool, result);
    }
}
