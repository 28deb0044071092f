#include "kernel/clock.h"

#define DIGIT_BITS 16

static _Atomic int64_t unix_time_at_zero_us;

void clock_update(struct env *env)
{
    env->now = clock_now();
    env->unix_time_s = clock_unix_time_s(env->now);
}

void clock_set_date(int64_t unix_time_s)
{
    unix_time_at_zero_us = unix_time_s * US_PER_S - (int64_t)clock_now().us;
}

void clock_step_date(int64_t step_us)
{
    unix_time_at_zero_us += step_us;
}

int64_t clock_unix_time_us(struct instant now)
{
    return unix_time_at_zero_us + (int64_t)now.us;
}

int64_t clock_unix_time_s(struct instant now)
{
    return clock_unix_time_us(now) / US_PER_S;
}

/* Long division, since the kernel links no routine that divides 128 bits. */
struct rate rate_between(uint64_t from_hz, uint64_t to_hz)
{
    struct rate rate = {.whole = to_hz / from_hz};
    uint64_t remainder = to_hz % from_hz;

    for (unsigned bits = 0; bits < 64; bits += DIGIT_BITS) {
        remainder <<= DIGIT_BITS;
        rate.fraction = rate.fraction << DIGIT_BITS | remainder / from_hz;
        remainder %= from_hz;
    }
    return rate;
}
