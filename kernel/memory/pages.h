/* All free RAM, in runs of 4 KiB pages that are contiguous both physically and virtually.
 *
 * Any core may call these. Freed runs merge with their free neighbours.
 */
#pragma once

#include "base/base.h"

#define PAGE_SIZE ((size_t)4096)

static inline size_t pages_for(size_t size)
{
    return size / PAGE_SIZE + (size % PAGE_SIZE != 0);
}

/* NULL if no run is that long. `count` is above 0. */
MUST_USE void *pages_alloc(size_t count);
MUST_USE void *pages_alloc_zeroed(size_t count);

/* Zeroed. `alignment` is a power of two, and at least a page. */
MUST_USE void *pages_alloc_aligned(size_t count, size_t alignment);

/* Takes a run back, or any part of one. */
void pages_free(void *start, size_t count);

/* Neither takes a lock. */
size_t pages_free_count(void);
size_t pages_total_count(void);

/* A word for the owner of the allocated page that holds `address`. It starts as 0. Takes no lock. */
uintptr_t *pages_word(const void *address);

/* For boot: hands over whole pages, of which a few are kept to describe the rest. */
void pages_add(void *start, size_t count);
