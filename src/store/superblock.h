/* The superblock, and the geometry that follows from it. docs/disk-format.md specifies both.
 *
 * The data partition is a row of chunks: a few fixed ones, then stripes that all have the same pattern.
 * A region is its place in every stripe, so more stripes make every region longer and move nothing.
 */
#pragma once

#include "store/offline.h"

#define SUPERBLOCK_SIZE   4096
#define SUPERBLOCK_COPIES 2
#define SUPERBLOCK_STRIDE (512 * KIB)

#define BLOCK_SIZE_MIN (4 * KIB)
#define BLOCK_SIZE_MAX (64 * KIB)
#define CHUNK_SIZE_MAX (16 * MIB)
#define STRIPES_MAX    (1u << 24)
#define CHECKSUM_SIZE  sizeof(uint64_t)

/* Chunk 0 has the superblock. Then come two each for access state A and B, and for the audit log. */
#define FIXED_CHUNKS 7

/* A required feature, and an optional one. */
#define FEATURE_ACCESS_STATE 0x1u
#define FEATURE_TIME_FLOOR   0x1u

/* In the order of a stripe. */
enum region {
    REGION_DATABASE,
    REGION_WAL,
    REGION_BACKUP_A,
    REGION_BACKUP_B,
    REGION_TELEMETRY,
    REGION_COUNT,
};

enum database_state {
    DATABASE_ABSENT,
    DATABASE_PRESENT,
    DATABASE_SUSPECT,   /* damage was met, so the next boot checks its structure too */
    DATABASE_RESTORING, /* from the newest backup */
};

struct superblock_backup {
    int64_t unix_time_s;
    uint64_t commits;
    uint64_t pages; /* 0: there is none */
};

/* The telemetry log is `count` segments, in the slots from `first_slot` on, which go round at `wrap`. */
struct superblock_ring {
    uint64_t first_sequence;
    uint32_t first_slot;
    uint32_t count;
    uint32_t wrap;
    uint32_t unused;
};

/* As it is on the disk. */
struct superblock {
    uint8_t magic[8];
    uint32_t version;
    uint32_t required_features; /* a release that does not know one refuses the disk */
    uint64_t optional_features; /* one that does not know these keeps them */
    uint64_t generation;
    uint8_t id[STORE_ID_SIZE];
    int64_t created_unix_time_s;
    uint32_t block_size;
    uint32_t chunk_size;
    uint32_t telemetry_shares;
    uint32_t stripes;
    uint32_t database_state; /* enum database_state */
    uint32_t newest_backup;
    uint64_t commits; /* the database has had at least so many, which tells a damaged WAL from a short one */
    struct superblock_backup backups[STORE_BACKUPS];
    struct superblock_ring ring;
    int64_t time_floor_s;
    uint8_t optional_fields[344]; /* kept too, since a flag without them would be a lie */
};

enum superblock_verdict {
    SUPERBLOCK_DAMAGED,
    SUPERBLOCK_SOUND,
    SUPERBLOCK_NEWER,
};

/* Both take SUPERBLOCK_SIZE bytes. */
void superblock_write(uint8_t *to, const struct superblock *super);
enum superblock_verdict superblock_parse(const uint8_t *from, struct superblock *out);

uint32_t superblock_stripes_in(const struct superblock *super, uint64_t partition_size);
uint64_t superblock_region_size(const struct superblock *super, enum region region);

/* From the start of the partition. What follows is contiguous to the end of its chunk. */
uint64_t superblock_locate(const struct superblock *super, enum region region, uint64_t offset);

/* Keyed by the disk, the region and `place`, so that what is stale or misdirected fails too. */
uint64_t superblock_checksum(const struct superblock *super, enum region region, uint64_t place, struct bytes bytes);

static inline enum region backup_region(unsigned slot)
{
    return REGION_BACKUP_A + slot;
}
