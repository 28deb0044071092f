/* Many small allocations that end together. An arena is ready once its heap is set. */
#pragma once

#include "base/heap.h"

struct arena {
    struct heap *heap;
    struct arena_block *blocks;
    bool failed; /* some allocation has failed; stays set */
};

/* Zeroed room for `count` things of `size` bytes each, or NULL. */
MUST_USE void *arena_alloc(struct arena *arena, size_t count, size_t size);

#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))

/* A copy with a NUL behind it. Its data is NULL without memory. */
MUST_USE struct bytes arena_copy(struct arena *arena, struct bytes bytes);

/* Wipes and frees everything, so an arena may hold secrets. */
void arena_clear(struct arena *arena);
