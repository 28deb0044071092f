/* The regions of the data partition, and its superblock as it was last saved. store/layout.h finds or makes them.
 *
 * What returns false, or OUTCOME_IO_ERROR, has left what failed in `problem`.
 */
#pragma once

#include "store/calls.h"
#include "store/superblock.h"

/* Holds the longest telemetry record, with a block before it and one after. */
#define SCRATCH_SIZE (320 * KIB)
#define PROBLEM_SIZE 320

struct volume {
    struct store_host *host;
    struct disk *disk;
    bool writable;
    uint64_t disk_size; /* as the partition table knows it */
    uint64_t partition_offset;
    uint64_t partition_size;

    struct superblock super;
    uint64_t commits;    /* goes into the superblock whenever that is saved */
    unsigned stale_copy; /* the one to write first, since the other is known to be whole */
    bool lacks_mirror;   /* only one copy has the last change */

    /* This release is an update that has not yet served, so the one before it may boot next. Whatever migrates data
     * to a form that an older release cannot read must wait until this is cleared. */
    bool is_on_trial;

    bool reads_uncached;
    bool gives_up_on_reads; /* a page that cannot be read is damage, as long as the rest of the disk answers */
    uint64_t read_errors;

    bool unflushed;
    uint64_t write_errors; /* after one, nothing that was unflushed can be counted on */
    uint64_t damage_found;
    char problem[PROBLEM_SIZE];

    uint8_t *scratch; /* for whoever is running; saving the superblock overwrites it */
};

MUST_USE bool volume_init(struct volume *volume, struct store_host *host, bool writable);
void volume_clear(struct volume *volume);

/* Sets `problem`, and returns false. */
PRINTF(2, 3) bool volume_fail(struct volume *volume, const char *format, ...);

/* Writes the disk's name and `problem`. */
void volume_explain(const struct volume *volume, struct writer *out);

/* Logs `problem` as damage, and counts it. */
void volume_report_damage(struct volume *volume);

/* At offsets of the whole disk. Zeroing may use the scratch memory. */
MUST_USE bool volume_read_disk(struct volume *volume, uint64_t offset, void *to, size_t size);
MUST_USE bool volume_write_disk(struct volume *volume, uint64_t offset, const void *from, size_t size);
MUST_USE bool volume_zero_disk(struct volume *volume, uint64_t offset, size_t size);

/* Does nothing if nothing was written. */
MUST_USE bool volume_flush(struct volume *volume);

/* Whole blocks of a region. */
MUST_USE bool volume_read(struct volume *volume, enum region region, uint64_t offset, uint8_t *to, size_t size);
MUST_USE bool volume_write(struct volume *volume, enum region region, uint64_t offset, const uint8_t *from,
                           size_t size);

/* The same for pages. A write puts each one's checksum at its end; a read checks that, and leaves zeros there. */
MUST_USE enum outcome volume_read_pages(struct volume *volume, enum region region, uint64_t offset, uint8_t *to,
                                        size_t size);
MUST_USE bool volume_write_pages(struct volume *volume, enum region region, uint64_t offset, uint8_t *from,
                                 size_t size);

/* Rereads pages, reports each that is damaged or unreadable, and returns the worst that it met. */
enum outcome volume_check_pages(struct volume *volume, enum region region, uint64_t first, uint64_t count);

/* Says that the bytes at this place fail their checksum. */
void volume_blame(struct volume *volume, enum region region, uint64_t offset);

/* Flushes what came before, then writes both copies. On failure the disk has the old superblock or the new. */
MUST_USE bool volume_save(struct volume *volume, struct superblock next);

/* The same with one flush at a time. The change counts after the first, and the second writes the other copy. */
MUST_USE bool volume_save_once(struct volume *volume, struct superblock next);
MUST_USE bool volume_mirror(struct volume *volume);

static inline uint64_t volume_position(const struct volume *volume, enum region region, uint64_t offset)
{
    return volume->partition_offset + superblock_locate(&volume->super, region, offset);
}

static inline uint64_t volume_size(const struct volume *volume, enum region region)
{
    return superblock_region_size(&volume->super, region);
}

static inline enum outcome io_outcome(bool done)
{
    return done ? OUTCOME_OK : OUTCOME_IO_ERROR;
}
