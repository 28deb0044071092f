#include "base/arena.h"

#define BLOCK_SIZE (4 * KIB)

struct arena_block {
    struct arena_block *next;
    size_t used;
    size_t capacity;
    _Alignas(HEAP_ALIGNMENT) uint8_t data[];
};

static struct arena_block *block_with_room(struct arena *arena, size_t size)
{
    struct arena_block *block = arena->blocks;
    size_t capacity = MAX(size, BLOCK_SIZE);

    if (block && block->capacity - block->used >= size)
        return block;
    block = heap_alloc_zeroed(arena->heap, sizeof *block + capacity);
    if (block) {
        block->capacity = capacity;
        block->next = arena->blocks;
        arena->blocks = block;
    }
    return block;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    struct arena_block *block = NULL;
    size_t total;

    if (!__builtin_mul_overflow(count, size, &total) && total < SIZE_MAX / 2) {
        total = ALIGN_UP(total, HEAP_ALIGNMENT);
        block = block_with_room(arena, total);
    }
    if (!block) {
        arena->failed = true;
        return NULL;
    }
    block->used += total;
    return block->data + block->used - total;
}

struct bytes arena_copy(struct arena *arena, struct bytes bytes)
{
    uint8_t *copy = arena_alloc(arena, bytes.size + 1, 1);

    if (!copy)
        return NO_BYTES;
    bytes_copy(copy, bytes);
    return BYTES(copy, bytes.size);
}

void arena_clear(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;

        arena->blocks = block->next;
        wipe(block->data, block->used);
        heap_free(arena->heap, block);
    }
}
