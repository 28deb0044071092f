#include "kernel/storage.h"

#include "kernel/clock.h"
#include "kernel/core.h"
#include "kernel/install/trial.h"

/* The store's 64 KiB, and room for the drivers below it. */
#define STACK_SIZE (96 * KIB)

/* The store offers to yield after every small step, and a turn of the core's other work may be long. */
#define TURN_US 200

static void end_turn(struct storage *storage, struct instant due)
{
    storage->due = due;
    if (storage->has_turn)
        fiber_yield(&storage->fiber);
    else
        core_sleep(storage_prepare_sleep(storage));
    clock_update(storage->host.env);
}

static struct instant tell_time(struct virtio_waiter *waiter)
{
    (void)waiter;
    return clock_now();
}

static void pause_for_disk(struct virtio_waiter *waiter, struct instant deadline)
{
    end_turn(CONTAINER_OF(waiter, struct storage, waiter), deadline);
}

static void yield_for_sandbox(struct sandbox_core *core)
{
    end_turn(CONTAINER_OF(core, struct storage, sandbox_core), clock_now());
}

static struct instant prepare_for_worker(struct sandbox_core *core)
{
    struct storage *storage = CONTAINER_OF(core, struct storage, sandbox_core);

    clock_update(storage->host.env);
    return instant_earlier(storage->loop->prepare_sleep(storage->loop),
                           disks_prepare_sleep(&storage->disks, storage->host.env->now));
}

static void yield_for_store(struct store_host *host)
{
    struct storage *storage = CONTAINER_OF(host, struct storage, host);

    clock_update(host->env);
    if (storage->has_turn && instant_us_between(storage->turn_begun, host->env->now) >= TURN_US)
        end_turn(storage, host->env->now);
}

static bool is_due(struct storage *storage)
{
    return instant_reached(storage->due, storage->host.env->now) || (storage->is_idle && storage->woken);
}

static bool wait_for_broker(struct store_host *host, struct instant deadline)
{
    struct storage *storage = CONTAINER_OF(host, struct storage, host);

    storage->is_idle = true;
    end_turn(storage, deadline);
    storage->is_idle = false;
    atomic_exchange(&storage->woken, false);
    return !storage->must_stop;
}

static void wake_broker(struct store_host *host)
{
    struct storage_loop *loop = CONTAINER_OF(host, struct storage, host)->loop;

    loop->wake_broker(loop);
}

static void serve(struct fiber *fiber)
{
    struct storage *storage = CONTAINER_OF(fiber, struct storage, fiber);

    trial_serve(storage->store, &storage->host);
    store_serve(storage->store);
    storage->due = NEVER;
    storage->has_stopped = true;
}

/* While it waits for the disk it gets every turn, in which it looks at the queue. */
bool storage_turn(struct storage *storage)
{
    if (storage->is_idle && !is_due(storage))
        return false;

    storage->turn_begun = clock_now();
    storage->has_turn = true;
    fiber_run(&storage->fiber);
    storage->has_turn = false;
    return is_due(storage);
}

struct instant storage_prepare_sleep(struct storage *storage)
{
    struct instant now = storage->host.env->now;

    return is_due(storage) ? now : instant_earlier(storage->due, disks_prepare_sleep(&storage->disks, now));
}

void storage_wake(struct storage *storage)
{
    if (!atomic_exchange(&storage->woken, true))
        core_wake(storage->waiter.core);
}

bool storage_stop(struct storage *storage)
{
    if (storage->store && !atomic_exchange(&storage->must_stop, true))
        storage_wake(storage);
    return !storage->store || storage->has_stopped;
}

static const char *prepare_to_serve(struct storage *storage)
{
    size_t heap_size = sandbox_heap_size(storage->host.env->heap->capacity);

    if (!fiber_init(&storage->fiber, STACK_SIZE, serve))
        return "there is too little memory";
    return user_sandbox_init(&storage->sandbox, &storage->sandbox_core, heap_size);
}

bool storage_open(struct storage *storage, struct env *env, struct storage_loop *loop, struct writer *refusal)
{
    const char *problem;

    *storage = (struct storage){
        .loop = loop,
        .host = {env, NULL, &storage->sandbox.sandbox, yield_for_store, wait_for_broker, wake_broker},
        .waiter = {tell_time, pause_for_disk, core_index()},
        .sandbox_core = {prepare_for_worker, yield_for_sandbox},
        .disks = {.env = env, .waiter = &storage->waiter},
    };
    if (!disks_search(&storage->disks, refusal))
        return false;
    if (!storage->disks.ours)
        return true;

    problem = prepare_to_serve(storage);
    if (problem) {
        write_format(refusal, "the store's worker cannot be loaded: %s", problem);
        return false;
    }
    storage->host.disk = &storage->disks.ours->disk;
    storage->store = store_open(&storage->host, STORE_SERVE, refusal);
    return storage->store;
}
