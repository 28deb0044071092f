/* Prepared statements on the one open database, each made when it is first needed and then kept.
 *
 * What returns an int here and elsewhere in the worker returns an SQLite result.
 */
#pragma once

#include <sqlite3.h>

#include "worker/sql.h"

enum statement_kind {
    /* For a table, and for some also a shape. */
    STATEMENT_PUT,
    STATEMENT_SELECT,
    STATEMENT_DELETE_ONE,
    STATEMENT_DELETE_SOME,

    STATEMENT_IS_HELD,
    STATEMENT_BEGIN,
    STATEMENT_COMMIT,
    STATEMENT_COUNT_COMMIT,
    STATEMENT_COMMITS,
    STATEMENT_PAGES,
    STATEMENT_FREE_PAGES,
    STATEMENT_IS_PURGING,
    STATEMENT_ADD_PURGE,
    STATEMENT_FIRST_PURGE,
    STATEMENT_END_PURGE,
    STATEMENT_KINDS,
};

/* NULL until it is opened. */
extern sqlite3 *database;

/* Keeps the reason for the first failure of a job, which a rollback would overwrite. Returns `result`. */
PRINTF(2, 3) int fail(int result, const char *format, ...);
int checked(sqlite3 *connection, int result);
struct bytes take_failure(void);

MUST_USE int statement_for(enum statement_kind kind, sqlite3_stmt **out);

/* These also bind the values, which are borrowed until the statement is finished. */
MUST_USE int statement_for_row(const struct row *row, sqlite3_stmt **out);
MUST_USE int statement_for_range(enum statement_kind kind, const struct row_range *range, sqlite3_stmt **out);

/* Takes one step and resets. If there is a row, its first column goes to `number`, which may be NULL. */
MUST_USE int statement_finish(sqlite3_stmt *statement, int64_t *number);

/* For one with no parameters. */
MUST_USE int statement_run(enum statement_kind kind, int64_t *number);
