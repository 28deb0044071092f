/* What the heap keeps in a block that is free, so that misuse is found. It costs a live block nothing.
 *
 * A free block is all zeros but for two words: its masked link, and a seal over that link and its own address.
 */
#pragma once

#include "base/bytes.h"
#include "base/heap.h"

/* A block is checked for zeros only so far. That is all of most structures. What is longer is mostly a buffer, and
 * reading those through would add some 15% to the instructions of a message. */
#define FREED_CHECKED_SIZE ((size_t)512)

#define HEAP_CHECK(condition, fault) (LIKELY(condition) ? (void)0 : assertion_failed(__FILE__, __LINE__, fault))

struct slab_block {
    uintptr_t masked_next;
    uintptr_t seal;
};

/* The kernel sets these at boot, before there is any heap. */
extern struct heap_guard {
    uintptr_t mask;
    uintptr_t sealer; /* odd */

    /* Where the CPU has memory tags. The first returns the pointer that may use the block. The second faults unless it
     * is given that pointer. The heap's own pointers have no tag, and pass everywhere. */
    void *(*tag)(void *block, size_t size);
    void (*untag)(void *block, size_t size);
} heap_guard;

static inline void *without_tag(const void *pointer)
{
    return (void *)(uintptr_t)((uint64_t)(uintptr_t)pointer << 8 >> 8);
}

static inline uintptr_t freed_seal(const struct slab_block *block)
{
    return (block->masked_next + (uintptr_t)block) * heap_guard.sealer;
}

static inline bool freed_is_sealed(const struct slab_block *block)
{
    return block->seal == freed_seal(block);
}

static inline void freed_link(struct slab_block *block, const struct slab_block *next)
{
    block->masked_next = (uintptr_t)next ^ heap_guard.mask;
    block->seal = freed_seal(block);
}

/* Returns the next, and leaves the block all zeros. */
static inline struct slab_block *freed_unlink(struct slab_block *block)
{
    uintptr_t next = block->masked_next ^ heap_guard.mask;

    HEAP_CHECK(freed_is_sealed(block), "write after free");
    *block = (struct slab_block){0};
    return (struct slab_block *)next;
}

static inline void freed_wipe(void *block, size_t size)
{
    memset(block, 0, size);
}

static inline bool freed_are_zeros(const uint64_t *words, size_t size)
{
    uint64_t found = 0;

    for (size_t index = 0; index < size / sizeof *words; index++)
        found |= words[index];
    return found == 0;
}

/* With a constant size and a known alignment, the loop becomes one instruction for each vector. */
static inline void freed_check_zeros(const void *block, size_t size)
{
    HEAP_CHECK(size <= FREED_CHECKED_SIZE
                   ? freed_are_zeros(block, size)
                   : freed_are_zeros(__builtin_assume_aligned(block, HEAP_ALIGNMENT), FREED_CHECKED_SIZE),
               "write after free");
}
