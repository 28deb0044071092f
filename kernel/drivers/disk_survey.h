/* Every disk of the machine, running at once: for the installer and for diagnostics, where the broker's search
 * (disks.h) keeps only one. For core 0, which sleeps while it waits for a disk.
 */
#pragma once

#include "base/list.h"
#include "kernel/drivers/virtio/disk.h"

struct surveyed_disk {
    struct link link;
    struct virtio_disk *disk;
    char serial[DISK_SERIAL_MAX + 1]; /* printable ASCII; empty if it has none */
};

/* It must not move while it is open. */
struct disk_survey {
    struct env *env;
    struct virtio_waiter waiter;
    struct list controllers;
    struct list disks;
    bool is_whole; /* if not, there may be more disks, and the log says why */
};

/* Takes all disk controllers, after devices_discover. It writes to no disk. */
void disk_survey_open(struct disk_survey *survey, struct env *env);

/* The same, but it spins instead of sleeping. So no interrupt is tied to this core, and any may drive the disks later.
 */
void disk_survey_open_polling(struct disk_survey *survey, struct env *env);

/* Stops the controllers, and gives them back. */
void disk_survey_close(struct disk_survey *survey);
