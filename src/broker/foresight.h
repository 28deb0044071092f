/* With many subscriptions or retained topics, routing a message is a string of cache misses, each of which waits for
 * the one before. Taking the same step for several messages at once lets their misses overlap.
 *
 * This only reads, and prefetches. A packet is judged when its turn comes.
 */
#pragma once

#include "broker/state.h"

/* Looks at the first few of `packets`, if that is worth it. Returns the size of those that need no more looking at. */
size_t foresee_packets(struct broker *broker, struct bytes packets);
