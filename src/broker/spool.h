/* Whole packets that wait their turn, in a chain of chunks, so that a long wait never copies them
 * twice. A zeroed spool is empty and holds no memory. */
#pragma once

#include "base/heap.h"

struct spool {
    struct spool_chunk *oldest;
    struct spool_chunk *newest;
    size_t size;
    size_t count;
};

MUST_USE bool spool_add(struct spool *spool, struct heap *heap, struct bytes packet);

/* Bytes that start with the oldest packet, and hold all of it. The spool is not empty. */
struct bytes spool_front(const struct spool *spool);

/* Some whole packets of its front. */
void spool_drop(struct spool *spool, struct heap *heap, size_t size, size_t count);
void spool_clear(struct spool *spool, struct heap *heap);
