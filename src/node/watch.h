/* A core's watch over itself: for handlers that hold it too long, and for stalls, in which its host does not run it. */
#pragma once

#include <stdatomic.h>

#include "base/watch.h"

struct node_core;

/* Asks the cores that this one depends on to take a turn. */
struct roll_call {
    struct instant begun;    /* NEVER if none is under way */
    struct instant answered; /* by all; NEVER until then */
};

struct core_watch {
    struct watch watch;
    struct instant turn_due; /* the start of this turn, or the end of the sleep that follows it */
    uint64_t own_delay_us;   /* what handlers were charged in this turn */
    struct instant next_overrun_line;
    struct instant next_stall_line;

    uint64_t overruns;
    uint64_t stalls;
    uint64_t longest_stall_us;

    struct roll_call hearing;
    struct instant heard_until;
    struct roll_call check;

    /* Other cores read these. */
    _Atomic uint32_t turn_begun_ms;     /* wraps */
    _Atomic uint32_t recovers_until_ms; /* from its last stall; wraps */
    atomic_bool is_recovering;
};

void watch_init(struct node_core *core);
void watch_begin_turn(struct node_core *core);

/* `deadline` is when the core means to be awake again. */
void watch_note_sleep(struct node_core *core, struct instant deadline);
