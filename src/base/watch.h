/* What portable code asks of the watchdog, and of the watch for stalls. docs/time.md has the rules.
 *
 * The node answers for each of its cores. In an env without a watch, nothing is ever late.
 */
#pragma once

#include "base/env.h"

enum handler {
    HANDLER_INPUT,   /* the edge, for what one connection sent */
    HANDLER_ARRIVAL, /* a step of a handshake or password check, which is long by nature */
    HANDLER_PACKETS, /* the broker, for what one connection sent */
    HANDLER_TURN,    /* frames, timers and sending, which are no one connection's */
    HANDLER_ERRAND,  /* the store and operators' commands, which may be long too */
};

struct watch {
    bool (*judge)(struct watch *watch, enum handler handler);
    bool (*has_listened)(struct watch *watch, struct instant since);
    bool (*misses_a_core)(struct watch *watch);
    uint32_t limit_ms;
};

/* Charges the handler that has just returned with all since the last call. True if its connection must end. */
static inline bool watch_handler_ended(struct env *env, enum handler handler)
{
    return UNLIKELY(env->ran_us != 0) && env->watch && env->watch->judge(env->watch, handler);
}

/* A peer that let `deadline` pass may have been on time, and we may have been stopped. So this is true only once we
 * have run for long enough since then to have heard it. Until then, ask again every WATCH_RETRY_MS. */
static inline bool watch_may_blame(struct env *env, struct instant deadline)
{
    return !env->watch || env->watch->has_listened(env->watch, deadline);
}

#define WATCH_RETRY_MS 50

/* For those who wait on another core, and ask a few times a second: whether one of them is not being run. */
static inline bool watch_misses_a_core(struct env *env)
{
    return env->watch && env->watch->misses_a_core(env->watch);
}
