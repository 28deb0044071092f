#include "node/internal.h"

/* How many times the limit is allowed to work that is long by nature. */
#define LONG_WORK_FACTOR 50

#define STALL_MS        250
#define LINE_INTERVAL_S 10

/* A hearing gives what the host had queued this long to arrive. After a stall it also gives peers as long as that
 * lasted, since their TCP has backed off by as much. On a host that never stops stalling, it ends all the same. */
#define HEARING_MS      200
#define RECOVERY_MAX_MS 5000
#define HEARING_MAX_S   30

static const char *const handler_names[] = {
    [HANDLER_INPUT] = "a connection's input",    [HANDLER_ARRIVAL] = "a handshake or password check",
    [HANDLER_PACKETS] = "a client's packets",    [HANDLER_TURN] = "frames, timers or sending",
    [HANDLER_ERRAND] = "the store or a command",
};

static struct node_core *core_of(struct watch *watch)
{
    return CONTAINER_OF(watch, struct node_core, watch.watch);
}

static uint32_t ms_of(struct instant instant)
{
    return (uint32_t)(instant.us / US_PER_MS);
}

static bool is_before(uint32_t a_ms, uint32_t b_ms)
{
    return (int32_t)(a_ms - b_ms) < 0;
}

static bool may_log(struct instant *next, struct instant now)
{
    if (!instant_reached(*next, now))
        return false;
    *next = instant_plus_s(now, LINE_INTERVAL_S);
    return true;
}

static bool judge(struct watch *watch, enum handler handler)
{
    struct node_core *core = core_of(watch);
    const struct config_watchdog *config = &core->node->config->watchdog;
    bool is_long = handler == HANDLER_ARRIVAL || handler == HANDLER_ERRAND;
    uint64_t limit_ms = (uint64_t)config->limit_ms * (is_long ? LONG_WORK_FACTOR : 1);
    uint64_t ran_us = core->env->ran_us;
    bool resets = config->action == WATCHDOG_RESET && handler != HANDLER_ERRAND;

    core->env->ran_us = 0;
    core->watch.own_delay_us += ran_us;
    if (ran_us <= limit_ms * US_PER_MS)
        return false;

    core->watch.overruns++;
    if (may_log(&core->watch.next_overrun_line, core->env->now) || resets)
        log_line(core->env->log, config->action == WATCHDOG_LOG ? LOG_INFO : LOG_WARNING,
                 "watchdog: core %u spent about %llu ms on %s, and the limit is %llu ms", core->index,
                 (unsigned long long)(ran_us / US_PER_MS), handler_names[handler], (unsigned long long)limit_ms);
    if (resets)
        node_stop(core->node, NODE_REBOOT, "watchdog.action is \"reset\"");
    return config->action == WATCHDOG_DROP;
}

static void note_stall(struct node_core *core, uint64_t late_us)
{
    struct core_watch *watch = &core->watch;
    uint32_t away_ms = (uint32_t)MIN((late_us - MIN(late_us, watch->own_delay_us)) / US_PER_MS, (uint64_t)UINT32_MAX);

    /* Peers need as long to recover from a delay of our own making. */
    watch->recovers_until_ms = ms_of(core->env->now) + (uint32_t)MIN(late_us / US_PER_MS, (uint64_t)RECOVERY_MAX_MS);
    watch->is_recovering = true;
    if (away_ms < STALL_MS)
        return;

    watch->stalls++;
    watch->longest_stall_us = MAX(watch->longest_stall_us, (uint64_t)away_ms * US_PER_MS);
    if (may_log(&watch->next_stall_line, core->env->now))
        log_info(core->env->log, "watchdog: the host did not run core %u for %u ms", core->index, away_ms);
}

void watch_begin_turn(struct node_core *core)
{
    struct core_watch *watch = &core->watch;
    struct instant now = core->env->now;
    uint64_t late_us = instant_us_between(watch->turn_due, now);

    watch_handler_ended(core->env, HANDLER_ERRAND);
    if (UNLIKELY(late_us >= STALL_MS * US_PER_MS))
        note_stall(core, late_us);
    else if (UNLIKELY(watch->is_recovering) && !is_before(ms_of(now), watch->recovers_until_ms))
        watch->is_recovering = false;
    watch->turn_due = now;
    watch->own_delay_us = 0;
    atomic_store_explicit(&watch->turn_begun_ms, ms_of(now), memory_order_release);
}

void watch_note_sleep(struct node_core *core, struct instant deadline)
{
    core->watch.turn_due.us = MAX(deadline.us, core->env->now.us);
}

/* An edge needs the cores of the network and the broker, and the broker needs every edge. */
static bool depends_on(const struct node_core *core, unsigned other)
{
    return core->broker || other == core->index || other == NETWORK_CORE || other == core->node->broker_core;
}

/* Begins one if none is under way, and wakes those who have yet to answer. */
static bool call_roll(struct node_core *core, struct roll_call *call)
{
    struct node *node = core->node;
    bool all_answered = true;

    if (call->begun.us == NEVER.us)
        *call = (struct roll_call){core->env->now, NEVER};
    if (call->answered.us != NEVER.us)
        return true;
    for (unsigned i = 0; i < node->core_count; i++) {
        /* Unsigned, so that a core which has slept for weeks is not taken to be ahead. */
        uint32_t since_ms = node->cores[i].watch.turn_begun_ms - ms_of(call->begun);

        if (depends_on(core, i) && since_ms > ms_of(core->env->now) - ms_of(call->begun) + HEARING_MAX_S * MS_PER_S) {
            all_answered = false;
            node->platform->wake(node->platform, i);
        }
    }
    if (all_answered)
        call->answered = core->env->now;
    return all_answered;
}

static bool any_is_recovering(const struct node_core *core)
{
    for (unsigned i = 0; i < core->node->core_count; i++) {
        const struct core_watch *other = &core->node->cores[i].watch;

        if (depends_on(core, i) && other->is_recovering && is_before(ms_of(core->env->now), other->recovers_until_ms))
            return true;
    }
    return false;
}

/* A core that was stopped in its sleep does not know it, and shows it only by a late answer. */
static bool hearing_is_over(struct node_core *core, struct roll_call *hearing)
{
    struct instant now = core->env->now;
    uint64_t waited_us;

    if (!call_roll(core, hearing))
        return instant_reached(instant_plus_s(hearing->begun, HEARING_MAX_S), now);
    waited_us = MIN(instant_us_between(hearing->begun, hearing->answered), (uint64_t)RECOVERY_MAX_MS * US_PER_MS);
    if (instant_us_between(hearing->answered, now) < HEARING_MS * US_PER_MS + waited_us)
        return false;
    return !any_is_recovering(core) || instant_reached(instant_plus_s(hearing->begun, HEARING_MAX_S), now);
}

static bool has_listened(struct watch *watch, struct instant since)
{
    struct node_core *core = core_of(watch);
    struct core_watch *own = &core->watch;

    if (!instant_reached(since, own->heard_until) && hearing_is_over(core, &own->hearing)) {
        own->heard_until = own->hearing.begun;
        own->hearing.begun = NEVER;
    }
    return instant_reached(since, own->heard_until);
}

static bool misses_a_core(struct watch *watch)
{
    struct node_core *core = core_of(watch);
    struct roll_call *check = &core->watch.check;

    if (!call_roll(core, check))
        return instant_reached(instant_plus_ms(check->begun, STALL_MS), core->env->now);

    /* However many ask, the others are woken only a few times a second. */
    if (instant_reached(instant_plus_ms(check->begun, WATCH_RETRY_MS), core->env->now))
        check->begun = NEVER;
    return false;
}

void watch_init(struct node_core *core)
{
    struct core_watch *watch = &core->watch;

    watch->watch = (struct watch){judge, has_listened, misses_a_core, core->node->config->watchdog.limit_ms};
    watch->turn_due = NEVER;
    watch->hearing.begun = NEVER;
    watch->check.begun = NEVER;
    core->env->watch = &watch->watch;
}
