/* Measures for how long a core has really run, for the watchdog in node/watch.c, and ends a turn that never would.
 *
 * While a core is busy its timer ticks, and each tick that comes on time adds to env->ran_us. So a vCPU that its host
 * stops is charged for one late tick, however long it was away. A core that sleeps has no ticks.
 */
#pragma once

#include "base/watch.h"

/* For boot: panics unless this core gets to watchdog_start in time. */
void watchdog_limit_boot(uint64_t limit_s);

/* On the core whose env this is, once it has its watch. */
void watchdog_start(struct env *env);

/* Before each turn, once the env's clocks are set; and before each sleep. */
void watchdog_begin_turn(void);
void watchdog_rest(void);

/* In interrupt context. Returns when the timer must fire again. */
struct instant watchdog_on_timer(void);
