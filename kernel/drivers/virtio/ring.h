/* The split virtqueue (virtio 1.2, section 2.7), apart from any transport or kind of device.
 *
 * The device can rewrite all shared memory at any time. So whatever the driver relies on is kept in
 * private shadow state, and each index, id and length from the device is read once and checked
 * against it. The first lie breaks the ring for good: it then takes and gives nothing.
 *
 * One core at a time may call a ring.
 */
#pragma once

#include <stdatomic.h>

#include "base/heap.h"
#include "kernel/drivers/virtio/dma.h"

/* A driver may ask for it, and virtio_queue_open then sets `has_event_index`. */
#define VIRTIO_FEATURE_EVENT_INDEX (UINT64_C(1) << 29)

#define VIRTIO_DESCRIPTOR_NEXT        1u
#define VIRTIO_DESCRIPTOR_WRITE       2u
#define VIRTIO_AVAILABLE_NO_INTERRUPT 1u
#define VIRTIO_USED_NO_NOTIFY         1u

struct virtio_descriptor {
    uint64_t address;
    uint32_t size;
    uint16_t flags;
    uint16_t next;
};

struct virtio_available {
    _Atomic uint16_t flags;
    _Atomic uint16_t index;
    uint16_t heads[];
};

struct virtio_used {
    _Atomic uint16_t flags;
    _Atomic uint16_t index;
    struct {
        _Atomic uint32_t head;
        _Atomic uint32_t written;
    } entries[];
};

/* One piece of a request. Those that the device reads come first. */
struct virtio_buffer {
    uint64_t address;
    uint32_t size;
    bool device_writes;
};

struct virtio_completion {
    void *token;
    uint32_t written; /* never more than the request had room for */
};

struct virtio_shadow;

struct virtio_ring {
    struct dma_block block; /* laid out as legacy devices need it, which suits the others too */
    struct virtio_descriptor *descriptors;
    struct virtio_available *available;
    struct virtio_used *used;

    struct virtio_shadow *shadows;
    const char *fault; /* what the device did wrong, or NULL */
    uint16_t size;
    uint16_t free_count;
    uint16_t first_free;
    uint16_t added; /* these three run freely */
    uint16_t published;
    uint16_t taken;
    bool muted;
    bool has_event_index; /* each side says at which index it wants word, instead of by a flag (2.7.7, 2.7.10) */
    bool ignores_written; /* for a driver to set: every completion then says 0 */
};

/* `size` is a power of two. The ring starts muted. False without memory. */
MUST_USE bool virtio_ring_init(struct virtio_ring *ring, uint16_t size, struct heap *heap, struct dma *dma);

/* Before the ring is used. */
void virtio_ring_use_event_index(struct virtio_ring *ring);

/* The device must have been reset. Accepts a zeroed ring. */
void virtio_ring_clear(struct virtio_ring *ring, struct heap *heap, struct dma *dma);

/* The device's name for one of the ring's three parts. */
uint64_t virtio_ring_address(const struct virtio_ring *ring, const void *part);

/* Queues a request, which `token` (not NULL) names when it is done. False if the ring is full or broken. */
bool virtio_ring_add(struct virtio_ring *ring, const struct virtio_buffer *buffers, uint16_t count, void *token);

/* Shows the device what was added. True if it must be notified. */
MUST_USE bool virtio_ring_publish(struct virtio_ring *ring);

/* False if no request is done. */
MUST_USE bool virtio_ring_take(struct virtio_ring *ring, struct virtio_completion *done);

/* Asks for no interrupts, while the driver polls. */
void virtio_ring_mute(struct virtio_ring *ring);

/* Asks for an interrupt at the next completion. False if one is waiting, for which none may come. */
MUST_USE bool virtio_ring_arm(struct virtio_ring *ring);
