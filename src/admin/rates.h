/* Mosquitto's $SYS/broker/load: how much happens in a minute, as a moving average over 1, 5 and 15 minutes.
 *
 * It needs no timer. While the broker's core sleeps, nothing is counted that a sample could miss.
 */
#pragma once

#include "broker/broker.h"

#define RATE_WINDOWS    3
#define RATE_INTERVAL_S 5

enum rate {
    RATE_PACKETS_RECEIVED,
    RATE_PACKETS_SENT,
    RATE_PUBLISH_RECEIVED,
    RATE_PUBLISH_SENT,
    RATE_PUBLISH_DROPPED,
    RATE_BYTES_RECEIVED,
    RATE_BYTES_SENT,
    RATE_CONNECTIONS,
    RATE_COUNT,
};

struct rates {
    struct instant sampled;
    uint64_t totals[RATE_COUNT];
    uint64_t averages[RATE_COUNT][RATE_WINDOWS]; /* in hundredths */
};

void rates_sample(struct rates *rates, const struct broker_stats *stats, struct instant now);

/* For every turn. */
static inline void rates_update(struct rates *rates, struct broker *broker, struct instant now)
{
    if (UNLIKELY(instant_reached(instant_plus_s(rates->sampled, RATE_INTERVAL_S), now)))
        rates_sample(rates, broker_stats(broker), now);
}
