/* What the broker knows of the queue of a [[bridge]], which is the session "bridge:NAME".
 *
 * A bridge is named here by its place in the configuration, which does not change within a boot.
 */
#pragma once

#include "broker/survey.h"

#define NO_BRIDGE SIZE_MAX

/* NO_BRIDGE unless it is a bridge that is configured. */
size_t bridge_queue_index(const struct broker *broker, const struct identity *identity);

/* All zeros if there is no such session. What is to be sent again counts as in flight. */
struct session_view bridge_queue_view(struct broker *broker, size_t index);

/* Messages that the queue has left out or given up since the boot, apart from those that expired. */
uint64_t bridge_queue_drops(const struct broker *broker, size_t index);

/* Ends the session and begins the next in one step, so that no message finds the bridge without its queue. False if it
 * is to be tried again. Not from inside a packet. */
MUST_USE bool bridge_queue_empty(struct broker *broker, size_t index);
