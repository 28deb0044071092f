/* Memory, as a platform lends it to one core.
 *
 * Only that core calls a heap. It may free a block that came from another core's heap: the platform
 * hands it back to its owner. Every allocation can fail.
 */
#pragma once

#include "base/bytes.h"

/* Of a block whose size is a multiple of it. Any other has at least half of it. */
#define HEAP_ALIGNMENT 16

struct heap {
    void *(*alloc)(struct heap *heap, size_t size);
    void (*free)(struct heap *heap, void *block);

    /* About how much more all cores together could allocate. Cheap enough to ask for each SYN. */
    size_t (*available)(struct heap *heap);

    /* What all cores had together at the start. */
    size_t capacity;
};

/* The block is not cleared. `size` is above 0. */
MUST_USE static inline void *heap_alloc(struct heap *heap, size_t size)
{
    return heap->alloc(heap, size);
}

MUST_USE static inline void *heap_alloc_zeroed(struct heap *heap, size_t size)
{
    void *block = heap_alloc(heap, size);

    return block ? memset(block, 0, size) : NULL;
}

#define HEAP_NEW(heap, type) ((type *)heap_alloc_zeroed(heap, sizeof(type)))

/* Accepts NULL. */
static inline void heap_free(struct heap *heap, void *block)
{
    if (block)
        heap->free(heap, block);
}

/* What one connection may bring in before it is held back. This falls with the square of the free memory, so that
 * each band of memory lasts for more connections than the one before: 256 KiB with 64 MiB free, 4 KiB with 8. */
static inline size_t heap_ration(struct heap *heap, size_t least, size_t most)
{
    size_t root = MIN(heap->available(heap) / (128 * KIB), (size_t)UINT16_MAX);

    return MIN(MAX(root * root, least), most);
}

/* The last eighth of memory is kept for moving the traffic of clients that are already connected.
 * Whatever would stay (a new connection, a subscription, a retained or queued message) asks first. */
static inline bool heap_can_spare(struct heap *heap, size_t size)
{
    size_t available = heap->available(heap);

    return available >= size && available - size >= heap->capacity / 8;
}
