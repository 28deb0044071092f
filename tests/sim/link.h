/* One direction of a link that delays, loses, doubles, reorders and damages frames. */
#pragma once

#include "base/list.h"
#include "tests/unit/net/wire.h"
#include "tests/unit/support/fake_env.h"

/* Chances are in thousandths, for each frame. */
struct link_faults {
    uint32_t lost;
    uint32_t doubled;
    uint32_t late;
    uint32_t damaged;
};

struct link_queue {
    struct fake_env *dice;
    const struct link_faults *faults;
    uint32_t delay_us;
    struct list frames; /* in the order of their arrival */
    uint64_t trace;     /* a hash of every frame sent, and when */
};

void link_queue_init(struct link_queue *queue, struct fake_env *dice, const struct link_faults *faults,
                     uint32_t delay_us);
void link_queue_clear(struct link_queue *queue);

void link_queue_send(struct link_queue *queue, const struct wire_frame *frame);

/* False if no frame has arrived yet. */
bool link_queue_receive(struct link_queue *queue, struct wire_frame *frame);

struct instant link_queue_next_arrival(const struct link_queue *queue);
