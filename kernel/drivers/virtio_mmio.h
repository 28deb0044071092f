/* The MMIO transport of virtio (virtio 1.2, section 4.2): version 2, and the legacy version 1. */
#pragma once

#include "kernel/drivers/virtio/device.h"
#include "kernel/firmware/machine.h"

struct virtio_mmio {
    struct virtio_device device;
    const struct machine_virtio *place;
    volatile void *registers;
};

/* Fills in all but the device's `env` and `dma`. False if the place is empty. */
MUST_USE bool virtio_mmio_probe(struct virtio_mmio *mmio, const struct machine_virtio *place);
