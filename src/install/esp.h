/* The EFI system partition: a FAT16 file system whose files never move or change size. So an update writes only inside
 * them, and no cut can harm the file system. No two files share a physical block.
 *
 * Offsets are from the start of the partition, which is at `start` on the disk.
 */
#pragma once

#include "kit/kit.h"
#include "store/volume.h"

#define ESP_SLOTS       2
#define ESP_STATE_SIZE  KIB
#define ESP_LOADER_SIZE MIB

#define ESP_STATE(slot)    ((3 + (slot)) * BLOCK_SIZE_MAX)
#define ESP_LOADER_X86_64  MIB
#define ESP_LOADER_AARCH64 (ESP_LOADER_X86_64 + ESP_LOADER_SIZE)
#define ESP_KIT(slot)      (ESP_LOADER_AARCH64 + ESP_LOADER_SIZE + (slot) * KIT_SIZE_MAX)

/* OUTCOME_DAMAGED unless an installation on this very disk was finished. */
MUST_USE enum outcome esp_recognise(struct volume *volume, uint64_t start);

/* Writes the tables, directories and boot sector, in that order, as far as they do not already show our files. */
MUST_USE bool esp_ensure(struct volume *volume, uint64_t start);
