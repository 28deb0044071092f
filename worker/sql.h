/* The text of SQL statements, made from the table of tables.
 *
 * Parameters are a row's columns in order, or a range's first prefix and then its last.
 */
#pragma once

#include "base/rows.h"

#define SQL_SIZE_MAX (4 * KIB)

/* Which bounds a range has. Ranges of one shape share their statements. */
struct shape {
    uint8_t first_count;
    uint8_t last_count;
    bool after_first;
};

/* The table, and the index of the messages that it holds. */
void sql_create_table(struct writer *out, const struct row_table *table);

/* What deletes a message with its last holder. Every table must exist. */
void sql_create_triggers(struct writer *out, const struct row_table *table);

/* From the same table of the attached database `source`. */
void sql_import(struct writer *out, const struct row_table *table);

void sql_put(struct writer *out, const struct row_table *table);
void sql_select(struct writer *out, const struct row_table *table, struct shape shape);
void sql_delete_one(struct writer *out, const struct row_table *table);

/* Deletes at most sql_delete_limit rows, since SQLite first gathers their keys in memory. */
void sql_delete_some(struct writer *out, const struct row_table *table, struct shape shape);
unsigned sql_delete_limit(const struct row_table *table);

/* Whether any row holds the message that is the one parameter. */
void sql_is_held(struct writer *out);
