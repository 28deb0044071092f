#include <pthread.h>

#include "kernel/core.h"
#include "tests/kernel/cases.h"

#define ROUNDS 1000

struct guarded {
    pthread_rwlock_t lock;
    volatile unsigned count;
};

static void count_under_lock(void *argument)
{
    struct guarded *guarded = argument;

    for (unsigned round = 0; round < ROUNDS; round++) {
        pthread_rwlock_wrlock(&guarded->lock);
        guarded->count++;

        /* As OpenSSL does when memory runs out, it leaves the lock held, and later comes back for it. */
        if (round % 2 == 0)
            pthread_rwlock_wrlock(&guarded->lock);
        else
            pthread_rwlock_rdlock(&guarded->lock);
        pthread_rwlock_unlock(&guarded->lock);
    }
}

void case_locks(void)
{
    struct guarded guarded = {PTHREAD_RWLOCK_INITIALIZER, 0};
    int destroyed;

    core_run_on_all(count_under_lock, &guarded);
    destroyed = pthread_rwlock_destroy(&guarded.lock);
    ASSERT(destroyed == 0 && guarded.count == ROUNDS * core_count());
}
