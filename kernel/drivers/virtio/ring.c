#include "kernel/drivers/virtio/ring.h"

/* Each of the two rings ends with an event index, which is there even when it is not negotiated. */
#define EVENT_INDEX_SIZE sizeof(uint16_t)

/* What the driver knows of one descriptor. All but `next` describe the request that starts there. */
struct virtio_shadow {
    void *token; /* NULL if no request does */
    uint32_t room;
    uint16_t next; /* in its request, or among the free */
    uint16_t last;
    uint16_t count;
};

bool virtio_ring_init(struct virtio_ring *ring, uint16_t size, struct heap *heap, struct dma *dma)
{
    size_t available_offset = size * sizeof *ring->descriptors;
    size_t available_size = sizeof *ring->available + size * sizeof ring->available->heads[0] + EVENT_INDEX_SIZE;
    size_t used_offset = ALIGN_UP(available_offset + available_size, DMA_ALIGNMENT);
    size_t used_size = sizeof *ring->used + size * sizeof ring->used->entries[0] + EVENT_INDEX_SIZE;

    ASSERT(__builtin_popcount(size) == 1);
    *ring = (struct virtio_ring){
        .block = dma->alloc(dma, used_offset + used_size),
        .shadows = heap_alloc(heap, size * sizeof *ring->shadows),
        .size = size,
        .free_count = size,
    };
    if (!ring->block.memory || !ring->shadows) {
        virtio_ring_clear(ring, heap, dma);
        return false;
    }

    ring->descriptors = (void *)ring->block.memory;
    ring->available = (void *)(ring->block.memory + available_offset);
    ring->used = (void *)(ring->block.memory + used_offset);
    for (uint16_t i = 0; i < size; i++)
        ring->shadows[i] = (struct virtio_shadow){.next = (i + 1) % size};
    virtio_ring_mute(ring);
    return true;
}

void virtio_ring_clear(struct virtio_ring *ring, struct heap *heap, struct dma *dma)
{
    dma_release(dma, &ring->block);
    heap_free(heap, ring->shadows);
    *ring = (struct virtio_ring){0};
}

uint64_t virtio_ring_address(const struct virtio_ring *ring, const void *part)
{
    return ring->block.address + (uint64_t)((const uint8_t *)part - ring->block.memory);
}

static _Atomic uint16_t *interrupt_index(const struct virtio_ring *ring)
{
    return (_Atomic uint16_t *)&ring->available->heads[ring->size];
}

static _Atomic uint16_t *notification_index(const struct virtio_ring *ring)
{
    return (_Atomic uint16_t *)&ring->used->entries[ring->size];
}

void virtio_ring_use_event_index(struct virtio_ring *ring)
{
    atomic_store(&ring->available->flags, 0);
    ring->has_event_index = true;
    ring->muted = false;
    virtio_ring_mute(ring);
}

static uint16_t slot_of(const struct virtio_ring *ring, uint16_t index)
{
    return index & (ring->size - 1);
}

bool virtio_ring_add(struct virtio_ring *ring, const struct virtio_buffer *buffers, uint16_t count, void *token)
{
    uint16_t head = ring->first_free;
    struct virtio_shadow *request = &ring->shadows[head];

    ASSERT(count > 0 && token);
    if (count > ring->free_count || ring->fault)
        return false;

    request->token = token;
    request->count = count;
    request->room = 0;
    for (uint16_t i = 0; i < count; i++) {
        request->last = ring->first_free;
        request->room += buffers[i].device_writes ? buffers[i].size : 0;
        ring->first_free = ring->shadows[request->last].next;
        ring->descriptors[request->last] = (struct virtio_descriptor){
            .address = buffers[i].address,
            .size = buffers[i].size,
            .flags =
                (buffers[i].device_writes ? VIRTIO_DESCRIPTOR_WRITE : 0) | (i + 1 < count ? VIRTIO_DESCRIPTOR_NEXT : 0),
            .next = ring->first_free,
        };
    }
    ring->free_count -= count;
    ring->available->heads[slot_of(ring, ring->added++)] = head;
    return true;
}

bool virtio_ring_publish(struct virtio_ring *ring)
{
    uint16_t first = ring->published;

    if (first == ring->added || ring->fault)
        return false;

    /* Both sequentially consistent: either the device sees the index, or we see that it stopped looking. */
    ring->published = ring->added;
    atomic_store(&ring->available->index, ring->published);
    if (ring->has_event_index)
        return (uint16_t)(atomic_load(notification_index(ring)) - first) < (uint16_t)(ring->published - first);
    return !(atomic_load(&ring->used->flags) & VIRTIO_USED_NO_NOTIFY);
}

static bool break_ring(struct virtio_ring *ring, const char *fault)
{
    ring->fault = fault;
    virtio_ring_mute(ring);
    return false;
}

static void release_request(struct virtio_ring *ring, uint16_t head)
{
    struct virtio_shadow *request = &ring->shadows[head];

    request->token = NULL;
    ring->shadows[request->last].next = ring->first_free;
    ring->first_free = head;
    ring->free_count += request->count;
}

bool virtio_ring_take(struct virtio_ring *ring, struct virtio_completion *done)
{
    uint16_t waiting = atomic_load_explicit(&ring->used->index, memory_order_acquire) - ring->taken;
    uint16_t slot = slot_of(ring, ring->taken);
    const struct virtio_shadow *request;
    uint32_t head;
    uint32_t written;

    if (waiting == 0 || ring->fault)
        return false;
    if (waiting > (uint16_t)(ring->published - ring->taken))
        return break_ring(ring, "completed more requests than it was given");

    head = atomic_load_explicit(&ring->used->entries[slot].head, memory_order_relaxed);
    written = atomic_load_explicit(&ring->used->entries[slot].written, memory_order_relaxed);
    if (head >= ring->size || !ring->shadows[head].token)
        return break_ring(ring, "completed a request that it was not given");

    /* Legacy devices put the size that they read here (2.7.8.1), so it means nothing without room. */
    request = &ring->shadows[head];
    if (request->room == 0 || ring->ignores_written)
        written = 0;
    if (written > request->room)
        return break_ring(ring, "claims to have written past the end of a buffer");

    *done = (struct virtio_completion){.token = request->token, .written = written};
    release_request(ring, (uint16_t)head);
    ring->taken++;
    return true;
}

/* An index that has just been passed comes round again only after 65,535 completions. */
void virtio_ring_mute(struct virtio_ring *ring)
{
    if (ring->muted)
        return;
    if (ring->has_event_index)
        atomic_store_explicit(interrupt_index(ring), ring->taken - 1, memory_order_relaxed);
    else
        atomic_store_explicit(&ring->available->flags, VIRTIO_AVAILABLE_NO_INTERRUPT, memory_order_relaxed);
    ring->muted = true;
}

bool virtio_ring_arm(struct virtio_ring *ring)
{
    if (ring->fault)
        return true;

    /* Both sequentially consistent: either the device sees our wish, or we see its completion. */
    ring->muted = false;
    if (ring->has_event_index)
        atomic_store(interrupt_index(ring), ring->taken);
    else
        atomic_store(&ring->available->flags, 0);
    return atomic_load(&ring->used->index) == ring->taken;
}
