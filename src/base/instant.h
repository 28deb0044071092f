/* A point on the monotonic clock, which all cores share. It says nothing about the date. */
#pragma once

#include "base/base.h"

#define US_PER_MS 1000u
#define MS_PER_S  1000u
#define US_PER_S  1000000u

struct instant {
    uint64_t us;
};

#define NEVER ((struct instant){UINT64_MAX})

static inline struct instant instant_plus_us(struct instant start, uint64_t us)
{
    return (struct instant){start.us + us};
}

static inline struct instant instant_plus_ms(struct instant start, uint64_t ms)
{
    return instant_plus_us(start, ms * US_PER_MS);
}

static inline struct instant instant_plus_s(struct instant start, uint64_t s)
{
    return instant_plus_us(start, s * US_PER_S);
}

static inline bool instant_reached(struct instant deadline, struct instant now)
{
    return deadline.us <= now.us;
}

static inline struct instant instant_earlier(struct instant a, struct instant b)
{
    return a.us < b.us ? a : b;
}

/* 0 if `end` is not after `start`. */
static inline uint64_t instant_us_between(struct instant start, struct instant end)
{
    return end.us > start.us ? end.us - start.us : 0;
}
