/* A bounded queue of pointers from one producer to one consumer, and the doorbell by which the
 * consumer sleeps. Zeroed, both are ready.
 *
 * No wake-up is lost because each side writes before it reads, and all four accesses are
 * sequentially consistent:
 *
 *     producer: ring_put, then doorbell_ring      consumer: doorbell_arm, then ring_is_empty
 *
 * Either the consumer sees the entry, or the producer sees the armed doorbell.
 */
#pragma once

#include <stdatomic.h>

#include "base/base.h"

#define RING_SLOTS 128u

/* The indices run freely. The slots between them keep the two cores off each other's cache line. */
struct ring {
    _Atomic uint32_t produced;
    void *slots[RING_SLOTS];
    _Atomic uint32_t consumed;
};

MUST_USE static inline bool ring_put(struct ring *ring, void *entry)
{
    uint32_t produced = atomic_load_explicit(&ring->produced, memory_order_relaxed);

    if (produced - atomic_load_explicit(&ring->consumed, memory_order_acquire) == RING_SLOTS)
        return false;
    ring->slots[produced % RING_SLOTS] = entry;
    atomic_store(&ring->produced, produced + 1);
    return true;
}

/* For the consumer. */
static inline bool ring_is_empty(const struct ring *ring)
{
    return atomic_load(&ring->produced) == atomic_load_explicit(&ring->consumed, memory_order_relaxed);
}

/* NULL if the ring is empty. */
static inline void *ring_take(struct ring *ring)
{
    uint32_t consumed = atomic_load_explicit(&ring->consumed, memory_order_relaxed);
    void *entry;

    if (ring_is_empty(ring))
        return NULL;
    entry = ring->slots[consumed % RING_SLOTS];
    atomic_store_explicit(&ring->consumed, consumed + 1, memory_order_release);
    return entry;
}

struct doorbell {
    atomic_bool armed;
};

/* The consumer is about to look at its rings one last time, and sleep. */
static inline void doorbell_arm(struct doorbell *doorbell)
{
    atomic_store(&doorbell->armed, true);
}

static inline void doorbell_disarm(struct doorbell *doorbell)
{
    if (atomic_load_explicit(&doorbell->armed, memory_order_relaxed))
        atomic_store(&doorbell->armed, false);
}

/* True if the caller must wake the consumer. Of several producers, only one is told to. */
static inline bool doorbell_ring(struct doorbell *doorbell)
{
    return atomic_load(&doorbell->armed) && atomic_exchange(&doorbell->armed, false);
}
