/* What the kernel lends the store (store/store.h): its disk, its sandbox, and a fiber to run in.
 *
 * All of it belongs to one core, and shares that core's env. The core's loop gives it turns:
 *
 *     if (!storage_turn(storage) and the core has no other work)
 *         sleep until storage_prepare_sleep(storage), at the latest
 */
#pragma once

#include "kernel/drivers/disks.h"
#include "kernel/fiber.h"
#include "kernel/sandbox/sandbox.h"
#include "store/store.h"

/* What storage needs of that loop. */
struct storage_loop {
    /* Does what the core's other work needs before a sleep, and returns when it must be awake. That may be now. */
    struct instant (*prepare_sleep)(struct storage_loop *loop);

    /* The store has flushed notes to the broker. */
    void (*wake_broker)(struct storage_loop *loop);
};

struct storage {
    struct store *store; /* NULL if the machine has no disk of ours */
    struct storage_loop *loop;
    struct store_host host;
    struct virtio_waiter waiter;
    struct sandbox_core sandbox_core;
    struct disks disks;
    struct user_sandbox sandbox;

    struct fiber fiber;
    bool has_turn;
    struct instant turn_begun;
    struct instant due; /* of the next turn, if nothing happens first */
    bool is_idle;       /* it waits for the broker, and not for the disk */

    _Alignas(CACHE_LINE) atomic_bool woken;
    atomic_bool must_stop;
    atomic_bool has_stopped;
};

/* For boot, on its core, where it sleeps while it waits for disks. It reads the layout and does not start the
 * worker. False, with the reason, if the broker must not serve. */
MUST_USE bool storage_open(struct storage *storage, struct env *env, struct storage_loop *loop, struct writer *refusal);

/* These need a store, and the first needs it attached. True if it has more work at once. */
bool storage_turn(struct storage *storage);
struct instant storage_prepare_sleep(struct storage *storage);

/* From any core: the broker has flushed notes to the store. */
void storage_wake(struct storage *storage);

/* From any core: has the store commit what it was sent, and end. True once it has, or if there is none. */
bool storage_stop(struct storage *storage);
