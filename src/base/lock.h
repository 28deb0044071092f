/* For what all cores share, and each holds no longer than it takes to copy a record. Zeroed, it is free. */
#pragma once

#include <stdatomic.h>

#include "base/base.h"

struct lock {
    atomic_bool is_held;
};

static inline void lock_acquire(struct lock *lock)
{
    while (atomic_exchange_explicit(&lock->is_held, true, memory_order_acquire)) {
        while (atomic_load_explicit(&lock->is_held, memory_order_relaxed))
            continue;
    }
}

static inline void lock_release(struct lock *lock)
{
    atomic_store_explicit(&lock->is_held, false, memory_order_release);
}
