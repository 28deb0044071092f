#include "kernel/drivers/virtio/slots.h"

#define RETRY_MIN_US UINT64_C(500)
#define RETRY_MAX_US UINT64_C(1000000)

/* Firmware may be wrong about where a wire arrives. */
#define LOOK_WITH_WIRE_MS    500
#define LOOK_WITH_NOTHING_MS 50

bool virtio_slots_open(struct virtio_slots *slots, struct virtio_device *device, uint16_t index, uint16_t count,
                       uint32_t slot_size, uint32_t core)
{
    ASSERT(count <= VIRTIO_SLOTS_MAX);
    *slots = (struct virtio_slots){.device = device, .slot_size = slot_size};
    if (!virtio_queue_open(device, &slots->queue, index, count, core))
        return false;
    slots->ours = UINT64_MAX >> (VIRTIO_SLOTS_MAX - slots->queue.ring.size);
    slots->block = device->dma->alloc(device->dma, (size_t)slots->queue.ring.size * slot_size);
    return slots->block.memory || virtio_reject(device, "out of memory");
}

void virtio_slots_clear(struct virtio_slots *slots)
{
    if (!slots->device)
        return;
    virtio_ring_clear(&slots->queue.ring, slots->device->env->heap, slots->device->dma);
    dma_release(slots->device->dma, &slots->block);
}

static uint64_t bit_of(const struct virtio_slots *slots, const uint8_t *buffer)
{
    return UINT64_C(1) << (size_t)(buffer - slots->block.memory) / slots->slot_size;
}

static uint8_t *first_of_ours(const struct virtio_slots *slots)
{
    return slots->block.memory + (size_t)__builtin_ctzll(slots->ours) * slots->slot_size;
}

static void hand_over(struct virtio_slots *slots, uint8_t *memory, size_t size, bool device_writes)
{
    struct virtio_buffer buffer = {
        .address = slots->block.address + (uint64_t)(memory - slots->block.memory),
        .size = (uint32_t)size,
        .device_writes = device_writes,
    };

    slots->ours &= ~bit_of(slots, memory);
    virtio_ring_add(&slots->queue.ring, &buffer, 1, memory);
}

static bool take_back(struct virtio_slots *slots, struct bytes *out)
{
    const struct virtio_device *device = slots->device;
    struct virtio_completion done;

    if (virtio_ring_take(&slots->queue.ring, &done)) {
        slots->ours |= bit_of(slots, done.token);
        *out = BYTES(done.token, done.written);
        return true;
    }
    if (slots->queue.ring.fault && !slots->has_complained) {
        slots->has_complained = true;
        log_error(device->env->log, "virtio: %s %s, and is no longer used", device->name, slots->queue.ring.fault);
    }
    return false;
}

void virtio_slots_offer(struct virtio_slots *slots)
{
    while (slots->ours != 0)
        hand_over(slots, first_of_ours(slots), slots->slot_size, true);
    virtio_queue_flush(slots->device, &slots->queue);
}

bool virtio_slots_receive(struct virtio_slots *slots, struct bytes *out)
{
    virtio_slots_offer(slots);
    if (slots->queue.wakeup == VIRTIO_WAKEUP_WIRE)
        slots->device->transport->acknowledge(slots->device);
    if (slots->queue.wakeup != VIRTIO_WAKEUP_NONE && virtio_ring_arm(&slots->queue.ring) && !slots->queue.ring.fault)
        return false;
    return take_back(slots, out);
}

bool virtio_slots_begin(struct virtio_slots *slots, struct writer *out)
{
    struct bytes nothing;

    while (take_back(slots, &nothing))
        continue;
    if (slots->ours == 0 || slots->queue.ring.fault)
        return false;
    *out = writer_of(first_of_ours(slots), slots->slot_size);
    return true;
}

void virtio_slots_send(struct virtio_slots *slots, const struct writer *filled)
{
    hand_over(slots, filled->data, filled->size, false);
    virtio_queue_flush(slots->device, &slots->queue);
    slots->last_sent = slots->device->env->now;
}

struct instant virtio_slots_retry(const struct virtio_slots *slots)
{
    struct instant now = slots->device->env->now;
    uint64_t waited_us = instant_us_between(slots->last_sent, now);

    return slots->queue.ring.fault ? NEVER : instant_plus_us(now, MIN(MAX(waited_us, RETRY_MIN_US), RETRY_MAX_US));
}

struct instant virtio_slots_next_look(const struct virtio_slots *slots)
{
    if (slots->queue.wakeup == VIRTIO_WAKEUP_MESSAGE || slots->queue.ring.fault)
        return NEVER;
    return instant_plus_ms(slots->device->env->now,
                           slots->queue.wakeup == VIRTIO_WAKEUP_WIRE ? LOOK_WITH_WIRE_MS : LOOK_WITH_NOTHING_MS);
}
