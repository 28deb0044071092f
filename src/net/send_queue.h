/* The bytes that a connection has yet to get acknowledged, in a chain of blocks that never move.
 * Blocks grow with the queue, so a small reply holds a small block. A zeroed queue is empty. */
#pragma once

#include "base/heap.h"

struct send_block;

struct send_queue {
    struct send_block *first;
    struct send_block *last;
    struct send_block *cursor; /* where the last look ended up; the next is usually there or just after */
    uint32_t start;            /* the position of the first byte; positions run freely */
    uint32_t size;
};

MUST_USE uint8_t *send_queue_extend(struct send_queue *queue, struct heap *heap, uint32_t size);

/* Finds up to `limit` bytes from `offset` on, as far as two pieces reach, and returns their number. */
uint32_t send_queue_peek(struct send_queue *queue, uint32_t offset, uint32_t limit, struct bytes pieces[2]);

/* Drops bytes from the front. */
void send_queue_consume(struct send_queue *queue, struct heap *heap, uint32_t size);
