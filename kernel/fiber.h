/* A second thread for a core, which runs only when the first gives it a turn, and until it yields.
 *
 * The two never overlap, so they can share the core's heap. A fiber stays on one core.
 */
#pragma once

#include "base/base.h"

struct fiber {
    void *stack_top;
    void (*function)(struct fiber *fiber); /* NULL when there is nothing to run */
    void *own_place;                       /* NULL until the function has been entered */
    void *caller_place;
};

/* Its first turn enters `function`. The stack is kept for good, and has a guard below it. False without memory. */
MUST_USE bool fiber_init(struct fiber *fiber, size_t stack_size, void (*function)(struct fiber *fiber));

/* Gives it a turn. False if its function has returned. */
bool fiber_run(struct fiber *fiber);

/* For the fiber itself: ends its turn, and returns in the next. */
void fiber_yield(struct fiber *fiber);
