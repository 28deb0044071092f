/* A file or a block device as the store's disk. The caller owns the struct, which must not move while it is open. */
#pragma once

#include "base/writer.h"
#include "store/disk.h"

struct file_disk {
    struct disk disk;
    int descriptor;
    bool is_device;
};

/* Makes a sparse file of zeros, for its owner only. The path must not exist. */
MUST_USE bool file_disk_create(const char *path, uint64_t size, struct writer *error);

/* Locks it, so that a writer excludes everyone else, QEMU included. `path` must outlive the disk.
 * A device says what its sectors are. A file has those that its partition table was written for, or
 * else 512 bytes; to format one for 4096, set `sector_size` after this call. */
MUST_USE bool file_disk_open(struct file_disk *file, const char *path, bool writable, struct writer *error);

/* Makes a file longer. A device cannot be, and neither is ever made shorter. */
MUST_USE bool file_disk_extend(struct file_disk *file, uint64_t size, struct writer *error);

void file_disk_close(struct file_disk *file);
