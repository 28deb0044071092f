#include "worker/rows.h"

#include "base/store_notes.h"
#include "worker/statements.h"

#define PURGE_AT_ONCE_ROWS 64

/* Holds a range while what it came from changes. */
static uint8_t range_copy[ROW_SIZE_MAX];

static int malformed(const char *what)
{
    return fail(SQLITE_CORRUPT, "%s is malformed", what);
}

static struct bytes keep(struct bytes encoded)
{
    if (encoded.size > sizeof range_copy)
        return NO_BYTES;
    bytes_copy(range_copy, encoded);
    return BYTES(range_copy, encoded.size);
}

static struct bytes column_bytes(sqlite3_stmt *statement, int column)
{
    const void *data = sqlite3_column_blob(statement, column);

    return BYTES(data, (size_t)sqlite3_column_bytes(statement, column));
}

static bool is_in_pass(enum table_id table, enum apply_pass pass)
{
    return pass == PASS_ALL || row_tables[table].of_message == (pass == PASS_MESSAGES);
}

static int is_held(int64_t message, int64_t *held)
{
    sqlite3_stmt *statement;
    int result = statement_for(STATEMENT_IS_HELD, &statement);

    if (result != SQLITE_OK)
        return result;
    sqlite3_bind_int64(statement, 1, message);
    return statement_finish(statement, held);
}

static int put(struct bytes encoded, enum apply_pass pass)
{
    sqlite3_stmt *statement;
    int result = SQLITE_OK;
    int64_t wanted = true;
    struct row row;

    if (!row_parse(encoded, &row))
        return malformed("a row");
    if (!is_in_pass(row.table, pass))
        return SQLITE_OK;

    /* Its holders may have come and gone in the pass before. */
    if (pass == PASS_MESSAGES)
        result = is_held(row.values[0].number, &wanted);
    if (result != SQLITE_OK || !wanted)
        return result;

    result = statement_for_row(&row, &statement);
    return result == SQLITE_OK ? statement_finish(statement, NULL) : result;
}

static bool names_one_row(const struct row_range *range)
{
    unsigned count = row_tables[range->table].key_count;

    if (range->first.count != count || range->last.count != count || range->after_first)
        return false;
    for (unsigned i = 0; i < count; i++) {
        const struct value *first = &range->first.values[i];
        const struct value *last = &range->last.values[i];

        if (first->number != last->number || !bytes_equal(first->bytes, last->bytes))
            return false;
    }
    return true;
}

/* Deletes until the range is empty or `budget` rows have gone, and takes their number off it. */
static int delete_range(const struct row_range *range, int64_t *budget, bool *emptied)
{
    int limit = (int)sql_delete_limit(&row_tables[range->table]);
    sqlite3_stmt *statement;
    int result =
        statement_for_range(names_one_row(range) ? STATEMENT_DELETE_ONE : STATEMENT_DELETE_SOME, range, &statement);

    *emptied = false;
    while (result == SQLITE_OK && !*emptied && *budget > 0) {
        result = statement_finish(statement, NULL);
        *emptied = sqlite3_changes(database) < limit;
        *budget -= MAX(sqlite3_changes(database), 1);
    }
    return result;
}

/* A purge of a few rows is never recorded. */
static int delete_or_purge(struct bytes encoded, bool purge, enum apply_pass pass)
{
    int64_t budget = purge ? PURGE_AT_ONCE_ROWS : INT64_MAX;
    sqlite3_stmt *statement;
    struct row_range range;
    bool emptied;
    int result;

    if (!row_range_parse(encoded, &range))
        return malformed("a range");
    if (!is_in_pass(range.table, pass))
        return SQLITE_OK;
    result = delete_range(&range, &budget, &emptied);
    if (result != SQLITE_OK || emptied)
        return result;

    result = statement_for(STATEMENT_ADD_PURGE, &statement);
    if (result != SQLITE_OK)
        return result;
    sqlite3_bind_blob(statement, 1, encoded.data, (int)encoded.size, SQLITE_STATIC);
    return statement_finish(statement, NULL);
}

int rows_apply(struct bytes changes, enum apply_pass pass)
{
    struct reader in = reader_of(changes);
    int result = SQLITE_OK;

    while (result == SQLITE_OK && in.left > 0) {
        struct item item = read_item(&in);

        if (item.type == NOTE_PUT)
            result = put(item.body, pass);
        else
            result = delete_or_purge(item.body, item.type == NOTE_PURGE, pass);
    }
    return result;
}

static int first_purge(struct row_range *range, bool *found)
{
    sqlite3_stmt *statement;
    int result = statement_for(STATEMENT_FIRST_PURGE, &statement);

    if (result != SQLITE_OK)
        return result;
    result = sqlite3_step(statement);
    *found = result == SQLITE_ROW;
    result = checked(database, result);
    if (*found && !row_range_parse(keep(column_bytes(statement, 0)), range))
        result = malformed("a purge");
    sqlite3_reset(statement);
    return result;
}

int rows_sweep(uint32_t count)
{
    int64_t budget = count;
    int result = SQLITE_OK;

    while (result == SQLITE_OK && budget > 0) {
        struct row_range range;
        bool found = false;
        bool emptied;

        result = first_purge(&range, &found);
        if (result != SQLITE_OK || !found)
            break;
        result = delete_range(&range, &budget, &emptied);
        if (result == SQLITE_OK && emptied)
            result = statement_run(STATEMENT_END_PURGE, NULL);
    }
    return result;
}

/* The row is borrowed from the statement. */
static int take_row(sqlite3_stmt *statement, enum table_id id, struct row *row)
{
    const struct row_table *table = &row_tables[id];

    row->table = id;
    for (int i = 0; table->columns[i].name; i++) {
        if (column_is_number(&table->columns[i]))
            row->values[i] = (struct value){.number = sqlite3_column_int64(statement, i)};
        else
            row->values[i] = (struct value){.bytes = column_bytes(statement, i)};
    }
    if (sqlite3_errcode(database) == SQLITE_NOMEM)
        return checked(database, SQLITE_NOMEM);
    return row_size(row) <= ROW_SIZE_MAX ? SQLITE_OK : fail(SQLITE_CORRUPT, "a row of %s is too long", table->name);
}

static void emit(struct writer *out, const struct row *row)
{
    write_item_header(out, NOTE_ROW, row_size(row));
    row_write(out, row);
}

static int emit_message(struct writer *out, int64_t id)
{
    struct key_prefix key = {.count = 1, .values = {{.number = id}}};
    struct row_range range = {.table = TABLE_MESSAGES, .first = key, .last = key};
    sqlite3_stmt *statement;
    struct row row;
    int result = statement_for_range(STATEMENT_SELECT, &range, &statement);

    if (result != SQLITE_OK)
        return result;
    result = sqlite3_step(statement);
    if (result == SQLITE_ROW) {
        result = take_row(statement, TABLE_MESSAGES, &row);
        emit(out, &row);
    }
    result = checked(database, result);
    sqlite3_reset(statement);
    return result;
}

/* A row and its message go together or not at all. */
static int emit_current(sqlite3_stmt *statement, const struct store_scan *scan, struct writer *out)
{
    int message = scan->with_messages ? row_message_column(&row_tables[scan->range.table]) : -1;
    size_t before = out->size;
    struct row row;
    int result = take_row(statement, scan->range.table, &row);

    if (result == SQLITE_OK && message >= 0)
        result = emit_message(out, row.values[message].number);
    emit(out, &row);
    if (out->failed)
        out->size = before;
    return result;
}

int rows_scan(struct bytes request, struct writer *out, bool *more)
{
    struct store_scan scan;
    sqlite3_stmt *statement;
    int result;

    if (!store_scan_parse(keep(request), &scan))
        return malformed("a scan");
    result = statement_for_range(STATEMENT_SELECT, &scan.range, &statement);
    if (result != SQLITE_OK)
        return result;

    do {
        result = sqlite3_step(statement);
        *more = result == SQLITE_ROW;
        if (!*more || (out->size > 0 && out->size >= scan.max_bytes))
            break;
        result = emit_current(statement, &scan, out);
    } while (result == SQLITE_OK && !out->failed);

    result = checked(database, result);
    sqlite3_reset(statement);
    return result;
}
