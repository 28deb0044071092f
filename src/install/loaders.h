/* GRUB on a disk: for a BIOS, and for UEFI on both architectures.
 *
 * There is one copy of each, so a cut while it is written would leave a disk that does not boot. A loader that is
 * sound is therefore never replaced. What a release needs of it is in that release's kit.
 */
#pragma once

#include "install/esp.h"
#include "store/layout.h"

struct loader_places {
    struct disk_extent bios;
    struct disk_extent efi;
};

/* Whether the kit has every loader, and each fits its place. */
bool loaders_are_in(const struct kit *kit);

/* Writes those that are damaged, or all if `are_new`. `work` has ESP_LOADER_SIZE bytes. */
MUST_USE bool loaders_ensure(struct volume *volume, const struct loader_places *places, const struct kit *kit,
                             bool are_new, uint8_t *work);
