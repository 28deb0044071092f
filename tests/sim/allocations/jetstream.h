/* A NATS server on the neighbour (neighbours.h), with as much of JetStream as one node's backbone asks for.
 *
 * tests/system has the backbone beside the real one. This one keeps what it is given, and never fails by itself.
 */
#pragma once

#include "backbone/line.h"
#include "tests/sim/fleet.h"

struct jetstream {
    bool is_silent;                      /* it reads nothing meanwhile */
    void (*stored)(struct bytes record); /* called for each that the node appends, or NULL */
};

extern struct jetstream jetstream;

/* Starts the neighbours, and gives the node a backbone that shares `filters`, which are borrowed. */
void jetstream_start(struct world *world, struct bytes_list filters);
void jetstream_stop(void);

/* As another node would. */
void jetstream_append(enum line_stream id, struct bytes record);

/* As if it were deleted, and made again. */
void jetstream_replace(enum line_stream id);

bool jetstream_holds(enum line_stream id, const char *text);
