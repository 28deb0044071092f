/* Time, for any core. */
#pragma once

#include "base/env.h"

/* Counts from about boot, and never goes back on any core. */
struct instant clock_now(void);

/* The date at `now`: the real-time clock as it was read at boot, plus the time and the steps since.
 * A machine with no such clock starts in 1970. */
int64_t clock_unix_time_s(struct instant now);
int64_t clock_unix_time_us(struct instant now);

/* Sets both of the env's clocks. */
void clock_update(struct env *env);

/* The real-time clock is never set. */
void clock_step_date(int64_t step_us);

/* For boot. */
void clock_set_date(int64_t unix_time_s);

/* Converts ticks at one rate to ticks at another, with no division. */
struct rate {
    uint64_t whole;
    uint64_t fraction; /* in units of 2^-64 */
};

/* `from_hz` is above 0 and below 2^48. */
struct rate rate_between(uint64_t from_hz, uint64_t to_hz);

static inline uint64_t rate_convert(struct rate rate, uint64_t ticks)
{
    return ticks * rate.whole + (uint64_t)((unsigned __int128)ticks * rate.fraction >> 64);
}
