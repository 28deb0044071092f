/* A store in memory for the stage, which keeps the promises of base/store_notes.h and no more.
 *
 * It fails the test if a group leaves a row without its message or a message without a holder, or if the
 * broker has two groups in flight on a disk that has never been full. There is one at a time.
 */
#pragma once

#include "base/store_notes.h"

struct model_store {
    bool holds_commits; /* a test may set these at any time */
    bool holds_scans;
    bool fails_scans;

    bool has_failed;
    size_t puts[TABLE_COUNT]; /* committed since the start */
    size_t telemetry_records; /* whole ones */
    size_t telemetry_bytes;
    size_t groups;
    size_t largest_group_bytes;
};

extern struct model_store model_store;

void model_store_start(void);
void model_store_stop(void);

/* For a broker that has just been created. Returns the channel that it is to use. */
struct channel *model_store_boot(struct heap *heap);

/* Forgets all that was not committed. The broker is gone. */
void model_store_cut_power(void);

/* Takes what the broker has sent, and answers. False if there was nothing. */
bool model_store_turn(void);
const struct note *model_store_next_note(void);

/* Commits the groups that have been closed. */
void model_store_commit(void);
void model_store_set_state(enum store_state state);

size_t model_store_count(enum table_id table);

/* These go behind the broker's back. The row is borrowed until its table changes. */
void model_store_put(struct row row);
struct row model_store_row(enum table_id table, size_t index);
