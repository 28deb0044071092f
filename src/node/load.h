/* How much of its time a core is awake. The clocks stand still during a turn, so it is what lies between sleeps. */
#pragma once

#include "base/instant.h"

#define LOAD_WINDOW_S 2

struct load {
    struct instant last_turn;
    bool may_have_slept; /* since then */
    uint64_t busy_us;
    struct instant window_start;
    uint64_t busy_before_window_us;
    unsigned percent; /* in the last window that has ended */
};

static inline struct load load_from(struct instant now)
{
    return (struct load){.last_turn = now, .window_start = now};
}

/* At the start of each turn. */
static inline void load_note_turn(struct load *load, struct instant now)
{
    uint64_t window_us = instant_us_between(load->window_start, now);

    if (!load->may_have_slept)
        load->busy_us += instant_us_between(load->last_turn, now);
    load->may_have_slept = false;
    load->last_turn = now;
    if (LIKELY(window_us < (uint64_t)LOAD_WINDOW_S * US_PER_S))
        return;
    load->percent = (unsigned)((load->busy_us - load->busy_before_window_us) * 100 / window_us);
    load->window_start = now;
    load->busy_before_window_us = load->busy_us;
}
