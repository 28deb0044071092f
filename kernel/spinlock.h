/* A lock for short stretches. Zeroed, it is open.
 *
 * It is unfair on purpose: a queue would make everyone wait for a vCPU that the host has stopped.
 */
#pragma once

#include <stdatomic.h>

#include "base/base.h"

struct spinlock {
    atomic_bool held;
};

/* For the body of a loop that waits for another core or a device. */
static inline void spin_pause(void)
{
#if defined(__aarch64__)
    __asm__ volatile("yield");
#else
    __asm__ volatile("pause");
#endif
}

MUST_USE static inline bool spinlock_try(struct spinlock *lock)
{
    return !atomic_load_explicit(&lock->held, memory_order_relaxed) &&
           !atomic_exchange_explicit(&lock->held, true, memory_order_acquire);
}

static inline void spinlock_acquire(struct spinlock *lock)
{
    while (!spinlock_try(lock))
        spin_pause();
}

static inline void spinlock_release(struct spinlock *lock)
{
    atomic_store_explicit(&lock->held, false, memory_order_release);
}
