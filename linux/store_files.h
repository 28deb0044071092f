/* All that the store needs from Linux, put together: a disk, a worker and an env. For the tool, and for
 * the store's thread. The struct must not move while it is open. */
#pragma once

#include "linux/disk.h"
#include "linux/sandbox.h"
#include "linux/system.h"
#include "store/store.h"

struct store_files {
    struct system system; /* the caller's to initialise first */
    struct store_host host;
    struct file_disk file;
    struct child_sandbox sandbox;
};

/* Afterwards, `host` is ready for store_open and store/offline.h. */
MUST_USE bool store_files_open(struct store_files *files, const char *path, bool writable, struct writer *error);
void store_files_close(struct store_files *files);
