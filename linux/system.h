/* Linux's memory, randomness, clocks and standard output, in the shapes that portable code takes. */
#pragma once

#include <stdatomic.h>

#include "base/env.h"
#include "base/log_tail.h"
#include "linux/spares.h"

/* What the threads of one process may allocate together. */
struct system_budget {
    size_t capacity;
    atomic_ptrdiff_t used;
};

/* An env for one thread. */
struct system {
    struct env env;
    struct heap heap;
    struct log log;
    struct random random;
    struct spares spares;
    struct system_budget *budget;
    ptrdiff_t unreported_bytes; /* kept from the shared count until they add up */
};

/* Of all threads. */
extern struct log_tail system_log_tail;

/* A NULL budget is unlimited. The system must not move afterwards. */
void system_init(struct system *system, struct system_budget *budget);

void system_read_clocks(struct system *system);

/* The date of this process: Linux's, plus the steps so far. Linux's own is never set. */
int64_t system_date_us(void);
void system_step_date(int64_t step_us);

/* For poll and epoll_wait. */
int system_timeout_ms(struct instant now, struct instant deadline);
