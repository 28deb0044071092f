/* A queue that carries one request at a time, for a caller that waits: what the disk drivers share.
 *
 * The device sees only a buffer of the queue's own, never the caller's memory. So a request that misses
 * its deadline can be left with the device, and harms nothing when it is answered late. Until then every
 * other request fails, which keeps a late write from landing on top of a newer one.
 */
#pragma once

#include "kernel/drivers/virtio/device.h"

#define VIRTIO_REQUEST_TIMEOUT_S 30
#define VIRTIO_REQUEST_DATA_MAX  ((uint32_t)(256 * KIB))

/* The thread that waits. The platform owns it. */
struct virtio_waiter {
    struct instant (*now)(struct virtio_waiter *waiter);

    /* Lets the core do other work, or sleep, until the deadline at most. It may return early. */
    void (*pause)(struct virtio_waiter *waiter, struct instant deadline);

    uint32_t core;
};

struct virtio_requests {
    struct virtio_device *device;
    struct virtio_waiter *waiter;
    struct virtio_queue queue;
    struct dma_block buffer;
    uint32_t segment_size;
    uint32_t data_max; /* for one request; at least 4 KiB */
    bool waiting;
    bool overdue;
};

struct virtio_request {
    struct bytes command;
    struct bytes out; /* data for the device, or else */
    void *in;         /* room for data from it */
    size_t in_size;
    void *reply; /* all ones, where the device wrote nothing */
    size_t reply_size;
    bool reply_precedes_data;
};

/* A field of the device's configuration, or 0 if it has none there. */
uint32_t virtio_requests_config(struct virtio_device *device, uint32_t offset, uint32_t size);

/* `device` and `waiter` are set, and the rest is zero. A limit of 0 is none. On failure, logs why. */
MUST_USE bool virtio_requests_open(struct virtio_requests *requests, uint16_t index, uint32_t segment_size_max,
                                   uint32_t segment_count_max);

/* The device must have been reset. */
void virtio_requests_clear(struct virtio_requests *requests);

/* Returns NULL when the device has answered, and otherwise what it did wrong. */
MUST_USE const char *virtio_requests_run(struct virtio_requests *requests, const struct virtio_request *request);

/* Asks for an interrupt if a request is being waited for, and returns when the core must be awake even
 * without one. That may be now. The core calls it before every sleep. */
struct instant virtio_requests_prepare_sleep(struct virtio_requests *requests, struct instant now);
