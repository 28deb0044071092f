#include "worker/sql.h"

#define DELETE_LIMIT_SHORT_KEYS 256
#define DELETE_LIMIT_LONG_KEYS  1

static const char *const type_names[] = {
    [COLUMN_NUMBER] = "INTEGER", [COLUMN_TEXT] = "TEXT", [COLUMN_BLOB] = "BLOB", [COLUMN_MESSAGE] = "INTEGER"};

static const char *comma(unsigned index)
{
    return index > 0 ? ", " : "";
}

static void write_columns(struct writer *out, const struct row_table *table, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        write_format(out, "%s\"%s\"", comma(i), table->columns[i].name);
}

static void write_parameters(struct writer *out, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        write_format(out, "%s?", comma(i));
}

static void write_comparison(struct writer *out, const struct row_table *table, unsigned count, const char *sign)
{
    if (count == 0) {
        write_format(out, "1");
        return;
    }
    write_format(out, "(");
    write_columns(out, table, count);
    write_format(out, ") %s (", sign);
    write_parameters(out, count);
    write_format(out, ")");
}

static void write_select(struct writer *out, const struct row_table *table, unsigned count, struct shape shape)
{
    write_format(out, "SELECT ");
    write_columns(out, table, count);
    write_format(out, " FROM \"%s\" WHERE ", table->name);
    write_comparison(out, table, shape.first_count, shape.after_first ? ">" : ">=");
    write_format(out, " AND ");
    write_comparison(out, table, shape.last_count, "<=");
    write_format(out, " ORDER BY ");
    write_columns(out, table, table->key_count);
}

/* `prefix` and `name` together are an expression for a message's id. */
static void write_is_held(struct writer *out, const char *prefix, const char *name)
{
    write_format(out, "(0");
    for (const struct row_table *table = row_tables; table < row_tables + TABLE_COUNT; table++) {
        int column = row_message_column(table);

        if (column >= 0)
            write_format(out, "\n  OR EXISTS (SELECT 1 FROM \"%s\" WHERE \"%s\" = %s%s)", table->name,
                         table->columns[column].name, prefix, name);
    }
    write_format(out, ")");
}

void sql_create_table(struct writer *out, const struct row_table *table)
{
    int message = row_message_column(table);

    /* Without a rowid, SQLite reads the whole of a long row to compare its key. One number is the rowid itself. */
    bool has_rowid = table->of_message || (table->key_count == 1 && column_is_number(&table->columns[0]));

    write_format(out, "CREATE TABLE \"%s\" (", table->name);
    for (const struct column *column = table->columns; column->name; column++)
        write_format(out, "\"%s\" %s, ", column->name, type_names[column->type]);
    write_format(out, "PRIMARY KEY (");
    write_columns(out, table, table->key_count);
    write_format(out, "))%s;", has_rowid ? "" : " WITHOUT ROWID");

    if (message > 0)
        write_format(out, "CREATE INDEX \"%s_by_message\" ON \"%s\" (\"%s\");", table->name, table->name,
                     table->columns[message].name);
}

static void write_release(struct writer *out, const char *column)
{
    write_format(out, "NOT ");
    write_is_held(out, "old.", column);
    write_format(out, "\nBEGIN\n");
    for (const struct row_table *table = row_tables; table < row_tables + TABLE_COUNT; table++) {
        if (table->of_message)
            write_format(out, "  DELETE FROM \"%s\" WHERE \"%s\" = old.%s;\n", table->name, table->columns[0].name,
                         column);
    }
    write_format(out, "END;");
}

void sql_create_triggers(struct writer *out, const struct row_table *table)
{
    int message = row_message_column(table);
    const char *column;

    if (message < 0)
        return;
    column = table->columns[message].name;
    write_format(out, "CREATE TRIGGER \"%s_deleted\" AFTER DELETE ON \"%s\" WHEN ", table->name, table->name);
    write_release(out, column);
    write_format(out, "CREATE TRIGGER \"%s_updated\" AFTER UPDATE ON \"%s\" WHEN old.%s <> new.%s AND ", table->name,
                 table->name, column, column);
    write_release(out, column);
}

void sql_import(struct writer *out, const struct row_table *table)
{
    write_format(out, "INSERT INTO main.\"%s\" SELECT ", table->name);
    for (unsigned i = 0; table->columns[i].name; i++)
        write_format(out, "%sCAST(\"%s\" AS %s)", comma(i), table->columns[i].name, type_names[table->columns[i].type]);
    write_format(out, " FROM source.\"%s\";", table->name);
}

/* OR FAIL spares the statement a journal: any error rolls the whole transaction back. */
void sql_put(struct writer *out, const struct row_table *table)
{
    unsigned count = row_column_count(table);

    write_format(out, "INSERT OR FAIL INTO \"%s\" VALUES (", table->name);
    write_parameters(out, count);
    write_format(out, ") ON CONFLICT DO %s", count > table->key_count ? "UPDATE SET " : "NOTHING");
    for (unsigned i = table->key_count; i < count; i++)
        write_format(out, "%s\"%s\" = excluded.\"%s\"", comma(i - table->key_count), table->columns[i].name,
                     table->columns[i].name);
}

void sql_select(struct writer *out, const struct row_table *table, struct shape shape)
{
    write_select(out, table, row_column_count(table), shape);
}

void sql_delete_one(struct writer *out, const struct row_table *table)
{
    write_format(out, "DELETE FROM \"%s\" WHERE ", table->name);
    write_comparison(out, table, table->key_count, "=");
}

unsigned sql_delete_limit(const struct row_table *table)
{
    for (unsigned i = 0; i < table->key_count; i++) {
        if (!column_is_number(&table->columns[i]))
            return DELETE_LIMIT_LONG_KEYS;
    }
    return DELETE_LIMIT_SHORT_KEYS;
}

void sql_delete_some(struct writer *out, const struct row_table *table, struct shape shape)
{
    write_format(out, "DELETE FROM \"%s\" WHERE (", table->name);
    write_columns(out, table, table->key_count);
    write_format(out, ") IN (");
    write_select(out, table, table->key_count, shape);
    write_format(out, " LIMIT %u)", sql_delete_limit(table));
}

void sql_is_held(struct writer *out)
{
    write_format(out, "SELECT ");
    write_is_held(out, "?", "1");
}
