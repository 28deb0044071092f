/* Compression for pictures: a zlib stream (RFC 1950) of one block with the fixed codes (RFC 1951, 3.2.6). */
#pragma once

#include "base/heap.h"
#include "base/writer.h"

static inline size_t deflate_size_max(size_t size)
{
    return size + size / 8 + 16;
}

/* A repeat is looked for first `row_size` bytes back. False without memory. */
MUST_USE bool deflate_write(struct bytes data, size_t row_size, struct heap *heap, struct writer *out);
