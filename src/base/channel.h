/* Notes from one core to another, in order and in batches.
 *
 * The producer packs notes into a batch from its heap, and puts full batches on a bounded ring. The
 * consumer always drains that ring, and frees each batch when it has read it. While the ring is
 * full, batches wait with the producer; credit (notes.h) bounds how many there can be.
 *
 * Sending fails only when memory has run out. The caller then tries again later, or ends the
 * connection.
 */
#pragma once

#include "base/heap.h"
#include "base/notes.h"
#include "base/ring.h"

struct batch {
    struct batch *next;
    size_t size;
    size_t capacity;
    _Alignas(struct note) uint8_t data[];
};

struct channel {
    struct {
        struct heap *heap;
        struct batch *oldest; /* not yet on the ring */
        struct batch *newest;
        struct note *last; /* in the newest batch */
    } producer;

    struct ring ring;

    struct {
        struct heap *heap;
        struct batch *batch;
        size_t offset;
    } consumer;
};

/* A zeroed channel is ready once each side has named its heap. */
void channel_init_producer(struct channel *channel, struct heap *heap);
void channel_init_consumer(struct channel *channel, struct heap *heap);

/* Frees what was never read. Neither side may be running. */
void channel_clear(struct channel *channel);

/* Adds a note, and returns its body for the caller to fill before its next call, or NULL.
 * NOTE_DATA for the same connection as the note before may be joined to that one. */
MUST_USE void *channel_add(struct channel *channel, enum note_type type, struct handle handle, size_t size);

MUST_USE static inline bool channel_send(struct channel *channel, enum note_type type, struct handle handle,
                                         struct bytes body)
{
    void *room = channel_add(channel, type, handle, body.size);

    if (room)
        bytes_copy(room, body);
    return room != NULL;
}

/* Notes that were added after a mark can be taken back, until the next flush. They are not NOTE_DATA. */
struct channel_mark {
    struct batch *batch;
    size_t size;
};

struct channel_mark channel_mark(const struct channel *channel);
void channel_take_back(struct channel *channel, struct channel_mark mark);

/* Shows the consumer what was added. True if there is something new for it, so it must be woken. */
bool channel_flush(struct channel *channel);

static inline bool channel_has_backlog(const struct channel *channel)
{
    return channel->producer.oldest != NULL;
}

/* Returns the next note, borrowed until the next call, or NULL. */
struct note *channel_receive(struct channel *channel);

static inline bool channel_has_notes(const struct channel *channel)
{
    return channel->consumer.batch || !ring_is_empty(&channel->ring);
}
