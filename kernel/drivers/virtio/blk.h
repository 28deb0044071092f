/* virtio-blk (virtio 1.2, section 5.2). Only the waiter's thread may call it. */
#pragma once

#include "kernel/drivers/virtio/disk.h"

struct virtio_blk {
    struct virtio_disk disk;
    struct virtio_requests requests;
};

/* On failure, logs why and leaves the device stopped. */
MUST_USE bool virtio_blk_init(struct virtio_blk *blk, struct virtio_device *device, struct virtio_waiter *waiter);

void virtio_blk_clear(struct virtio_blk *blk);
