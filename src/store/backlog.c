#include "store/backlog.h"

#define CHUNK_SIZE (32 * KIB)

struct backlog_chunk {
    struct backlog_chunk *next;
    struct writer items;
    uint8_t data[];
};

bool backlog_add(struct backlog *backlog, struct heap *heap, struct item item)
{
    struct backlog_chunk *chunk = backlog->newest;
    size_t size = ITEM_HEADER_SIZE + item.body.size;

    if (!chunk || size > chunk->items.capacity - chunk->items.size) {
        size_t capacity = MAX(size, CHUNK_SIZE - sizeof *chunk);

        chunk = heap_alloc(heap, sizeof *chunk + capacity);
        if (!chunk)
            return false;
        *chunk = (struct backlog_chunk){.items = writer_of(chunk->data, capacity)};
        *(backlog->newest ? &backlog->newest->next : &backlog->oldest) = chunk;
        backlog->newest = chunk;
    }
    write_item_header(&chunk->items, item.type, item.body.size);
    write_bytes(&chunk->items, item.body);
    backlog->end++;
    return true;
}

struct item backlog_next(struct backlog_cursor *cursor)
{
    struct reader in = reader_of(bytes_after(writer_bytes(&cursor->chunk->items), cursor->offset));
    struct item item = read_item(&in);

    ASSERT(!in.failed);
    cursor->offset += ITEM_HEADER_SIZE + item.body.size;
    if (in.left == 0)
        *cursor = (struct backlog_cursor){cursor->chunk->next, 0};
    return item;
}

void backlog_drop(struct backlog *backlog, struct heap *heap, uint64_t end)
{
    struct backlog_cursor cursor = backlog_begin(backlog);

    ASSERT(end <= backlog->end);
    for (; backlog->first < end; backlog->first++)
        backlog_next(&cursor);

    while (backlog->oldest != cursor.chunk) {
        struct backlog_chunk *done = backlog->oldest;

        backlog->oldest = done->next;
        heap_free(heap, done);
    }
    backlog->offset = cursor.offset;
    if (!backlog->oldest)
        backlog->newest = NULL;
}
