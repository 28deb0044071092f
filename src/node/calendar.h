/* The rules for the date and its floor, which docs/time.md explains. They read no clock and set none: each takes the
 * date as it is, and returns the step that it needs.
 *
 * The floor is a date that has surely passed. The date is never left below it, and it never goes down. So it must never
 * be raised on one clock's word alone: a floor in the future would expire every certificate for good.
 */
#pragma once

#include "base/instant.h"

enum date_source {
    DATE_FROM_MACHINE,
    DATE_FROM_FLOOR, /* the machine's clock was below it, so the true date is later by an unknown amount */
    DATE_FROM_SERVERS,
};

enum calendar_outcome {
    CALENDAR_AGREES,
    CALENDAR_STEPPED,
    CALENDAR_LIMITED, /* the step falls short of what the servers say */
    CALENDAR_BELOW_FLOOR,
};

/* Zeroed but for the first two, it is ready. */
struct calendar {
    bool has_servers;
    uint32_t max_step_s;

    enum date_source source;
    int64_t floor_s;
    struct instant floor_raised;
    int64_t lifted_s; /* how far the machine's clock is behind the date */
    bool has_heard_servers;
    bool is_confirmed; /* the last round found the date right */
    bool is_disputed;  /* the last round put it below the floor */

    int64_t steady_date_at_zero_s;
    struct instant steady_since;
};

/* At boot, for each floor that is known. */
int64_t calendar_take_floor(struct calendar *calendar, struct instant now, int64_t date_us, int64_t floor_s);

/* From time to time: raises the floor as far as is safe. */
int64_t calendar_review(struct calendar *calendar, struct instant now, int64_t date_us);

enum calendar_outcome calendar_take_vote(struct calendar *calendar, int64_t date_us, int64_t voted_us,
                                         int64_t *step_us);
