/* The cores, numbered from 0, which booted. Each runs one thread, on a stack of CORE_STACK_SIZE. */
#pragma once

#include "base/instant.h"
#include "kernel/firmware/machine.h"
#include "kernel/user.h"

#define CORE_STACK_SIZE (128 * KIB)

unsigned core_count(void);
unsigned core_index(void);

/* For core 0: runs `function` on every core, itself too, and returns when all have returned. */
void core_run_on_all(void (*function)(void *argument), void *argument);

/* Sleeps until the deadline (which may be NEVER), an interrupt or core_wake. One of those that came
 * since the last return makes it return at once, so none is lost. It may also return for no reason. */
void core_sleep(struct instant deadline);

/* These run user mode until it traps, or faults and so sets `fault`, or until the deadline. The first stands
 * in for core_sleep, and is ended by all that would end that. */
enum sandbox_event core_lend_idle_time(struct user *user, struct instant deadline, struct fault *fault);
enum sandbox_event core_lend_busy_time(struct user *user, struct instant deadline, struct fault *fault);

/* For the watchdog: has the timer fire no later than this, though the core is awake. */
void core_interrupt_by(struct instant deadline);

/* The woken core sees all that the caller wrote before. */
void core_wake(unsigned core);

/* For boot: the first moves the caller to core 0's own stack, and the second starts the others. */
NORETURN void core_start_first(void (*function)(void));
void core_start_others(const struct machine *machine);

/* For panic. */
void core_stop_others(void);
