/* Makes a site of each call of an allocator. The build puts this in front of every file of src/, in the variants
 * `sites` and `coverage` only; no source includes it.
 *
 * A site is a record in a section of its own, so the linker makes the list, whether a site ever runs or not.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/channel.h"
#include "tests/sim/allocations/site.h"

#define SITE(name)                                                                                             \
    ({                                                                                                         \
        static struct allocation_site this_site __attribute__((section("allocation_sites"), used, retain)) = { \
            .file = __FILE__, .line = __LINE__, .allocator = #name};                                           \
        &this_site;                                                                                            \
    })

/* A program without the sweep lets none fail. */
#pragma weak allocation_site_fails
#define SITE_FAILS(site, heap) (allocation_site_fails && allocation_site_fails(site, heap))

#define SITE_WRAPPER static inline __attribute__((always_inline))

SITE_WRAPPER void *heap_alloc_at(struct allocation_site *site, struct heap *heap, size_t size)
{
    return SITE_FAILS(site, heap) ? NULL : heap_alloc(heap, size);
}

SITE_WRAPPER void *heap_alloc_zeroed_at(struct allocation_site *site, struct heap *heap, size_t size)
{
    return SITE_FAILS(site, heap) ? NULL : heap_alloc_zeroed(heap, size);
}

#define heap_alloc(...)        heap_alloc_at(SITE(heap_alloc), __VA_ARGS__)
#define heap_alloc_zeroed(...) heap_alloc_zeroed_at(SITE(heap_alloc_zeroed), __VA_ARGS__)

/* These go to the heap only when their last block is full. Any call may be that one, so each is a site. */
#ifndef DEFINES_AN_ALLOCATOR

SITE_WRAPPER void *arena_alloc_at(struct allocation_site *site, struct arena *arena, size_t count, size_t size)
{
    return SITE_FAILS(site, arena->heap) ? arena_alloc(arena, SIZE_MAX, 1) : arena_alloc(arena, count, size);
}

SITE_WRAPPER struct bytes arena_copy_at(struct allocation_site *site, struct arena *arena, struct bytes bytes)
{
    return SITE_FAILS(site, arena->heap) ? BYTES(arena_alloc(arena, SIZE_MAX, 1), 0) : arena_copy(arena, bytes);
}

SITE_WRAPPER uint8_t *buffer_extend_at(struct allocation_site *site, struct buffer *buffer, struct heap *heap,
                                       size_t count)
{
    return SITE_FAILS(site, heap) ? NULL : buffer_extend(buffer, heap, count);
}

SITE_WRAPPER bool buffer_append_at(struct allocation_site *site, struct buffer *buffer, struct heap *heap,
                                   struct bytes bytes)
{
    return bytes.size == 0 || (!SITE_FAILS(site, heap) && buffer_append(buffer, heap, bytes));
}

#define arena_alloc(...)   arena_alloc_at(SITE(arena_alloc), __VA_ARGS__)
#define arena_copy(...)    arena_copy_at(SITE(arena_copy), __VA_ARGS__)
#define buffer_extend(...) buffer_extend_at(SITE(buffer_extend), __VA_ARGS__)
#define buffer_append(...) buffer_append_at(SITE(buffer_append), __VA_ARGS__)
#define channel_add(...)   (SITE_FAILS(SITE(channel_add), NULL) ? NULL : channel_add(__VA_ARGS__))
#define channel_send(...)  (!SITE_FAILS(SITE(channel_send), NULL) && channel_send(__VA_ARGS__))

#endif

/* For OpenSSL's constructors, whose macros mk/library_sites.sh writes. */
#define LIBRARY_SITE(name, call) (SITE_FAILS(SITE(name), NULL) ? NULL : (call))
