/* virtio-rng (virtio 1.2, section 5.4), as a source of entropy.
 *
 * One request is always with the device, and reading only collects it, so reading never waits.
 * How long a silent device is waited for is up to the entropy pool.
 */
#pragma once

#include "kernel/drivers/virtio/device.h"
#include "kernel/entropy/source.h"

struct virtio_rng {
    struct entropy_source source;
    struct virtio_device *device;
    struct virtio_queue queue;
    struct dma_block buffer;
};

/* On failure, logs why and leaves the device stopped. */
MUST_USE bool virtio_rng_init(struct virtio_rng *rng, struct virtio_device *device);

void virtio_rng_clear(struct virtio_rng *rng);
