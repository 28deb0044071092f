#include "tests/sim/link.h"

#include <stdlib.h>

#include "base/hash.h"

#define MAX_LATENESS_US 30000
#define ADDRESSES_SIZE  (2 * MAC_SIZE)

struct frame_in_flight {
    struct link link;
    struct instant arrival;
    struct wire_frame frame;
};

static struct frame_in_flight *flight_of(struct link *link)
{
    return CONTAINER_OF(link, struct frame_in_flight, link);
}

static bool chance(struct link_queue *queue, uint32_t thousandths)
{
    return fake_env_pick(queue->dice, 1000) < thousandths;
}

void link_queue_init(struct link_queue *queue, struct fake_env *dice, const struct link_faults *faults,
                     uint32_t delay_us)
{
    *queue = (struct link_queue){.dice = dice, .faults = faults, .delay_us = delay_us};
    list_init(&queue->frames);
}

void link_queue_clear(struct link_queue *queue)
{
    LIST_FOR_EACH_SAFE (link, &queue->frames)
        free(flight_of(link));
    list_init(&queue->frames);
}

/* Ethernet's own checksum would drop a damaged frame. This is damage on the way, which only IP's can find. */
static void damage(struct link_queue *queue, struct wire_frame *frame)
{
    size_t first = ADDRESSES_SIZE + sizeof(uint16_t);

    if (load_be16(frame->data + ADDRESSES_SIZE) == 0x0800)
        frame->data[first + fake_env_pick(queue->dice, (uint32_t)(frame->size - first))] ^=
            1 << fake_env_pick(queue->dice, 8);
}

static void launch(struct link_queue *queue, const struct wire_frame *frame)
{
    struct frame_in_flight *flight = malloc(sizeof *flight);
    uint32_t lateness_us = chance(queue, queue->faults->late) ? fake_env_pick(queue->dice, MAX_LATENESS_US) : 0;
    struct link *position = &queue->frames.ends;

    ASSERT(flight);
    flight->arrival = instant_plus_us(queue->dice->env.now, queue->delay_us + lateness_us);
    flight->frame = *frame;
    if (chance(queue, queue->faults->damaged))
        damage(queue, &flight->frame);

    while (position->previous != &queue->frames.ends && flight_of(position->previous)->arrival.us > flight->arrival.us)
        position = position->previous;
    link_insert_before(position, &flight->link);
}

void link_queue_send(struct link_queue *queue, const struct wire_frame *frame)
{
    queue->trace = hash_bytes(&(struct hash_key){{queue->trace, queue->dice->env.now.us}}, wire_bytes(frame));
    if (!chance(queue, queue->faults->lost))
        launch(queue, frame);
    if (chance(queue, queue->faults->doubled))
        launch(queue, frame);
}

bool link_queue_receive(struct link_queue *queue, struct wire_frame *frame)
{
    struct frame_in_flight *first;

    if (!instant_reached(link_queue_next_arrival(queue), queue->dice->env.now))
        return false;
    first = flight_of(list_take_first(&queue->frames));
    *frame = first->frame;
    free(first);
    return true;
}

struct instant link_queue_next_arrival(const struct link_queue *queue)
{
    return list_is_empty(&queue->frames) ? NEVER : flight_of(list_first(&queue->frames))->arrival;
}
