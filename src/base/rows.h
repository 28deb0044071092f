/* Rows of typed tables: the form in which the broker's state is stored.
 *
 * base/tables.h lists the tables. The store and the worker know only what this header describes, and
 * make the encoding, the checks and the SQL from it. Rows are ordered by their key: numbers by value,
 * text and blobs as memcmp does.
 */
#pragma once

#include "base/reader.h"
#include "base/tables.h"
#include "base/writer.h"

#define ROW_COLUMNS_MAX 16
#define ROW_KEYS_MAX    4
#define ROW_SIZE_MAX    (144 * KIB) /* encoded; also of a range, a scan and a telemetry record */
#define ROW_PART_SIZE   (60 * KIB)  /* of a payload in one row, which leaves room for the longest topic */

enum column_type {
    COLUMN_NUMBER, /* 64 bits, signed */
    COLUMN_TEXT,
    COLUMN_BLOB,
    COLUMN_MESSAGE, /* a number that holds the message with that id, or 0. A table has one at most. */
};

struct column {
    const char *name; /* NULL after the last */
    enum column_type type;
};

struct row_table {
    const char *name;
    unsigned key_count; /* the first columns are the key */

    /* Its first column is a message's id, and its rows are deleted with the last row that holds that message.
     * So put a message in the same group as a row that holds it, and a new holder before deleting the old. */
    bool of_message;

    struct column columns[ROW_COLUMNS_MAX + 1];
};

extern const struct row_table row_tables[TABLE_COUNT];

/* The column's type says which member counts. Bytes are borrowed. */
struct value {
    int64_t number;
    struct bytes bytes;
};

struct row {
    enum table_id table;
    struct value values[ROW_COLUMNS_MAX];
};

/* The first `count` columns of a key. */
struct key_prefix {
    unsigned count;
    struct value values[ROW_KEYS_MAX];
};

/* From the first row that starts with `first` to the last that starts with `last`. An empty prefix is no
 * bound, and the same prefix twice names one row, or all that start with it. */
struct row_range {
    enum table_id table;
    struct key_prefix first;
    struct key_prefix last;
    bool after_first; /* leaves out the rows that start with `first`, as when a scan goes on */
};

static inline bool column_is_number(const struct column *column)
{
    return column->type == COLUMN_NUMBER || column->type == COLUMN_MESSAGE;
}

unsigned row_column_count(const struct row_table *table);

/* The index of its COLUMN_MESSAGE, or -1. */
int row_message_column(const struct row_table *table);

size_t row_size(const struct row *row);
void row_write(struct writer *out, const struct row *row);
size_t row_range_size(const struct row_range *range);
void row_range_write(struct writer *out, const struct row_range *range);

/* These check the form and not the meaning: a number may be any, and text need not be UTF-8. */
MUST_USE bool row_parse(struct bytes encoded, struct row *out);
MUST_USE bool row_range_parse(struct bytes encoded, struct row_range *out);
