#include "broker/spool.h"

#include "base/writer.h"

/* Chunks grow with the spool up to this, so that one held packet costs little more than its size. */
#define FULL_CHUNK_SIZE (32 * KIB)

struct spool_chunk {
    struct spool_chunk *next;
    struct writer room;
    size_t start;
    uint8_t data[];
};

static bool add_chunk(struct spool *spool, struct heap *heap, size_t needed)
{
    size_t capacity = MAX(needed, MIN(spool->size, FULL_CHUNK_SIZE - sizeof(struct spool_chunk)));
    struct spool_chunk *chunk = heap_alloc(heap, sizeof *chunk + capacity);

    if (!chunk)
        return false;
    *chunk = (struct spool_chunk){.room = writer_of(chunk->data, capacity)};
    if (spool->newest)
        spool->newest->next = chunk;
    else
        spool->oldest = chunk;
    spool->newest = chunk;
    return true;
}

bool spool_add(struct spool *spool, struct heap *heap, struct bytes packet)
{
    bool fits = spool->newest && packet.size <= spool->newest->room.capacity - spool->newest->room.size;

    if (!fits && !add_chunk(spool, heap, packet.size))
        return false;
    write_bytes(&spool->newest->room, packet);
    spool->size += packet.size;
    spool->count++;
    return true;
}

struct bytes spool_front(const struct spool *spool)
{
    return bytes_after(writer_bytes(&spool->oldest->room), spool->oldest->start);
}

static void free_oldest(struct spool *spool, struct heap *heap)
{
    struct spool_chunk *chunk = spool->oldest;

    spool->oldest = chunk->next;
    heap_free(heap, chunk);
    if (!spool->oldest)
        *spool = (struct spool){0};
}

void spool_drop(struct spool *spool, struct heap *heap, size_t size, size_t count)
{
    spool->size -= size;
    spool->count -= count;
    spool->oldest->start += size;
    if (spool->oldest->start == spool->oldest->room.size)
        free_oldest(spool, heap);
}

void spool_clear(struct spool *spool, struct heap *heap)
{
    while (spool->oldest)
        free_oldest(spool, heap);
}
