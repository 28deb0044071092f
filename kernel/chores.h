/* Core 0's work beside serving: the screen, the keyboards and the small virtio devices.
 *
 * Each chore takes one short step before core 0 sleeps, and one each millisecond while it is busy. So they go on in
 * whatever loop that core is in. None allocates from a heap, which is parked during a sleep. With no chore, all this
 * costs a load.
 */
#pragma once

#include "kernel/drivers/virtio/device.h"

struct chore {
    /* Returns when it is next due: now, if it has more to do. It is also called at other times. */
    struct instant (*step)(void);
    bool shows_log; /* it goes on after a panic, so it takes no lock */
    struct chore *next;
};

/* A second call for the same chore does nothing. */
void chores_add(struct chore *chore);

/* As devices_take, for a chore: the clock of the device's env is then right at each step. */
struct virtio_device *chores_take_device(enum virtio_type type);

/* Sets that clock, for a driver that is called outside a step, and returns it. */
struct instant chores_update_clock(void);

/* For any core: something has changed that a chore shows. */
void chores_nudge(void);

/* For any core. The first is for each turn of a loop that may not sleep; core_sleep calls the second. */
void chores_poll(struct instant now);
struct instant chores_prepare_sleep(void);

/* For the core that has stopped the others: gives the chores that show the log up to two seconds to catch up.
 * Returns when to call it again. */
struct instant chores_finish(struct log *log);

/* Whether that has been called: a chore then need not leave time for other work. */
bool chores_are_finishing(void);

/* For when one of them may have faulted. */
void chores_drop_all(void);
