/* The database's life on the disk: its making, its check at boot, its backups, and restoring it from one.
 *
 * What does not return OUTCOME_OK has said why in the volume's `problem`.
 */
#pragma once

#include "store/supervisor.h"

/* What a backup's next step is. Each copies a little or flushes once, since a commit may be waiting behind it. */
enum backup_stage {
    BACKUP_NONE,
    BACKUP_MIRROR_DROP, /* the older backup is gone from one copy of the superblock */
    BACKUP_COPY,
    BACKUP_ENTER,
    BACKUP_MIRROR_ENTRY,
};

struct database {
    struct volume *volume;
    struct supervisor supervisor;
    bool is_open;
    uint32_t settled_pages; /* those that the last checkpoint left in the database's own region */

    enum backup_stage backup_stage;
    unsigned unflushed_steps;
    struct superblock_backup copied; /* what BACKUP_ENTER enters */
};

void database_init(struct database *database, struct volume *volume);

static inline bool database_is_open(const struct database *database)
{
    return database->is_open && supervisor_is_usable(&database->supervisor);
}

static inline bool database_is_backing_up(const struct database *database)
{
    return database->backup_stage != BACKUP_NONE;
}

/* Starts a new worker, which recovers the WAL. On a writable disk it first makes a missing database or
 * finishes a restore, and afterwards all that it recovered is durable. */
MUST_USE enum outcome database_open(struct database *database);

/* Opens it and checks every page. One that fails is replaced by the newest sound backup, loudly. */
MUST_USE enum outcome database_boot(struct database *database);

/* Reports it if the WAL has lost commits that the superblock knows of, and then returns false. */
bool database_has_all_commits(struct database *database);

/* Reports the damage that a job met, and has the next boot look closely. */
void database_suspect(struct database *database);

MUST_USE enum outcome database_checkpoint(struct database *database);

/* Begins a backup, or takes its next step. A step that fails ends it. */
MUST_USE enum outcome database_back_up(struct database *database);

MUST_USE bool database_forget_backup(struct database *database, unsigned slot);

/* Copies every page of the open database to the file, or with NULL only reads them. */
MUST_USE enum outcome database_export(struct database *database, struct store_file *file);

/* These start a worker of their own, and leave the database closed. */
MUST_USE enum outcome database_export_empty(struct database *database, struct store_file *file);
MUST_USE enum outcome database_import(struct database *database, struct store_file *file);

static inline uint64_t database_used_bytes(const struct database *database)
{
    const struct report *report = &database->supervisor.report;

    return (uint64_t)(report->pages - report->free_pages) * database->volume->super.block_size;
}
