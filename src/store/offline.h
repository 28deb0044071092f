/* What the tool does with a disk that no broker is using.
 *
 * All of it works on a store that was opened (store/store.h) and never attached, and needs neither
 * `wait` nor `wake_broker`. What returns false has said why in `error`.
 */
#pragma once

#include "base/store_notes.h"
#include "store/store.h"

#define STORE_FORMAT_VERSION 1
#define STORE_DISK_SIZE_MIN  (128 * (uint64_t)MIB)
#define STORE_ID_SIZE        16
#define STORE_BACKUPS        2

/* The database, its WAL and each of two backups get one share of the space, and telemetry gets so many. */
#define STORE_TELEMETRY_SHARES_DEFAULT 2
#define STORE_TELEMETRY_SHARES_MAX     64

/* Overwrites whatever the disk holds. The host needs no sandbox: the database is made when it is first used. */
MUST_USE bool store_format(struct store_host *host, unsigned telemetry_shares, struct writer *error);

struct store_backup {
    int64_t unix_time_s;
    uint64_t commits;
    uint32_t pages; /* 0: there is none */
};

/* Sizes are in bytes. */
struct store_description {
    uint8_t id[STORE_ID_SIZE];
    uint32_t format_version;
    uint64_t generation;
    int64_t created_unix_time_s;
    uint32_t sector_size;
    uint32_t block_size;
    uint32_t chunk_size;
    unsigned telemetry_shares;
    uint64_t disk_size;
    uint64_t partition_offset;
    uint64_t partition_size;
    uint64_t database_capacity;
    uint64_t telemetry_capacity;
    uint64_t telemetry_used; /* in whole segments */
    uint64_t telemetry_room; /* what can be added before the oldest segment is dropped */
    struct store_backup backups[STORE_BACKUPS];
};

/* From the superblock alone, so it works when the database is damaged. */
void store_describe(const struct store *store, struct store_description *out);

/* Opens the database, to tell how many bytes of it are in use. */
MUST_USE bool store_measure(struct store *store, uint64_t *database_used, struct writer *error);

/* Reads all that is in use. Logs each piece of damage as an error, with its position, and returns their count. */
uint64_t store_verify(struct store *store);

/* Takes in the space that the disk has gained, if any. */
MUST_USE bool store_grow(struct store *store, struct writer *error);

/* An ordinary SQLite file, which the caller owns. Offsets and sizes are any. */
struct store_file {
    bool (*read)(struct store_file *file, uint64_t offset, void *to, size_t size);          /* for an import */
    bool (*write)(struct store_file *file, uint64_t offset, const void *from, size_t size); /* for an export */
    uint64_t size;                                                                          /* for an import */
};

/* Writes to a file that starts empty. */
MUST_USE bool store_export(struct store *store, struct store_file *file, struct writer *error);

/* Replaces the database, even a damaged one, with the rows of the file: wholly or not at all. */
MUST_USE bool store_import(struct store *store, struct store_file *file, struct writer *error);

/* Visits the telemetry log from its oldest record, until `visit` returns false. The record is borrowed.
 * Damage is skipped, logged and counted, as by store_verify, so a payload may lack some of its parts. */
uint64_t store_walk_telemetry(struct store *store, bool (*visit)(void *context, const struct telemetry *record),
                              void *context);

/* A full log drops its oldest records. What is appended is durable after store_flush_telemetry, which must
 * come before any other use of this store. */
MUST_USE bool store_append_telemetry(struct store *store, const struct telemetry *record, struct writer *error);
MUST_USE bool store_flush_telemetry(struct store *store, struct writer *error);
