/* A running clock, as a platform lends it for measuring, and the arithmetic that all measurements share. */
#pragma once

#include "base/instant.h"

#define NS_PER_US   1000u
#define SAMPLES_MAX 1000

struct stopwatch {
    struct instant (*now)(struct stopwatch *stopwatch);
};

static inline struct instant stopwatch_now(struct stopwatch *stopwatch)
{
    return stopwatch->now(stopwatch);
}

/* Never 0, so that it can be divided by. */
static inline uint64_t stopwatch_us_since(struct stopwatch *stopwatch, struct instant start)
{
    return MAX(instant_us_between(start, stopwatch_now(stopwatch)), UINT64_C(1));
}

static inline bool stopwatch_within(struct stopwatch *stopwatch, struct instant start, uint64_t ms)
{
    return stopwatch_us_since(stopwatch, start) < ms * US_PER_MS;
}

static inline uint64_t stopwatch_rate_since(struct stopwatch *stopwatch, struct instant start, uint64_t amount)
{
    return MAX(amount * US_PER_S / stopwatch_us_since(stopwatch, start), UINT64_C(1));
}

/* Kept in order. Zeroed, there are none. */
struct samples {
    size_t count;
    uint64_t values[SAMPLES_MAX];
};

/* There must be room. */
static inline void samples_add(struct samples *samples, uint64_t value)
{
    size_t place = samples->count++;

    ASSERT(place < SAMPLES_MAX);
    for (; place > 0 && samples->values[place - 1] > value; place--)
        samples->values[place] = samples->values[place - 1];
    samples->values[place] = value;
}

/* By nearest rank, for 1 to 100. 0 if there are none. */
static inline uint64_t samples_percentile(const struct samples *samples, unsigned percent)
{
    return samples->count > 0 ? samples->values[(samples->count * percent + 99) / 100 - 1] : 0;
}
