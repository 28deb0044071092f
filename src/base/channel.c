#include "base/channel.h"

/* Batches double in size within a turn, so that one note costs little and a burst is dense. */
#define FIRST_BATCH_SIZE (1 * KIB)
#define FULL_BATCH_SIZE  (32 * KIB)

static size_t footprint(size_t body_size)
{
    return ALIGN_UP(sizeof(struct note) + body_size, _Alignof(struct note));
}

void channel_init_producer(struct channel *channel, struct heap *heap)
{
    channel->producer.heap = heap;
}

void channel_init_consumer(struct channel *channel, struct heap *heap)
{
    channel->consumer.heap = heap;
}

void channel_clear(struct channel *channel)
{
    do {
        channel_flush(channel);
    } while (channel_receive(channel));
}

static struct batch *add_batch(struct channel *channel, size_t needed)
{
    struct batch *newest = channel->producer.newest;
    size_t wanted = newest ? MIN(2 * (sizeof *newest + newest->capacity), FULL_BATCH_SIZE) : FIRST_BATCH_SIZE;
    size_t size = MAX(wanted, sizeof *newest + needed);
    struct batch *batch = heap_alloc(channel->producer.heap, size);

    if (!batch)
        return NULL;
    *batch = (struct batch){.capacity = size - sizeof *batch};
    if (newest)
        newest->next = batch;
    else
        channel->producer.oldest = batch;
    channel->producer.newest = batch;
    return batch;
}

static void *join_last(struct channel *channel, struct handle handle, size_t size)
{
    struct batch *batch = channel->producer.newest;
    struct note *last = channel->producer.last;

    if (!last || last->type != NOTE_DATA || last->slot != handle.slot || last->generation != handle.generation)
        return NULL;

    size_t end = (size_t)((uint8_t *)last - batch->data) + footprint(last->size + size);

    if (end > batch->capacity)
        return NULL;
    batch->size = end;
    last->size += (uint32_t)size;
    return last->body + last->size - size;
}

void *channel_add(struct channel *channel, enum note_type type, struct handle handle, size_t size)
{
    struct batch *batch = channel->producer.newest;
    void *joined = type == NOTE_DATA ? join_last(channel, handle, size) : NULL;
    struct note *note;

    if (joined)
        return joined;
    if (!batch || footprint(size) > batch->capacity - batch->size)
        batch = add_batch(channel, footprint(size));
    if (!batch)
        return NULL;

    note = (struct note *)(batch->data + batch->size);
    *note = (struct note){.size = (uint32_t)size, .slot = handle.slot, .generation = handle.generation, .type = type};
    batch->size += footprint(size);
    channel->producer.last = note;
    return note->body;
}

struct channel_mark channel_mark(const struct channel *channel)
{
    struct batch *newest = channel->producer.newest;

    return (struct channel_mark){newest, newest ? newest->size : 0};
}

void channel_take_back(struct channel *channel, struct channel_mark mark)
{
    struct batch **later = mark.batch ? &mark.batch->next : &channel->producer.oldest;

    while (*later) {
        struct batch *batch = *later;

        *later = batch->next;
        heap_free(channel->producer.heap, batch);
    }
    if (mark.batch)
        mark.batch->size = mark.size;
    channel->producer.newest = mark.batch;
    channel->producer.last = NULL;
}

bool channel_flush(struct channel *channel)
{
    bool shown = false;

    while (channel->producer.oldest) {
        struct batch *next = channel->producer.oldest->next;

        if (!ring_put(&channel->ring, channel->producer.oldest))
            return shown;
        channel->producer.oldest = next;
        shown = true;
    }
    channel->producer.newest = NULL;
    channel->producer.last = NULL;
    return shown;
}

struct note *channel_receive(struct channel *channel)
{
    struct batch *batch = channel->consumer.batch;
    struct note *note;

    if (!batch || channel->consumer.offset == batch->size) {
        heap_free(channel->consumer.heap, batch);
        batch = ring_take(&channel->ring);
        channel->consumer.batch = batch;
        channel->consumer.offset = 0;
        if (!batch)
            return NULL;
    }
    note = (struct note *)(batch->data + channel->consumer.offset);
    channel->consumer.offset += footprint(note->size);
    return note;
}
