#include "worker/database.h"

#include "worker/calls.h"
#include "worker/statements.h"
#include "worker/vfs.h"

#define APPLICATION_ID 0x4b45454c /* "KEEL" */

/* What is not page cache. The longest row passes through several buffers, each rounded up to a power of two. */
#define GENERAL_HEAP_MIN (2 * MIB)
#define SMALLEST_BLOCK   64
#define COPY_CACHE_PAGES 16
#define LOOKASIDE_SIZE   512
#define LOOKASIDE_COUNT  64
#define OPEN_FLAGS       (SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_EXRESCODE)

/* The WAL's region is as large as the database's. Less its header and one repeated frame, it holds any transaction. */
#define WAL_OVERHEAD_PAGES 2

static uint32_t block_size;
static unsigned cache_pages;
static uint32_t page_limit;
static struct report committed;

static sqlite3 *copy;
static sqlite3_backup *backup;

int database_start(void *heap, size_t heap_size, uint32_t page_size)
{
    size_t general_size = MAX(GENERAL_HEAP_MIN, heap_size / 4);
    int header_size = 0;
    size_t slot_size;
    size_t slots;

    sqlite3_config(SQLITE_CONFIG_PCACHE_HDRSZ, &header_size);
    slot_size = ALIGN_UP(page_size + (size_t)header_size, sizeof(uint64_t));
    slots = (heap_size - general_size) / slot_size;

    block_size = page_size;
    cache_pages = (unsigned)(slots - slots / 8);
    vfs_set_block_size(page_size);
    sqlite3_config(SQLITE_CONFIG_HEAP, heap, (int)general_size, SMALLEST_BLOCK);
    sqlite3_config(SQLITE_CONFIG_PAGECACHE, (uint8_t *)heap + general_size, (int)slot_size, (int)slots);
    sqlite3_config(SQLITE_CONFIG_LOOKASIDE, LOOKASIDE_SIZE, LOOKASIDE_COUNT);
    return sqlite3_initialize();
}

static int execute_written(sqlite3 *connection, struct writer *sql)
{
    const char *text = writer_string(sql);

    ASSERT(!sql->failed);
    return checked(connection, sqlite3_exec(connection, text, NULL, NULL, NULL));
}

PRINTF(2, 3) static int execute(sqlite3 *connection, const char *format, ...)
{
    char text[SQL_SIZE_MAX];
    struct writer sql = writer_of(text, sizeof text);
    va_list arguments;

    va_start(arguments, format);
    write_format_list(&sql, format, arguments);
    va_end(arguments);
    return execute_written(connection, &sql);
}

static int execute_for_tables(sqlite3 *connection, void (*write_sql)(struct writer *, const struct row_table *))
{
    int result = SQLITE_OK;

    for (size_t i = 0; i < TABLE_COUNT && result == SQLITE_OK; i++) {
        char text[SQL_SIZE_MAX];
        struct writer sql = writer_of(text, sizeof text);

        write_sql(&sql, &row_tables[i]);
        result = execute_written(connection, &sql);
    }
    return result;
}

static int query_number(sqlite3 *connection, const char *sql, int64_t *number)
{
    sqlite3_stmt *statement;
    int result = checked(connection, sqlite3_prepare_v2(connection, sql, -1, &statement, NULL));

    if (result == SQLITE_OK)
        result = statement_finish(statement, number);
    sqlite3_finalize(statement);
    return result;
}

static int check_version(sqlite3 *connection, const char *id_query, const char *version_query)
{
    int64_t id = 0;
    int64_t version = 0;
    int result = query_number(connection, id_query, &id);

    if (result == SQLITE_OK)
        result = query_number(connection, version_query, &version);
    if (result != SQLITE_OK)
        return result;
    if (id != APPLICATION_ID || version < 1)
        return fail(SQLITE_NOTADB, "it is not a database of KeelMQ's");
    if (version > TABLES_VERSION)
        return fail(RESULT_NEWER, "its schema has version %lld, and this release knows version %d; use a newer release",
                    (long long)version, TABLES_VERSION);
    return SQLITE_OK;
}

static int open_connection(const char *name, sqlite3 **connection)
{
    int result = sqlite3_open_v2(name, connection, OPEN_FLAGS, NULL);

    if (result == SQLITE_OK)
        sqlite3_db_config(*connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    return checked(*connection, result);
}

static uint32_t page_limit_of(enum worker_file file)
{
    return (uint32_t)MIN(call_size(file) / block_size - WAL_OVERHEAD_PAGES, (uint64_t)INT32_MAX);
}

/* A copy counts only once it is whole and the store has flushed it, so it needs no journal. Without secure_delete,
 * SQLite would not write a page that it took and freed again, and that page would have no checksum. */
static int open_copy(void)
{
    int reserved = PAGE_RESERVED_SIZE;
    int result = open_connection(VFS_COPY, &copy);

    if (result != SQLITE_OK)
        return result;
    sqlite3_file_control(copy, "main", SQLITE_FCNTL_RESERVE_BYTES, &reserved);
    return execute(
        copy, "PRAGMA page_size = %u; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;",
        block_size);
}

static int close_copy(int result)
{
    int drained = vfs_drain();

    sqlite3_backup_finish(backup);
    sqlite3_close(copy);
    backup = NULL;
    copy = NULL;
    return result != SQLITE_OK ? result : drained;
}

static int import(void)
{
    int result = execute(copy, "ATTACH '" VFS_SOURCE "' AS source; PRAGMA source.cache_size = %d;", COPY_CACHE_PAGES);

    if (result == SQLITE_OK)
        result = check_version(copy, "PRAGMA source.application_id", "PRAGMA source.user_version");
    if (result == SQLITE_OK)
        result = execute_for_tables(copy, sql_import);
    if (result == SQLITE_OK)
        result = execute(copy, "INSERT INTO main.keelmq_purges SELECT id, keys FROM source.keelmq_purges;");
    return result;
}

int database_create(bool from_source)
{
    int64_t pages = 0;
    int result = open_copy();

    if (result == SQLITE_OK)
        result = execute(copy,
                         "PRAGMA cache_size = %u; PRAGMA max_page_count = %u; BEGIN;"
                         "PRAGMA application_id = %d; PRAGMA user_version = %d;"
                         "CREATE TABLE keelmq_store (commits INTEGER); INSERT INTO keelmq_store VALUES (0);"
                         "CREATE TABLE keelmq_purges (id INTEGER PRIMARY KEY, keys BLOB);",
                         cache_pages, page_limit_of(FILE_COPY), APPLICATION_ID, TABLES_VERSION);
    if (result == SQLITE_OK)
        result = execute_for_tables(copy, sql_create_table);
    if (result == SQLITE_OK)
        result = execute_for_tables(copy, sql_create_triggers);
    if (result == SQLITE_OK)
        result = execute(copy, "COMMIT;");
    if (result == SQLITE_OK && from_source)
        result = import();
    if (result == SQLITE_OK)
        result = query_number(copy, "PRAGMA main.page_count", &pages);
    committed = (struct report){.pages = (uint32_t)pages};
    return close_copy(result);
}

static int measure(struct report *report)
{
    static const enum statement_kind queries[] = {STATEMENT_COMMITS, STATEMENT_PAGES, STATEMENT_FREE_PAGES,
                                                  STATEMENT_IS_PURGING};
    int64_t numbers[STATEMENT_KINDS] = {0};
    int result = SQLITE_OK;

    for (size_t i = 0; i < ARRAY_SIZE(queries) && result == SQLITE_OK; i++)
        result = statement_run(queries[i], &numbers[queries[i]]);
    *report = (struct report){
        .commits = (uint64_t)numbers[STATEMENT_COMMITS],
        .pages = (uint32_t)numbers[STATEMENT_PAGES],
        .free_pages = (uint32_t)numbers[STATEMENT_FREE_PAGES],
        .purging = (uint32_t)numbers[STATEMENT_IS_PURGING],
    };
    if (result == SQLITE_OK && (report->free_pages >= report->pages || report->pages > page_limit))
        return fail(SQLITE_CORRUPT, "its header has impossible counts of pages");
    return result;
}

static int note_wal_size(void *context, sqlite3 *connection, const char *name, int frames)
{
    (void)context;
    (void)connection;
    (void)name;
    committed.wal_pages = (uint32_t)frames;
    return SQLITE_OK;
}

int database_open(void)
{
    int result = open_connection(VFS_DATABASE, &database);

    if (result != SQLITE_OK)
        return result;
    sqlite3_wal_hook(database, note_wal_size, NULL);
    page_limit = page_limit_of(FILE_DATABASE);

    vfs_set_recovering(true);
    result = check_version(database, "PRAGMA application_id", "PRAGMA user_version");
    vfs_set_recovering(false);

    if (result == SQLITE_OK)
        result = execute(database, "PRAGMA synchronous = FULL; PRAGMA cache_size = %u; PRAGMA max_page_count = %u;",
                         cache_pages, page_limit);
    return result == SQLITE_OK ? measure(&committed) : result;
}

int database_check(void)
{
    sqlite3_stmt *statement;
    int result = sqlite3_prepare_v2(database, "PRAGMA quick_check(1)", -1, &statement, NULL);

    if (result == SQLITE_OK)
        result = sqlite3_step(statement);
    if (result == SQLITE_ROW) {
        const char *verdict = (const char *)sqlite3_column_text(statement, 0);

        if (verdict && strcmp(verdict, "ok") != 0)
            result = fail(SQLITE_CORRUPT, "%s", verdict);
    }
    result = checked(database, result);
    sqlite3_finalize(statement);
    return result;
}

int database_checkpoint(void)
{
    int result = checked(database, sqlite3_wal_checkpoint_v2(database, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL));

    if (result == SQLITE_OK)
        committed.wal_pages = 0;
    return result;
}

static int begin_backup(void)
{
    int result = open_copy();

    if (result == SQLITE_OK)
        result = execute(copy, "PRAGMA cache_size = %d;", COPY_CACHE_PAGES);
    if (result != SQLITE_OK)
        return result;
    backup = sqlite3_backup_init(copy, "main", database, "main");
    return backup ? SQLITE_OK : checked(copy, sqlite3_extended_errcode(copy));
}

int database_copy(uint32_t pages, bool *more)
{
    int result = backup || pages == 0 ? SQLITE_OK : begin_backup();

    if (result != SQLITE_OK || pages == 0)
        return close_copy(result);
    vfs_set_reading_ahead(true);
    result = sqlite3_backup_step(backup, (int)pages);
    vfs_set_reading_ahead(false);
    *more = result == SQLITE_OK;
    return *more ? SQLITE_OK : close_copy(checked(copy, result));
}

int database_begin(void)
{
    return sqlite3_get_autocommit(database) ? statement_run(STATEMENT_BEGIN, NULL) : SQLITE_OK;
}

static uint32_t used_pages(const struct report *report)
{
    return report->pages - report->free_pages;
}

int database_commit(void)
{
    struct report after;
    int result = statement_run(STATEMENT_COUNT_COMMIT, NULL);

    if (result == SQLITE_OK)
        result = measure(&after);
    if (result != SQLITE_OK)
        return result;

    /* Even a deletion can need a page for a moment, so the last of them are never kept. */
    if (used_pages(&after) > page_limit - page_limit / 16 && used_pages(&after) > used_pages(&committed))
        return fail(SQLITE_FULL, "the database is full");

    result = statement_run(STATEMENT_COMMIT, NULL);
    if (result == SQLITE_OK) {
        after.wal_pages = committed.wal_pages;
        committed = after;
    }
    return result;
}

void database_roll_back(void)
{
    bool is_open = database && !sqlite3_get_autocommit(database);
    int result = is_open ? execute(database, "ROLLBACK;") : SQLITE_OK;

    /* Better a restart than a later commit of half a group. */
    ASSERT(result == SQLITE_OK);
}

struct report database_report(void)
{
    return committed;
}
