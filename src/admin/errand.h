/* An errand goes from the broker's core to every core in order, between their turns, and comes back.
 *
 * It is on one core at a time, and there is one under way at a time, so what it carries needs no lock. It takes no
 * memory and cannot fail. It may overtake notes that were sent before it.
 */
#pragma once

#include <stdatomic.h>

#include "base/list.h"
#include "edge/edge.h"
#include "net/net.h"

/* One core, as an errand finds it. */
struct site {
    unsigned index;
    struct env *env;
    struct edge *edge;
    struct tls_core *tls;
    struct net *net;              /* NULL where the platform has its own TCP */
    struct transport *transport;  /* either way */
    struct metrics_port *metrics; /* NULL unless metrics.enabled */
};

struct errand {
    /* On each core. After false it is called there again, in the core's next turn: that is how long work is split. */
    bool (*visit)(struct errand *errand, struct site *site);

    /* On the broker's core. The errand is the caller's again. */
    void (*done)(struct errand *errand);

    struct link link;
};

struct errands {
    void (*wake)(struct errands *errands, unsigned core);
    unsigned core_count;
    unsigned home;
    struct list waiting;
    struct errand *current; /* may be NULL */
    _Atomic unsigned stop;  /* the core that has it, or core_count when it is on its way home */
};

#define ERRANDS_AT_REST UINT32_MAX

void errands_init(struct errands *errands, unsigned core_count, unsigned home,
                  void (*wake)(struct errands *errands, unsigned core));

/* On the broker's core. The errand must last until `done`, or until all cores have stopped. */
void errand_start(struct errands *errands, struct errand *errand);

/* Each core asks in every turn, and once more after it has armed its doorbell. */
static inline bool errands_await(const struct errands *errands, unsigned core)
{
    unsigned stop = atomic_load(&errands->stop);

    return stop == core || (stop == errands->core_count && core == errands->home);
}

/* For a core that is awaited. */
void errands_serve(struct errands *errands, struct site *site);
