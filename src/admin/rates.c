#include "admin/rates.h"

#define MS_PER_MINUTE UINT64_C(60000)
#define HUNDREDTHS    100

/* Fractions have 16 bits. */
#define ONE (UINT64_C(1) << 16)

/* e to the power of -(elapsed / window), from the first terms of the series for its inverse. */
static uint64_t decay(uint64_t elapsed_ms, uint64_t window_ms)
{
    uint64_t exponent = MIN(elapsed_ms, 32 * window_ms) * ONE / window_ms;
    uint64_t term = ONE;
    uint64_t sum = ONE;

    for (uint64_t n = 1; n <= 8; n++) {
        term = term * exponent / ONE / n;
        sum += term;
    }
    return ONE * ONE / sum;
}

void rates_sample(struct rates *rates, const struct broker_stats *stats, struct instant now)
{
    static const uint64_t window_minutes[RATE_WINDOWS] = {1, 5, 15};
    const uint64_t totals[RATE_COUNT] = {
        [RATE_PACKETS_RECEIVED] = stats->packets_received,
        [RATE_PACKETS_SENT] = stats->messages_sent + stats->replies_sent,
        [RATE_PUBLISH_RECEIVED] = stats->messages_received,
        [RATE_PUBLISH_SENT] = stats->messages_sent,
        [RATE_PUBLISH_DROPPED] = broker_stats_dropped(stats),
        [RATE_BYTES_RECEIVED] = stats->bytes_received,
        [RATE_BYTES_SENT] = stats->bytes_sent,
        [RATE_CONNECTIONS] = stats->connections_opened,
    };
    uint64_t elapsed_ms = MAX(instant_us_between(rates->sampled, now) / US_PER_MS, UINT64_C(1));

    for (size_t window = 0; window < RATE_WINDOWS; window++) {
        uint64_t kept = decay(elapsed_ms, window_minutes[window] * MS_PER_MINUTE);

        for (enum rate rate = 0; rate < RATE_COUNT; rate++) {
            uint64_t latest = (totals[rate] - rates->totals[rate]) * MS_PER_MINUTE * HUNDREDTHS / elapsed_ms;
            uint64_t *average = &rates->averages[rate][window];

            *average = (*average * kept + latest * (ONE - kept)) / ONE;
        }
    }
    memcpy(rates->totals, totals, sizeof totals);
    rates->sampled = now;
}
