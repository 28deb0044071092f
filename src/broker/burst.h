/* Messages at QoS 0 that follow one another to the same topic, as from a device that empties its buffer.
 *
 * The first is routed like any other. If all its subscribers would get the next ones exactly as they were sent, and
 * have room, those are passed on as one piece: the same rights, targets and decisions would only be found again.
 */
#pragma once

#include "broker/client.h"

/* `packets` start with one of `first_size` that has just been taken. Returns how many of those behind it have been
 * taken too, and leaves their size in `size`. */
uint32_t burst_take(struct broker *broker, struct client *client, struct bytes packets, size_t first_size,
                    size_t *size);

static inline bool burst_may_start(const struct mqtt_header *header)
{
    return header->type == MQTT_PUBLISH && header->flags == 0;
}
