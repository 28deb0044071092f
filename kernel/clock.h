/* Time, for any core. */
#pragma once

#include "base/instant.h"

/* Counts from about boot, and never goes back on any core. */
struct instant clock_now(void);

/* The date at `now`: the real-time clock as it was read at boot, plus the time since.
 * A machine with no such clock starts in 1970. */
int64_t clock_unix_time_s(struct instant now);
int64_t clock_unix_time_us(struct instant now);

/* For boot. */
void clock_set_date(int64_t unix_time_s);
