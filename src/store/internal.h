/* What the files of a serving store share. Nothing outside src/store includes this. */
#pragma once

#include "store/audit_ring.h"
#include "store/backlog.h"
#include "store/database.h"
#include "store/telemetry.h"

#define FAULTS_TO_FAIL 5

/* The end of a group: its number, and how many changes and telemetry records there have been up to it. */
struct boundary {
    uint64_t group;
    uint64_t changes;
    uint64_t records;
};

enum chore {
    CHORE_CHECKPOINT,
    CHORE_GROW,
    CHORE_SWEEP,
    CHORE_SETTLE,
    CHORE_BACKUP,
    CHORE_EXPIRE,
    CHORE_SCRUB,
    CHORE_COUNT,
};

/* Where the scrubber is in its pass. */
struct scrub {
    enum region region;
    uint64_t next; /* a page, or a segment's sequence number */
};

struct store {
    struct store_host *host;
    struct env *env;
    struct volume volume;
    struct database database;
    struct telemetry_log telemetry;
    struct audit_log audit;

    /* The copies of the access state. */
    struct {
        uint64_t generation;
        size_t extent;       /* how far either may have been written */
        unsigned stale_copy; /* the one to write first, since the other is known to be whole */
    } access;

    /* The rest is set once it is attached. */
    const struct config *config;
    struct channel *from_broker;
    struct channel *to_broker;
    struct note *held; /* received, but there was no memory to keep it */

    struct backlog changes;
    struct backlog records;
    struct backlog scans;
    struct boundary closed;
    uint64_t committed;

    /* A commit that may or may not have happened. The database's count of commits tells, once it is reopened. */
    bool is_in_doubt;
    struct boundary in_doubt;

    bool has_booted;
    bool has_failed;
    bool is_failing;
    bool is_nearly_full;
    bool is_stuck;    /* the closed groups do not fit */
    bool may_fit_now; /* something has changed since */
    struct instant retry_at;
    struct instant squeeze_at;

    struct instant recent_faults[FAULTS_TO_FAIL];
    uint32_t faults;
    unsigned faults_in_a_row;

    unsigned unreadable_turns; /* that have ended in a failed read, since the store last worked */
    unsigned scan_errors;      /* that the oldest scan has met */
    struct store_status told;
    bool is_silent;

    struct instant chores_due[CHORE_COUNT];
    unsigned next_chore;
    struct scrub scrub;
};

/* commit.c */

/* Tries to make the closed groups durable, and raises `committed` if they are. */
MUST_USE enum outcome commit_closed_groups(struct store *store);

/* Deletes some purged rows, in a transaction of its own. */
MUST_USE enum outcome commit_sweep(struct store *store);

/* Once the database is open again: finds out what became of the commit that was under way. */
MUST_USE enum outcome commit_resolve(struct store *store);

/* chores.c */

void chores_start(struct store *store);
struct instant chores_deadline(const struct store *store);

/* Does one step of one chore, if any is due. The database is open. */
MUST_USE enum outcome chores_run(struct store *store);

/* Follows a disk that has grown. That closes the database, for a new worker to find it larger. */
void chores_grow(struct store *store);

/* Leaves on the disk what tells later damage from a power cut. */
MUST_USE enum outcome chores_settle(struct store *store);

/* scrub.c */

/* Rereads a little, and returns how many bytes that was, or 0 at the end of a pass. */
uint64_t scrub_step(struct store *store);
