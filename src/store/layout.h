/* Recognising, formatting and growing a disk. What fails has said why in the volume's `problem`.
 *
 * These keep a partition table on the stack, which takes 16 KiB.
 */
#pragma once

#include "store/volume.h"

enum store_finding layout_probe(struct volume *volume);

/* Reads the superblock of a disk that the probe found to be ours. */
MUST_USE bool layout_open(struct volume *volume);

MUST_USE bool layout_format(struct volume *volume, unsigned telemetry_shares);

struct disk_extent {
    uint64_t offset;
    uint64_t size;
};

/* The two partitions that a format leaves for a boot loader. */
MUST_USE bool layout_find_boot(struct volume *volume, struct disk_extent *bios, struct disk_extent *efi);

/* Mends whichever copy of the partition table or superblock is not sound, and takes in new space. */
MUST_USE bool layout_maintain(struct volume *volume);

/* Rereads those copies, and reports each that is damaged. False if one is. */
bool layout_check(struct volume *volume);
