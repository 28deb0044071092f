#include "kernel/watchdog.h"

#include <stdatomic.h>

#include "kernel/clock.h"
#include "kernel/core.h"
#include "kernel/panic.h"

#define TICKS_PER_LIMIT 4

/* A late tick shows only that the core runs now, and so counts for little. */
#define LATE_TICK_SHARE 8

/* A turn that has run for this long, and for this many times the limit on top, will never end. */
#define HANG_US     (2 * US_PER_S)
#define HANG_FACTOR 1000

/* On a busy host every tick is late. So this much of the lateness does count towards a hang. */
#define HANG_LATENESS_US (UINT64_C(5) * US_PER_MS)

/* Only its own core touches it, but from interrupts too. */
struct watchdog {
    _Alignas(CACHE_LINE) struct env *env;
    uint64_t tick_us;
    uint64_t hang_us;
    volatile bool is_busy;
    volatile bool is_ticking;
    volatile uint64_t turn_ran_us;
    struct instant next_tick;
    volatile uint64_t boot_limit_s; /* 0 for none */
};

static struct watchdog watchdogs[MAX_CORES];

void watchdog_limit_boot(uint64_t limit_s)
{
    struct watchdog *watchdog = &watchdogs[core_index()];

    watchdog->next_tick = instant_plus_s(clock_now(), limit_s);
    atomic_signal_fence(memory_order_seq_cst);
    watchdog->boot_limit_s = limit_s;
    core_interrupt_by(watchdog->next_tick);
}

static struct instant check_boot(struct watchdog *watchdog)
{
    uint64_t limit_s = watchdog->boot_limit_s;

    if (!instant_reached(watchdog->next_tick, clock_now()))
        return watchdog->next_tick;
    watchdog->boot_limit_s = 0;
    panic("watchdog: the kernel is not ready after %lu s", limit_s);
}

void watchdog_start(struct env *env)
{
    struct watchdog *watchdog = &watchdogs[core_index()];
    uint64_t limit_us = (uint64_t)env->watch->limit_ms * US_PER_MS;

    watchdog->boot_limit_s = 0;
    watchdog->env = env;
    watchdog->tick_us = limit_us / TICKS_PER_LIMIT;
    watchdog->hang_us = HANG_US + HANG_FACTOR * limit_us;
}

void watchdog_begin_turn(void)
{
    struct watchdog *watchdog = &watchdogs[core_index()];

    watchdog->turn_ran_us = 0;
    watchdog->is_busy = true;
    if (LIKELY(watchdog->is_ticking))
        return;
    watchdog->next_tick = instant_plus_us(watchdog->env->now, watchdog->tick_us);
    atomic_signal_fence(memory_order_seq_cst);
    watchdog->is_ticking = true;
    core_interrupt_by(watchdog->next_tick);
}

void watchdog_rest(void)
{
    watchdogs[core_index()].is_busy = false;
}

struct instant watchdog_on_timer(void)
{
    struct watchdog *watchdog = &watchdogs[core_index()];
    struct instant now;
    uint64_t late_us;
    uint64_t ran_us;

    if (watchdog->boot_limit_s > 0)
        return check_boot(watchdog);
    if (!watchdog->is_busy)
        watchdog->is_ticking = false;
    if (!watchdog->is_ticking)
        return NEVER;
    now = clock_now();
    if (!instant_reached(watchdog->next_tick, now))
        return watchdog->next_tick;

    late_us = instant_us_between(watchdog->next_tick, now);
    ran_us = late_us <= watchdog->tick_us ? watchdog->tick_us : watchdog->tick_us / LATE_TICK_SHARE;

    /* A handler may have begun just before its first tick, so that one only marks it. */
    watchdog->env->ran_us += watchdog->env->ran_us == 0 ? 1 : ran_us;
    watchdog->turn_ran_us += watchdog->tick_us + MIN(late_us, HANG_LATENESS_US);
    if (watchdog->turn_ran_us >= watchdog->hang_us)
        panic("watchdog: a handler has run for %lu s, and has not returned", watchdog->turn_ran_us / US_PER_S);
    watchdog->next_tick = instant_plus_us(now, watchdog->tick_us);
    return watchdog->next_tick;
}
