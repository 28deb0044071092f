/* What a broker answered, for people and for scripts. Nothing that is printed here can steer a terminal. */
#pragma once

#include "base/json_reader.h"
#include "tool/tool.h"

/* With \xNN for each byte of what is not printable. */
const char *view_escape(struct tool *tool, struct bytes text);
void view_print_escaped(struct bytes text);

/* Any value on one line, escaped. */
const char *view_text(struct tool *tool, struct json value);

/* "3d 4h", "12m 5s" */
const char *view_duration(struct tool *tool, int64_t seconds);

/* JSON text, or a part of it that ends between two characters. Its meaning is kept. */
void view_print_json(struct bytes text);

/* Rows of a list, gathered over its pages. Zeroed, it is empty. */
struct view_rows {
    struct json *items;
    size_t count;
    size_t capacity;
    const char *const *columns; /* the members that a table has room for, ending with NULL; or NULL for all */
};

/* Copies each element of the array. */
void view_add_rows(struct tool *tool, struct view_rows *rows, struct json array);

/* A column for each member of the rows. */
void view_print_table(struct tool *tool, const struct view_rows *rows, const char *indent);

/* A line for each member, and then a table for each that is a list of objects. */
void view_print_record(struct tool *tool, struct json object);

/* As {"NAME":[...]} with --json, and else as a table, or as records. */
void view_print_list(struct tool *tool, const char *name, const struct view_rows *rows, bool as_records);

/* As it is with --json, and else its message, or a record if it has none. */
void view_print_result(struct tool *tool, struct json result);
