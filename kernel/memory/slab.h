/* The kernel's heap: one for each core, over the page allocator.
 *
 * A small block lives in a slab, a short run of pages cut into blocks of one size. A large block is a
 * run of its own. Neither has a header: each page's word says which it belongs to. All is O(1).
 * A block whose size is a whole number of pages starts on a page.
 *
 * A slab belongs to one heap, which needs no lock to use it. Other cores push the blocks that they
 * free onto that heap's atomic list. Its core collects them once a turn; while it sleeps, whoever
 * pushes collects in its place. Runs have no owner. An empty slab is a free run, and free runs go
 * back to the page allocator, but for a few short ones that spare the next allocation its lock.
 */
#pragma once

#include <stdatomic.h>

#include "base/heap.h"
#include "base/instant.h"
#include "base/list.h"

#define SLAB_CLASSES          104
#define SLAB_CACHED_PAGES_MAX 17 /* the longest run that is kept: 64 KiB, and a header of the caller's */

struct slab_block;

struct slab_heap {
    struct heap heap;
    struct list open_slabs[SLAB_CLASSES]; /* those with a free block */
    struct slab_block *cached_runs[SLAB_CACHED_PAGES_MAX + 1];
    size_t cached_pages;
    size_t cached_pages_max;
    struct instant next_trim;

    /* What other cores touch. */
    _Alignas(CACHE_LINE) struct slab_block *_Atomic returned;
    atomic_bool parked; /* whoever takes this from true to false has the heap to itself */
};

/* `core_count` heaps share the pages. The heap must not move afterwards. */
void slab_heap_init(struct slab_heap *heap, unsigned core_count);

/* Takes back the blocks that other cores have freed. It costs one load if there are none. */
void slab_heap_collect(struct slab_heap *heap);

/* For around a sleep: the heap's own core may not use it in between. */
void slab_heap_park(struct slab_heap *heap);
void slab_heap_resume(struct slab_heap *heap);

/* Gives the cached runs back to the page allocator. */
void slab_heap_trim(struct slab_heap *heap);

/* For before a sleep. Trims at most once a second, and returns when to wake for that, or NEVER. */
struct instant slab_heap_rest(struct slab_heap *heap, struct instant now);

/* How much of a block can be used, which is at least what was asked for. Any core may ask. */
size_t slab_block_size(const void *block);
