#include "node/calendar.h"

#define DAY_S INT64_C(86400)

/* Two good clocks drift this far apart between boots. */
#define DRIFT_S 300

/* A clock that is further than this from the floor may be wild. The floor follows it only once it has stood a while. */
#define NEAR_S     (31 * DAY_S)
#define STANDING_S (7 * DAY_S)

/* No broker lies unused for longer. Beyond this, neither the floor nor the date is moved in one leap. */
#define FAR_S (5 * 365 * DAY_S)

static int64_t magnitude(int64_t value)
{
    return value < 0 ? -value : value;
}

static int64_t seconds_between(struct instant start, struct instant end)
{
    return (int64_t)(instant_us_between(start, end) / US_PER_S);
}

static int64_t lift_to_floor(struct calendar *calendar, int64_t date_us)
{
    int64_t step_us = MAX(calendar->floor_s * US_PER_S - date_us, INT64_C(0));

    calendar->lifted_s += (step_us + US_PER_S - 1) / US_PER_S;
    if (calendar->lifted_s > DRIFT_S)
        calendar->source = DATE_FROM_FLOOR;
    return step_us;
}

int64_t calendar_take_floor(struct calendar *calendar, struct instant now, int64_t date_us, int64_t floor_s)
{
    calendar->floor_s = MAX(calendar->floor_s, floor_s);
    calendar->floor_raised = now;
    calendar->steady_since = now;
    return lift_to_floor(calendar, date_us);
}

static bool has_stood(struct calendar *calendar, struct instant now, int64_t date_s)
{
    int64_t date_at_zero_s = date_s - (int64_t)(now.us / US_PER_S);

    if (magnitude(date_at_zero_s - calendar->steady_date_at_zero_s) > DRIFT_S)
        calendar->steady_since = now;
    calendar->steady_date_at_zero_s = date_at_zero_s;
    return seconds_between(calendar->steady_since, now) >= STANDING_S;
}

/* The time that we have run for has passed, whatever any clock says. But where a clock that is near says that the
 * floor is ahead, that may be so. The floor then waits for it, which is how a small mistake heals. */
int64_t calendar_review(struct calendar *calendar, struct instant now, int64_t date_us)
{
    int64_t ran_s = seconds_between(calendar->floor_raised, now);
    int64_t proven_s = calendar->floor_s + ran_s;
    int64_t date_s = date_us / US_PER_S;
    bool is_plausible = date_s - proven_s <= (has_stood(calendar, now, date_s) ? FAR_S : NEAR_S);
    bool is_believed = is_plausible && (calendar->is_confirmed || !calendar->has_servers);

    if (calendar->lifted_s <= NEAR_S)
        date_s -= calendar->lifted_s;
    if (!calendar->is_disputed)
        calendar->floor_s = MAX(calendar->floor_s, is_believed ? date_s : MIN(proven_s, date_s));
    calendar->floor_raised = instant_plus_s(calendar->floor_raised, (uint64_t)ran_s);
    return lift_to_floor(calendar, date_us);
}

static bool is_far(const struct calendar *calendar, int64_t date_us)
{
    return date_us / US_PER_S - calendar->floor_s > FAR_S;
}

/* A date that was never worth anything is set, not stepped: by steps, 64 years would take months. */
static bool may_leap(const struct calendar *calendar, int64_t date_us, int64_t voted_us)
{
    bool is_worthless = calendar->source == DATE_FROM_FLOOR || is_far(calendar, date_us);

    return is_worthless && !is_far(calendar, voted_us) && !calendar->has_heard_servers;
}

enum calendar_outcome calendar_take_vote(struct calendar *calendar, int64_t date_us, int64_t voted_us, int64_t *step_us)
{
    int64_t error_us = voted_us - date_us;
    int64_t limit_us = may_leap(calendar, date_us, voted_us) ? INT64_MAX : (int64_t)calendar->max_step_s * US_PER_S;

    *step_us = 0;
    calendar->is_disputed = voted_us < (calendar->floor_s - 1) * US_PER_S;
    calendar->is_confirmed = !calendar->is_disputed && magnitude(error_us) <= US_PER_S;
    if (calendar->is_disputed)
        return CALENDAR_BELOW_FLOOR;

    calendar->has_heard_servers |= !is_far(calendar, voted_us);
    *step_us = MIN(MAX(error_us, -limit_us), limit_us);
    if (*step_us != error_us)
        return CALENDAR_LIMITED;
    calendar->source = DATE_FROM_SERVERS;
    calendar->lifted_s = 0;
    return calendar->is_confirmed ? CALENDAR_AGREES : CALENDAR_STEPPED;
}
