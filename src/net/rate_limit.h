/* A token bucket, for replies that a stranger can cause. Zeroed, it is full. */
#pragma once

#include "base/instant.h"

struct rate_limit {
    struct instant paid_until;
};

static inline bool rate_limit_allows(struct rate_limit *limit, struct instant now, uint32_t per_s, uint32_t burst)
{
    uint64_t cost_us = US_PER_S / per_s;
    uint64_t debt_us = instant_us_between(now, limit->paid_until) + cost_us;

    if (debt_us > burst * cost_us)
        return false;
    limit->paid_until = instant_plus_us(now, debt_us);
    return true;
}
