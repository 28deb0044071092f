/* Each lock lives at the start of the C library's type for it, whose initialiser is all zeros. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "kernel/core.h"
#include "kernel/image.h"
#include "kernel/spinlock.h"

#define KEYS_MAX 512 /* OpenSSL takes a few for each library context, and there is one of those for each core */

enum once_state {
    ONCE_NEW = PTHREAD_ONCE_INIT,
    ONCE_RUNNING,
    ONCE_DONE,
};

static atomic_bool keys_in_use[KEYS_MAX];
static void **_Atomic key_values[MAX_CORES]; /* each made when its core first stores one */

pthread_t pthread_self(void)
{
    return (pthread_t)&key_values[core_index()];
}

CALLS_UNCHECKED int pthread_once(pthread_once_t *once, void (*function)(void))
{
    atomic_int *state = (atomic_int *)once;
    int expected = ONCE_NEW;

    if (LIKELY(atomic_load_explicit(state, memory_order_acquire) == ONCE_DONE))
        return 0;
    if (atomic_compare_exchange_strong(state, &expected, ONCE_RUNNING)) {
        function();
        atomic_store_explicit(state, ONCE_DONE, memory_order_release);
    }
    while (atomic_load_explicit(state, memory_order_acquire) != ONCE_DONE)
        spin_pause();
    return 0;
}

/* No core ever exits, so no destructor ever runs. */
int pthread_key_create(pthread_key_t *key, void (*destructor)(void *))
{
    (void)destructor;
    for (unsigned i = 0; i < KEYS_MAX; i++) {
        if (!atomic_exchange(&keys_in_use[i], true)) {
            *key = i;
            return 0;
        }
    }
    return EAGAIN;
}

int pthread_key_delete(pthread_key_t key)
{
    for (unsigned core = 0; core < MAX_CORES; core++) {
        void **values = atomic_load(&key_values[core]);

        if (values)
            values[key] = NULL;
    }
    atomic_store(&keys_in_use[key], false);
    return 0;
}

void *pthread_getspecific(pthread_key_t key)
{
    void **values = atomic_load_explicit(&key_values[core_index()], memory_order_relaxed);

    return values ? values[key] : NULL;
}

int pthread_setspecific(pthread_key_t key, const void *value)
{
    void **values = atomic_load_explicit(&key_values[core_index()], memory_order_relaxed);

    if (!values) {
        values = calloc(KEYS_MAX, sizeof *values);
        if (!values)
            return ENOMEM;
        atomic_store(&key_values[core_index()], values);
    }
    values[key] = (void *)value;
    return 0;
}

int pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attributes)
{
    atomic_init(&((struct spinlock *)mutex)->held, false);
    return attributes ? EINVAL : 0;
}

int pthread_mutex_destroy(pthread_mutex_t *mutex)
{
    return atomic_load(&((struct spinlock *)mutex)->held) ? EBUSY : 0;
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    spinlock_acquire((struct spinlock *)mutex);
    return 0;
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    spinlock_release((struct spinlock *)mutex);
    return 0;
}

int pthread_rwlock_init(pthread_rwlock_t *lock, const pthread_rwlockattr_t *attributes)
{
    atomic_init((atomic_int *)lock, 0);
    return attributes ? EINVAL : 0;
}

int pthread_rwlock_destroy(pthread_rwlock_t *lock)
{
    return atomic_load((atomic_int *)lock) != 0 ? EBUSY : 0;
}

/* A lock's state counts its readers, or is negative and names its writer.
 *
 * OpenSSL 3.5 leaves a write lock held if memory runs out while it grows its cache of decoders. So a core
 * that finds a lock in its own name takes it anew, where it would otherwise wait for itself for ever. */
static int as_writer(void)
{
    return -1 - (int)core_index();
}

/* A waiting writer does not hold readers back, because a reader may take the lock a second time. */
int pthread_rwlock_rdlock(pthread_rwlock_t *lock)
{
    atomic_int *state = (atomic_int *)lock;

    for (;; spin_pause()) {
        int seen = atomic_load_explicit(state, memory_order_relaxed);

        if ((seen >= 0 || seen == as_writer()) && atomic_compare_exchange_weak(state, &seen, MAX(seen, 0) + 1))
            return 0;
    }
}

int pthread_rwlock_wrlock(pthread_rwlock_t *lock)
{
    atomic_int *state = (atomic_int *)lock;

    for (;; spin_pause()) {
        int seen = atomic_load_explicit(state, memory_order_relaxed);

        if ((seen == 0 || seen == as_writer()) && atomic_compare_exchange_weak(state, &seen, as_writer()))
            return 0;
    }
}

int pthread_rwlock_unlock(pthread_rwlock_t *lock)
{
    atomic_int *state = (atomic_int *)lock;

    if (atomic_load_explicit(state, memory_order_relaxed) < 0)
        atomic_store_explicit(state, 0, memory_order_release);
    else
        atomic_fetch_sub_explicit(state, 1, memory_order_release);
    return 0;
}

/* A condition is a count of its signals. Each wakes all who wait, which POSIX allows. */
int pthread_cond_init(pthread_cond_t *condition, const pthread_condattr_t *attributes)
{
    atomic_init((atomic_uint *)condition, 0);
    return attributes ? EINVAL : 0;
}

int pthread_cond_destroy(pthread_cond_t *condition)
{
    (void)condition;
    return 0;
}

int pthread_cond_broadcast(pthread_cond_t *condition)
{
    atomic_fetch_add((atomic_uint *)condition, 1);
    return 0;
}

int pthread_cond_signal(pthread_cond_t *condition)
{
    return pthread_cond_broadcast(condition);
}

int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    atomic_uint *signals = (atomic_uint *)condition;
    unsigned seen = atomic_load(signals);

    pthread_mutex_unlock(mutex);
    while (atomic_load(signals) == seen)
        spin_pause();
    return pthread_mutex_lock(mutex);
}
