/* A sparse disk in memory that is as unkind as store/disk.h allows.
 *
 * A power cut keeps, loses, reorders or tears what was not flushed. Discarded space reads as garbage.
 * Any access that is not in whole sectors, or any write that is not in whole physical blocks, fails the test.
 */
#pragma once

#include "store/disk.h"

#define MODEL_DISK_BUCKETS 4096

struct model_block;

struct model_disk {
    struct disk disk;

    /* A test may set these at any time. */
    uint64_t size;
    bool ignores_flushes;
    uint64_t bad_offset; /* if above 0, a read that includes it fails */
    bool writes_mend;    /* a write there makes it good again */
    bool fails_reads;
    bool fails_writes;
    bool fails_flushes;                            /* and then loses what a power cut might */
    void (*after_write)(struct model_disk *model); /* and after a discard */

    uint64_t read_bytes;
    uint64_t written_bytes;
    uint64_t reads;
    uint64_t writes;
    uint64_t flushes;
    uint64_t discarded_bytes;

    uint64_t random;
    const struct model_disk *base; /* has the blocks that this one lacks */
    struct model_block *buckets[MODEL_DISK_BUCKETS];
    struct model_block *unflushed;
};

/* It starts as zeros. */
void model_disk_init(struct model_disk *model, uint64_t size, uint32_t sector_size, uint32_t physical_size);
void model_disk_clear(struct model_disk *model);

/* A seed of 0 loses all that was not flushed, and 1 keeps it all. Any other decides block by block. */
void model_disk_cut_power(struct model_disk *model, uint64_t seed);

/* Makes `after` what a power cut now would leave. `model` is unharmed, and must not change until `after` is cleared. */
void model_disk_imagine_cut(const struct model_disk *model, struct model_disk *after, uint64_t seed);

/* These go behind the store's back, at any offset, and are durable at once. */
void model_disk_peek(const struct model_disk *model, uint64_t offset, void *to, size_t size);
void model_disk_poke(struct model_disk *model, uint64_t offset, struct bytes bytes);
void model_disk_flip_bit(struct model_disk *model, uint64_t offset);
