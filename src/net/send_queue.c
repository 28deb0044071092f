#include "net/send_queue.h"

/* With their headers. A second block holds more than a segment, so that two pieces fill one. */
#define FIRST_BLOCK_SIZE 256u
#define MIN_BLOCK_SIZE   2048u
#define MAX_BLOCK_SIZE   16384u
#define MAX_QUEUE_SIZE   (1u << 30) /* half of what sequence numbers can order */

struct send_block {
    struct send_block *next;
    uint32_t position;
    uint32_t size;
    uint32_t capacity;
    uint8_t data[];
};

static uint32_t usual_capacity(const struct send_queue *queue)
{
    uint32_t size = queue->first ? MIN_BLOCK_SIZE : FIRST_BLOCK_SIZE;

    while (size < queue->size && size < MAX_BLOCK_SIZE)
        size *= 2;
    return size - (uint32_t)sizeof(struct send_block);
}

uint8_t *send_queue_extend(struct send_queue *queue, struct heap *heap, uint32_t size)
{
    struct send_block *block = queue->last;

    if (size > MAX_QUEUE_SIZE - queue->size)
        return NULL;
    if (!block || size > block->capacity - block->size) {
        uint32_t capacity = MAX(size, usual_capacity(queue));

        block = heap_alloc(heap, sizeof *block + capacity);
        if (!block)
            return NULL;
        *block = (struct send_block){.position = queue->start + queue->size, .capacity = capacity};
        *(queue->last ? &queue->last->next : &queue->first) = block;
        queue->last = block;
    }
    block->size += size;
    queue->size += size;
    return block->data + block->size - size;
}

uint32_t send_queue_peek(struct send_queue *queue, uint32_t offset, uint32_t limit, struct bytes pieces[2])
{
    uint32_t position = queue->start + offset;
    struct send_block *block = queue->cursor;

    pieces[0] = NO_BYTES;
    pieces[1] = NO_BYTES;
    if (offset >= queue->size)
        return 0;
    if (!block || (int32_t)(position - block->position) < 0)
        block = queue->first;
    while (position - block->position >= block->size)
        block = block->next;
    queue->cursor = block;

    pieces[0] = bytes_first(bytes_after(BYTES(block->data, block->size), position - block->position), limit);
    if (block->next)
        pieces[1] = bytes_first(BYTES(block->next->data, block->next->size), limit - pieces[0].size);
    return (uint32_t)(pieces[0].size + pieces[1].size);
}

void send_queue_consume(struct send_queue *queue, struct heap *heap, uint32_t size)
{
    queue->start += size;
    queue->size -= size;
    while (queue->first && queue->start - queue->first->position >= queue->first->size) {
        struct send_block *block = queue->first;

        queue->first = block->next;
        if (queue->cursor == block)
            queue->cursor = NULL;
        heap_free(heap, block);
    }
    if (!queue->first)
        queue->last = NULL;
}
