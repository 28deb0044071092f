#include "base/buffer.h"

#define MIN_BLOCK_SIZE ((size_t)256)

static bool make_room(struct buffer *buffer, struct heap *heap, size_t count)
{
    struct buffer_block *block = buffer->block;
    struct bytes content = buffer_bytes(buffer);

    if (count > SIZE_MAX / 4 - content.size)
        return false;

    /* Sliding is worth it only if it frees as much as it moves; that keeps the cost per byte constant. */
    if (block && block->start >= content.size && content.size + count <= block->capacity) {
        bytes_copy(block->data, content);
    } else {
        size_t block_size = MAX(sizeof *block + content.size + MAX(count, content.size), MIN_BLOCK_SIZE);

        block = heap_alloc(heap, block_size);
        if (!block)
            return false;
        block->capacity = block_size - sizeof *block;
        bytes_copy(block->data, content);
        heap_free(heap, buffer->block);
        buffer->block = block;
    }
    block->start = 0;
    block->end = content.size;
    return true;
}

uint8_t *buffer_extend(struct buffer *buffer, struct heap *heap, size_t count)
{
    bool fits = buffer->block && count <= buffer->block->capacity - buffer->block->end;

    if (!fits && !make_room(buffer, heap, count))
        return NULL;
    buffer->block->end += count;
    return buffer->block->data + buffer->block->end - count;
}

bool buffer_append(struct buffer *buffer, struct heap *heap, struct bytes bytes)
{
    uint8_t *room;

    if (bytes.size == 0)
        return true;
    room = buffer_extend(buffer, heap, bytes.size);
    if (room)
        bytes_copy(room, bytes);
    return room != NULL;
}

void buffer_consume(struct buffer *buffer, struct heap *heap, size_t count)
{
    ASSERT(count <= buffer_size(buffer));
    if (count == buffer_size(buffer))
        buffer_clear(buffer, heap);
    else
        buffer->block->start += count;
}

void buffer_clear(struct buffer *buffer, struct heap *heap)
{
    heap_free(heap, buffer->block);
    buffer->block = NULL;
}
