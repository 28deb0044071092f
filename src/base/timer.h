/* A hierarchical timer wheel with a tick of 1 ms. Setting and cancelling are O(1).
 *
 * A timer has no callback: a module keeps one wheel for each kind of timer, and asks it for the
 * expired ones. A timer never expires early. A zeroed timer is not set.
 */
#pragma once

#include "base/instant.h"
#include "base/list.h"

#define TIMER_SLOT_BITS 6
#define TIMER_SLOTS     (1u << TIMER_SLOT_BITS)
#define TIMER_LEVELS    7 /* 2^42 ms, or 139 years; later deadlines are brought forward to that */

struct timer {
    struct link link;
    uint64_t deadline_ms;
};

struct timer_wheel {
    uint64_t now_ms;
    uint64_t occupied[TIMER_LEVELS]; /* a bit for each slot that may hold timers */
    struct list slots[TIMER_LEVELS][TIMER_SLOTS];
    struct list expired;
};

/* The wheel must not move afterwards. */
void timer_wheel_init(struct timer_wheel *wheel, struct instant now);

/* Sets or moves a timer. NEVER cancels it. */
void timer_set(struct timer_wheel *wheel, struct timer *timer, struct instant deadline);

static inline void timer_cancel(struct timer *timer)
{
    link_remove(&timer->link);
}

static inline bool timer_is_set(const struct timer *timer)
{
    return link_is_listed(&timer->link);
}

/* Takes the next expired timer off the wheel, or returns NULL. */
struct timer *timer_wheel_take_expired(struct timer_wheel *wheel, struct instant now);

/* When to ask again: never later than the first deadline, but possibly earlier. */
struct instant timer_wheel_next(const struct timer_wheel *wheel);
