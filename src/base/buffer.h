/* A queue of bytes in one piece. It grows as bytes arrive and holds no memory while it is empty,
 * so it costs an idle connection one pointer. A zeroed buffer is empty. */
#pragma once

#include "base/heap.h"

struct buffer_block {
    size_t start;
    size_t end;
    size_t capacity;
    uint8_t data[];
};

struct buffer {
    struct buffer_block *block;
};

static inline size_t buffer_size(const struct buffer *buffer)
{
    return buffer->block ? buffer->block->end - buffer->block->start : 0;
}

/* Valid until the buffer next changes. */
static inline uint8_t *buffer_data(const struct buffer *buffer)
{
    return buffer->block ? buffer->block->data + buffer->block->start : NULL;
}

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return buffer->block ? BYTES(buffer_data(buffer), buffer_size(buffer)) : NO_BYTES;
}

/* Adds `count` bytes (above 0) for the caller to fill. On failure the buffer is unchanged. */
MUST_USE uint8_t *buffer_extend(struct buffer *buffer, struct heap *heap, size_t count);
MUST_USE bool buffer_append(struct buffer *buffer, struct heap *heap, struct bytes bytes);

/* Drops bytes from the front. */
void buffer_consume(struct buffer *buffer, struct heap *heap, size_t count);
void buffer_clear(struct buffer *buffer, struct heap *heap);
