/* The orderly stop. Each edge sends its clients away; then the broker's core waits until a backbone's cluster has what
 * they left, and until all is on the disk. */
#pragma once

#include <stdatomic.h>

#include "node/node.h"

struct node_stop {
    _Atomic(const char *) reason; /* NULL until a stop is asked for */
    atomic_bool has_begun;        /* and `ending` is set */
    enum node_ending ending;
    atomic_uint edges_done;
    atomic_bool backbone_is_done;
};

struct core_stop {
    bool has_begun;
    bool edge_is_done;
    uint32_t next_slot;
    struct instant begun;
    struct instant links_closed;
};

/* Once the stop has begun, at the end of each turn. The core must take one at least every STOP_POLL_MS. */
void stop_run(struct node_core *core);

#define STOP_POLL_MS 2
