/* The database as a whole: making, opening, checking and copying it, and its one transaction. */
#pragma once

#include "store/calls.h"

/* SQLite has no result for a schema that is too new, and this one means nothing else here. */
#define RESULT_NEWER SQLITE_FORMAT

/* Gives SQLite its memory. It comes before all else. */
MUST_USE int database_start(void *heap, size_t heap_size, uint32_t page_size);

/* In FILE_COPY. */
MUST_USE int database_create(bool from_source);

MUST_USE int database_open(void);
MUST_USE int database_check(void);
MUST_USE int database_checkpoint(void);

/* To FILE_COPY, by SQLite's online backup, which follows the commits that come between the steps. */
MUST_USE int database_copy(uint32_t pages, bool *more);

/* Does nothing if a transaction is open. */
MUST_USE int database_begin(void);
MUST_USE int database_commit(void);
void database_roll_back(void);

/* As of the last commit. */
struct report database_report(void);
