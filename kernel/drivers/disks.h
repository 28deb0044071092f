/* Finds the one disk, among all of the machine's, that carries our partition. For the waiter's thread.
 *
 * The others are only read, and a controller that does not have ours is stopped.
 */
#pragma once

#include "base/list.h"
#include "kernel/drivers/virtio/disk.h"

struct disks {
    struct env *env;
    struct virtio_waiter *waiter;
    struct list controllers; /* those that are running */
    struct virtio_disk *ours;
};

/* `env` and `waiter` are set. Leaves `ours` NULL if it is certain that there is none.
 * False, with the reason, if the broker must not serve. */
MUST_USE bool disks_search(struct disks *disks, struct writer *refusal);

/* See virtio_requests_prepare_sleep. */
struct instant disks_prepare_sleep(struct disks *disks, struct instant now);
