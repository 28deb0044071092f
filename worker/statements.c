#include "worker/statements.h"

#define FAILURE_SIZE_MAX 200

/* A table keeps so many statements for ranges of each kind. The broker uses fewer shapes than this. */
#define SHAPES_KEPT 4

struct kept {
    sqlite3_stmt *statement;
    struct shape shape;
};

static const char *const texts[STATEMENT_KINDS] = {
    [STATEMENT_BEGIN] = "BEGIN",
    [STATEMENT_COMMIT] = "COMMIT",
    [STATEMENT_COUNT_COMMIT] = "UPDATE keelmq_store SET commits = commits + 1",
    [STATEMENT_COMMITS] = "SELECT commits FROM keelmq_store",
    [STATEMENT_PAGES] = "PRAGMA page_count",
    [STATEMENT_FREE_PAGES] = "PRAGMA freelist_count",
    [STATEMENT_IS_PURGING] = "SELECT EXISTS (SELECT 1 FROM keelmq_purges)",
    [STATEMENT_ADD_PURGE] = "INSERT INTO keelmq_purges (keys) VALUES (?)",
    [STATEMENT_FIRST_PURGE] = "SELECT keys FROM keelmq_purges ORDER BY id",
    [STATEMENT_END_PURGE] = "DELETE FROM keelmq_purges WHERE id = (SELECT id FROM keelmq_purges ORDER BY id)",
};

sqlite3 *database;

static sqlite3_stmt *plain[STATEMENT_KINDS];
static struct kept by_table[TABLE_COUNT][STATEMENT_IS_HELD][SHAPES_KEPT]; /* the latest used comes first */

static char failure_text[FAILURE_SIZE_MAX];
static size_t failure_size;

int fail(int result, const char *format, ...)
{
    struct writer out = writer_of(failure_text, sizeof failure_text);
    va_list arguments;

    if (failure_size > 0)
        return result;
    va_start(arguments, format);
    write_format_list(&out, format, arguments);
    va_end(arguments);
    failure_size = out.size;
    return result;
}

int checked(sqlite3 *connection, int result)
{
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
        return SQLITE_OK;
    return fail(result, "%s",
                sqlite3_extended_errcode(connection) == result ? sqlite3_errmsg(connection) : sqlite3_errstr(result));
}

struct bytes take_failure(void)
{
    struct bytes text = BYTES(failure_text, failure_size);

    failure_size = 0;
    return text;
}

static int prepare(enum statement_kind kind, const struct row_table *table, struct shape shape, sqlite3_stmt **out)
{
    char text[SQL_SIZE_MAX];
    struct writer sql = writer_of(text, sizeof text);

    if (kind == STATEMENT_PUT)
        sql_put(&sql, table);
    else if (kind == STATEMENT_SELECT)
        sql_select(&sql, table, shape);
    else if (kind == STATEMENT_DELETE_ONE)
        sql_delete_one(&sql, table);
    else if (kind == STATEMENT_DELETE_SOME)
        sql_delete_some(&sql, table, shape);
    else if (kind == STATEMENT_IS_HELD)
        sql_is_held(&sql);
    else
        write_format(&sql, "%s", texts[kind]);

    ASSERT(!sql.failed);
    return checked(database, sqlite3_prepare_v3(database, text, (int)sql.size, SQLITE_PREPARE_PERSISTENT, out, NULL));
}

int statement_for(enum statement_kind kind, sqlite3_stmt **out)
{
    int result = plain[kind] ? SQLITE_OK : prepare(kind, NULL, (struct shape){0}, &plain[kind]);

    *out = plain[kind];
    return result;
}

static bool has_shape(const struct kept *kept, struct shape shape)
{
    return kept->statement && kept->shape.first_count == shape.first_count &&
           kept->shape.last_count == shape.last_count && kept->shape.after_first == shape.after_first;
}

static int find(enum statement_kind kind, enum table_id table, struct shape shape, sqlite3_stmt **out)
{
    struct kept *kept = by_table[table][kind];
    int result = SQLITE_OK;
    size_t index = 0;
    struct kept found;

    while (index < SHAPES_KEPT - 1 && !has_shape(&kept[index], shape))
        index++;
    found = kept[index];
    if (!has_shape(&found, shape)) {
        sqlite3_finalize(found.statement);
        found.shape = shape;
        result = prepare(kind, &row_tables[table], shape, &found.statement);
    }
    for (; index > 0; index--)
        kept[index] = kept[index - 1];
    kept[0] = found;
    *out = found.statement;
    return result;
}

/* Binding what is borrowed allocates nothing, and so cannot fail. */
static void bind(sqlite3_stmt *statement, unsigned before, enum table_id table, const struct value *values,
                 unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        enum column_type type = row_tables[table].columns[i].type;
        const char *data = values[i].bytes.size > 0 ? (const char *)values[i].bytes.data : "";
        int parameter = (int)(before + i + 1);

        if (type == COLUMN_TEXT)
            sqlite3_bind_text(statement, parameter, data, (int)values[i].bytes.size, SQLITE_STATIC);
        else if (type == COLUMN_BLOB)
            sqlite3_bind_blob(statement, parameter, data, (int)values[i].bytes.size, SQLITE_STATIC);
        else
            sqlite3_bind_int64(statement, parameter, values[i].number);
    }
}

int statement_for_row(const struct row *row, sqlite3_stmt **out)
{
    int result = find(STATEMENT_PUT, row->table, (struct shape){0}, out);

    if (result == SQLITE_OK)
        bind(*out, 0, row->table, row->values, row_column_count(&row_tables[row->table]));
    return result;
}

int statement_for_range(enum statement_kind kind, const struct row_range *range, sqlite3_stmt **out)
{
    struct shape shape = {(uint8_t)range->first.count, (uint8_t)range->last.count, range->after_first};
    int result = find(kind, range->table, shape, out);

    if (result != SQLITE_OK)
        return result;
    bind(*out, 0, range->table, range->first.values, range->first.count);
    if (kind != STATEMENT_DELETE_ONE)
        bind(*out, range->first.count, range->table, range->last.values, range->last.count);
    return SQLITE_OK;
}

int statement_finish(sqlite3_stmt *statement, int64_t *number)
{
    int result = sqlite3_step(statement);

    if (number)
        *number = result == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : 0;
    result = checked(sqlite3_db_handle(statement), result);
    sqlite3_reset(statement);
    return result;
}

int statement_run(enum statement_kind kind, int64_t *number)
{
    sqlite3_stmt *statement;
    int result = statement_for(kind, &statement);

    return result == SQLITE_OK ? statement_finish(statement, number) : result;
}
