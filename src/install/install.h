/* Puts a kit on a KeelMQ disk, for the first time or as an update. The data partition is never touched.
 *
 * An update goes to the slot that the disk does not depend on, and counts only once it has been read back. So after a
 * cut at any point, the disk boots what it did before, or the update.
 *
 * What returns false has said why in the volume's `problem`.
 */
#pragma once

#include "config/config.h"
#include "install/loaders.h"
#include "install/slots.h"

struct installed_slot {
    struct slot_record record;
    bool is_whole;
    struct bytes config; /* a copy, if it is whole */
};

struct installation {
    struct volume *volume;
    struct loader_places places;
    bool exists;
    struct installed_slot slots[ESP_SLOTS];
    uint8_t *work; /* KIT_SIZE_MAX bytes */
};

/* What an installation is to be given. */
struct delivery {
    const struct kit *kit;
    struct bytes blob;   /* if empty, the disk keeps its configuration */
    bool changes_signer; /* the key that is pinned no longer counts */

    /* Set by install_check. */
    struct config *config; /* the caller frees it */
    unsigned slot;
    bool keeps_config;
};

/* Whether KeelMQ is installed on a disk that is not open. It only reads, and needs little memory. */
bool install_is_on(struct env *env, struct disk *disk);

/* Only reads. It must be closed, even if this fails. */
MUST_USE bool install_open(struct installation *installation, struct volume *volume);
void install_close(struct installation *installation);

/* The slot that GRUB will start next, or NULL if neither is whole. */
const struct installed_slot *install_next_slot(const struct installation *installation);

/* Settles the configuration, and checks it against the kit and the pinned key. It writes nothing. */
MUST_USE bool install_check(const struct installation *installation, struct delivery *delivery);

/* After install_check, and once. The volume is writable. */
MUST_USE bool install_write(struct installation *installation, const struct delivery *delivery);

/* Gives a disk that was just formatted the slots of another, with their states and the pinned key. Its loaders are
 * those of the newest release that has served. The problem is that of `to`. */
MUST_USE bool install_copy(const struct installation *from, struct installation *to);
