/* An edge's part in an orderly stop, once its gate is closed. */
#pragma once

#include "edge/edge.h"

/* Sends some more connections away, from slot `*next_slot` on, which starts at 0. True once none is left.
 * An open one is left to the broker, which first sends the acknowledgements that it owes. */
bool edge_stop(struct edge *edge, uint32_t *next_slot);
