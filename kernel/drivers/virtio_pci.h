/* The PCI transport of virtio 1 (virtio 1.2, section 4.1), for modern and transitional devices. */
#pragma once

#include "kernel/drivers/pci/bus.h"
#include "kernel/drivers/virtio/device.h"

struct virtio_pci_region {
    volatile void *registers; /* NULL if the device has none */
    uint32_t size;
};

struct virtio_pci {
    struct virtio_device device;
    const struct machine *machine;
    struct pci_function function;
    struct virtio_pci_region common;
    struct virtio_pci_region notify;
    struct virtio_pci_region interrupt;
    struct virtio_pci_region config;
    uint32_t notify_stride;
    uint16_t vectors_used;
};

/* The kind of virtio device that a function is, or 0. */
uint32_t virtio_pci_type(const struct pci_function *function);

/* `machine`, `function`, and the device's `env` and `dma` are set. On failure, logs why. */
MUST_USE bool virtio_pci_attach(struct virtio_pci *pci);
