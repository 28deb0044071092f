#include "kernel/chores.h"

#include "kernel/clock.h"
#include "kernel/core.h"
#include "kernel/drivers/devices.h"

#define BUSY_INTERVAL_MS 1
#define FINISH_MAX_MS    2000
#define SOON_MS          20

static struct chore *_Atomic first;
static struct env env;
static struct instant next_poll;
static bool are_finishing;

void chores_drop_all(void)
{
    first = NULL;
}

void chores_add(struct chore *chore)
{
    for (const struct chore *each = first; each; each = each->next) {
        if (each == chore)
            return;
    }
    chore->next = first;
    first = chore;
}

struct instant chores_update_clock(void)
{
    env.now = clock_now();
    return env.now;
}

struct virtio_device *chores_take_device(enum virtio_type type)
{
    struct virtio_device *device = devices_take(type);

    if (device && device->env != &env) {
        env = *device->env;
        device->env = &env;
    }
    chores_update_clock();
    return device;
}

void chores_nudge(void)
{
    if (first)
        core_wake(0);
}

static struct instant step_all(bool only_log)
{
    struct instant deadline = NEVER;

    next_poll = instant_plus_ms(chores_update_clock(), BUSY_INTERVAL_MS);
    for (struct chore *chore = first; chore; chore = chore->next) {
        if (chore->shows_log || !only_log)
            deadline = instant_earlier(deadline, chore->step());
    }
    return deadline;
}

static bool are_ours(void)
{
    return atomic_load_explicit(&first, memory_order_relaxed) && core_index() == 0;
}

void chores_poll(struct instant now)
{
    if (are_ours() && instant_reached(next_poll, now))
        step_all(false);
}

struct instant chores_prepare_sleep(void)
{
    return are_ours() ? step_all(false) : NEVER;
}

bool chores_are_finishing(void)
{
    return are_finishing;
}

struct instant chores_finish(struct log *log)
{
    struct instant limit = instant_plus_ms(clock_now(), FINISH_MAX_MS);
    struct instant due;

    are_finishing = true;
    env.log = log;
    do
        due = step_all(true);
    while (instant_reached(due, instant_plus_ms(env.now, SOON_MS)) && !instant_reached(limit, env.now));
    return due;
}
