/* A virtio device, whatever its transport, and the steps that bring one up (virtio 1.2, section 3.1).
 *
 * A transport embeds `struct virtio_device` and supplies its operations. A driver calls
 *
 *     virtio_begin, virtio_agree, virtio_queue_open for each queue, virtio_start
 *
 * Each step that can fail logs why. The driver then calls virtio_abandon, and may free its queues.
 */
#pragma once

#include "base/env.h"
#include "kernel/drivers/virtio/ring.h"

enum virtio_type {
    VIRTIO_TYPE_NET = 1,
    VIRTIO_TYPE_BLK = 2,
    VIRTIO_TYPE_CONSOLE = 3,
    VIRTIO_TYPE_RNG = 4,
    VIRTIO_TYPE_BALLOON = 5,
    VIRTIO_TYPE_SCSI = 8,
    VIRTIO_TYPE_GPU = 16,
    VIRTIO_TYPE_INPUT = 18,
    VIRTIO_TYPE_VSOCK = 19,
};

#define VIRTIO_STATUS_ACKNOWLEDGE 0x01u
#define VIRTIO_STATUS_DRIVER      0x02u
#define VIRTIO_STATUS_DRIVER_OK   0x04u
#define VIRTIO_STATUS_FEATURES_OK 0x08u
#define VIRTIO_STATUS_FAILED      0x80u

#define VIRTIO_FEATURE(bit)            (UINT64_C(1) << (bit))
#define VIRTIO_FEATURE_VERSION_1       VIRTIO_FEATURE(32)
#define VIRTIO_FEATURE_ACCESS_PLATFORM VIRTIO_FEATURE(33)

/* For a queue that is only ever polled. */
#define VIRTIO_NO_CORE UINT32_MAX

/* How a queue wakes its core. */
enum virtio_wakeup {
    VIRTIO_WAKEUP_NONE,
    VIRTIO_WAKEUP_WIRE,
    VIRTIO_WAKEUP_MESSAGE,
};

struct virtio_queue {
    struct virtio_ring ring;
    uint16_t index;
    uint32_t core; /* the one that its interrupt wakes */

    /* The transport sets these. */
    enum virtio_wakeup wakeup;
    volatile void *doorbell;
};

struct virtio_device;

struct virtio_transport {
    uint8_t (*status)(struct virtio_device *device);
    void (*set_status)(struct virtio_device *device, uint8_t status);
    uint64_t (*features)(struct virtio_device *device);
    void (*set_features)(struct virtio_device *device, uint64_t features);

    /* Reads a field of 1, 2 or 4 bytes, at its own alignment. False if the device has none there. */
    bool (*read_config)(struct virtio_device *device, uint32_t offset, uint32_t size, uint32_t *value);

    /* 0 if there is no such queue. */
    uint32_t (*queue_size_max)(struct virtio_device *device, uint16_t index);
    bool (*enable_queue)(struct virtio_device *device, struct virtio_queue *queue);

    /* Lowers the wired interrupt. */
    void (*acknowledge)(struct virtio_device *device);

    /* Called from any core. */
    void (*notify)(struct virtio_device *device, const struct virtio_queue *queue);

    /* Writes a field of 4 bytes that read_config has found. */
    void (*write_config)(struct virtio_device *device, uint32_t offset, uint32_t value);
};

struct virtio_device {
    const struct virtio_transport *transport;
    struct env *env; /* of the core that brings it up */
    struct dma *dma;
    uint32_t type;
    bool legacy;       /* it speaks the interface from before version 1 */
    uint64_t features; /* those offered after virtio_begin, those in use after virtio_agree */
    char name[48];     /* its transport and place, for the log */
};

MUST_USE bool virtio_begin(struct virtio_device *device);

/* Takes those of `wanted` that the device offers. */
MUST_USE bool virtio_agree(struct virtio_device *device, uint64_t wanted);

/* The ring has `size` entries, a power of two, or fewer if the device allows no more. */
MUST_USE bool virtio_queue_open(struct virtio_device *device, struct virtio_queue *queue, uint16_t index, uint16_t size,
                                uint32_t core);

void virtio_start(struct virtio_device *device);

/* Stops the device for good. False if it would not stop: its memory can then never be reused. */
MUST_USE bool virtio_abandon(struct virtio_device *device);

/* Logs why the device cannot be used, and returns false. */
bool virtio_reject(struct virtio_device *device, const char *reason);

static inline bool virtio_has(const struct virtio_device *device, uint64_t feature)
{
    return (device->features & feature) != 0;
}

/* Publishes what was added to the queue, and notifies the device unless it is looking already. */
static inline void virtio_queue_flush(struct virtio_device *device, struct virtio_queue *queue)
{
    if (virtio_ring_publish(&queue->ring))
        device->transport->notify(device, queue);
}
