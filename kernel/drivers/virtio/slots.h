/* A queue with a few buffers of one size, which all go the same way. The small devices are made of these.
 *
 * A queue that has a core keeps its interrupt on. One that has none is looked at less and less often while the device
 * holds on to what it was sent.
 */
#pragma once

#include "base/writer.h"
#include "kernel/drivers/virtio/device.h"

#define VIRTIO_SLOTS_MAX 64

struct virtio_slots {
    struct virtio_device *device;
    struct virtio_queue queue;
    struct dma_block block;
    uint32_t slot_size;
    uint64_t ours; /* a bit for each buffer that is not with the device */
    struct instant last_sent;
    bool has_complained;
};

/* As virtio_queue_open. `count` is a power of two. */
MUST_USE bool virtio_slots_open(struct virtio_slots *slots, struct virtio_device *device, uint16_t index,
                                uint16_t count, uint32_t slot_size, uint32_t core);

/* The device must have been abandoned. Accepts zeroed slots. */
void virtio_slots_clear(struct virtio_slots *slots);

/* Gives the device all buffers to fill. */
void virtio_slots_offer(struct virtio_slots *slots);

/* Does that too, and takes the next one that it has filled, which is borrowed until the next call. */
MUST_USE bool virtio_slots_receive(struct virtio_slots *slots, struct bytes *out);

/* An empty buffer to write into. False if the device has them all. */
MUST_USE bool virtio_slots_begin(struct virtio_slots *slots, struct writer *out);
void virtio_slots_send(struct virtio_slots *slots, const struct writer *filled);

/* When to look again for a buffer to send in, after virtio_slots_begin has failed. */
struct instant virtio_slots_retry(const struct virtio_slots *slots);

/* When to look again for something to receive, given that there was nothing. */
struct instant virtio_slots_next_look(const struct virtio_slots *slots);
