/* What the `keelmq disk` commands share: a disk that no broker is using, and the flags that shape a new one.
 *
 * Whatever returns false has said why. What the store logs goes to standard error.
 */
#pragma once

#include "linux/store_files.h"
#include "store/offline.h"
#include "tool/files.h"

#define DISK_ERROR_SIZE KIB

/* It must not move while it is open. */
struct offline_disk {
    const char *path;
    struct store_files files;
    struct store *store;
    struct store_description description; /* as it was when opened */
    struct writer error;                  /* for the store's calls */
    char error_text[DISK_ERROR_SIZE];
};

struct disk_shape {
    uint64_t size;
    uint32_t sector_size;
    unsigned telemetry_shares;
};

MUST_USE bool disk_open(struct tool *tool, struct offline_disk *disk, const char *path, enum store_mode mode);
MUST_USE bool disk_open_draft(struct tool *tool, struct offline_disk *disk, const struct draft *draft,
                              enum store_mode mode);
MUST_USE bool disk_format_draft(const struct draft *draft, struct disk_shape shape);
void disk_close(struct offline_disk *disk);

/* Says that `what` could not be done, for the reason in the disk's `error`. Returns false. */
bool disk_refuse(struct offline_disk *disk, const char *what, const char *remedy);

/* To and from an ordinary SQLite file. */
MUST_USE bool disk_export_database(struct offline_disk *disk, const struct draft *draft);
MUST_USE bool disk_import_database(struct offline_disk *disk, int fd, const char *what, const char *remedy);

/* The value of --size, or 0 without that flag. */
enum exit_code disk_size_flag(struct tool *tool, uint64_t *size);

/* With --sector-size and --telemetry-shares, or their defaults. */
struct disk_shape disk_shape_flags(struct tool *tool, uint64_t size);

/* "1.5 GiB" */
const char *disk_size_text(struct tool *tool, uint64_t size);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
