/* A disk, as a platform lends it to the store. The platform owns it; only the store's thread calls it.
 *
 * Every call blocks that thread until the device has answered, and returns false on an error. Offsets
 * and sizes are in bytes, are multiples of `sector_size`, and lie within the disk. Memory is the
 * heap's or the sandbox's window, at any alignment and of any size: the driver splits what it must.
 *
 * What was written since the last flush may, in a power cut, be kept or lost in any order, and a
 * physical block that was being written may hold anything. No other block changes.
 */
#pragma once

#include "base/bytes.h"

struct disk {
    bool (*read)(struct disk *disk, uint64_t offset, void *to, size_t size);
    bool (*write)(struct disk *disk, uint64_t offset, const void *from, size_t size);

    /* Returns when all earlier writes would survive a power cut. After a failure, any of them may be lost. */
    bool (*flush)(struct disk *disk);

    /* Either is NULL if the device cannot do it. Discarded space may read as anything. */
    bool (*discard)(struct disk *disk, uint64_t offset, uint64_t size);
    bool (*write_zeroes)(struct disk *disk, uint64_t offset, uint64_t size);

    /* Asked about once a second, so that the store follows a disk that is enlarged while it runs. */
    uint64_t (*size)(struct disk *disk);

    uint32_t sector_size;     /* 512 or 4096 */
    uint32_t physical_size;   /* a power of two, at least sector_size */
    uint32_t optimal_io_size; /* 0 if the device names none */
    const char *name;         /* for messages */

    /* Only for a platform that keeps a cache of its own, and otherwise NULL. The first reads past that cache.
     * The second has it begin to write what it holds, and neither waits nor makes anything durable. */
    bool (*read_uncached)(struct disk *disk, uint64_t offset, void *to, size_t size);
    void (*begin_writeback)(struct disk *disk);
};
