#include "kernel/core.h"

#include <stdatomic.h>

#include "kernel/arch.h"
#include "kernel/chores.h"
#include "kernel/clock.h"
#include "kernel/console/console.h"
#include "kernel/memory/map.h"
#include "kernel/memory/pages.h"
#include "kernel/panic.h"
#include "kernel/watchdog.h"

/* Long, since a busy host may not run a new vCPU for seconds. Only a CPU that never starts costs this. */
#define START_TIMEOUT_S 20

enum state {
    RUNNING,
    SLEEPING,
    WOKEN, /* the next sleep, or this one, is over */
};

struct core {
    _Alignas(CACHE_LINE) _Atomic enum state state;
    struct instant timer; /* when its timer will fire */
    atomic_bool online;
    atomic_bool has_job;
};

_Atomic uint32_t core_next_index = 1;
void *core_stacks[MAX_CORES];

static struct core cores[MAX_CORES];
static unsigned count = 1;
static _Atomic unsigned online_count;

static struct {
    void (*function)(void *argument);
    void *argument;
    _Atomic unsigned unfinished;
} job;

unsigned core_count(void)
{
    return count;
}

void core_on_interrupt(void)
{
    atomic_exchange(&cores[core_index()].state, WOKEN);
}

/* Setting the timer costs an exit to the host, so one that fires too soon is left alone. */
static void set_timer(struct instant deadline)
{
    struct core *core = &cores[core_index()];

    if (deadline.us < core->timer.us) {
        core->timer = deadline;
        arch_timer_set(deadline);
    }
}

void core_on_timer(void)
{
    cores[core_index()].timer = NEVER;
    set_timer(watchdog_on_timer());
}

void core_interrupt_by(struct instant deadline)
{
    arch_interrupts_disable();
    set_timer(deadline);
    arch_interrupts_enable();
}

/* Turns interrupts off. False if the sleep is over already. */
static bool fall_asleep(struct instant deadline)
{
    enum state expected = RUNNING;

    deadline = instant_earlier(deadline, chores_prepare_sleep());
    deadline = instant_earlier(deadline, console_prepare_sleep());

    arch_interrupts_disable();
    interrupt_unmask_lines();
    if (instant_reached(deadline, clock_now()) ||
        !atomic_compare_exchange_strong(&cores[core_index()].state, &expected, SLEEPING))
        return false;
    set_timer(deadline);
    return true;
}

static void wake_up(void)
{
    arch_interrupts_enable();
    atomic_exchange(&cores[core_index()].state, RUNNING);
}

void core_sleep(struct instant deadline)
{
    watchdog_rest();
    if (fall_asleep(deadline))
        arch_wait();
    wake_up();
}

enum sandbox_event core_lend_idle_time(struct user *user, struct instant deadline, struct fault *fault)
{
    enum sandbox_event event = fall_asleep(deadline) ? arch_user_run(user, fault) : SANDBOX_PREEMPTED;

    wake_up();
    return event;
}

enum sandbox_event core_lend_busy_time(struct user *user, struct instant deadline, struct fault *fault)
{
    enum sandbox_event event = SANDBOX_PREEMPTED;

    while (event == SANDBOX_PREEMPTED && !instant_reached(deadline, clock_now())) {
        arch_interrupts_disable();
        set_timer(deadline);
        event = arch_user_run(user, fault);
        arch_interrupts_enable();
    }
    return event;
}

void core_wake(unsigned core)
{
    if (atomic_exchange(&cores[core].state, WOKEN) == SLEEPING)
        arch_signal(core);
}

void core_run_on_all(void (*function)(void *argument), void *argument)
{
    ASSERT(core_index() == 0);
    job.function = function;
    job.argument = argument;
    job.unfinished = count - 1;
    for (unsigned index = 1; index < count; index++) {
        cores[index].has_job = true;
        core_wake(index);
    }
    function(argument);
    while (job.unfinished > 0)
        core_sleep(NEVER);
}

static void come_online(unsigned index)
{
    cores[index].timer = NEVER;
    arch_core_init(index);
    cores[index].online = true;
    online_count++;
    arch_interrupts_enable();
}

void core_main(unsigned index)
{
    come_online(index);
    core_wake(0);
    for (;;) {
        while (!atomic_exchange(&cores[index].has_job, false))
            core_sleep(NEVER);
        job.function(job.argument);
        if (--job.unfinished == 0)
            core_wake(0);
    }
}

static bool prepare(unsigned index)
{
    if (!core_stacks[index] && arch_core_prepare(index))
        core_stacks[index] = map_stack(CORE_STACK_SIZE);
    return core_stacks[index];
}

void core_start_first(void (*function)(void))
{
    if (!prepare(0))
        panic("there is not enough memory to start");
    come_online(0);
    arch_switch_stack(core_stacks[0], function);
}

/* The CPUs start side by side, and are numbered as they arrive, so one that stays away leaves no gap. */
void core_start_others(const struct machine *machine)
{
    unsigned wanted = MAX(machine->cpu_count, 1u);
    unsigned asked = 1;
    struct instant deadline;

    for (unsigned cpu = 0; cpu < machine->cpu_count && asked < MAX_CORES; cpu++) {
        uint64_t id = machine->cpus[cpu].id;
        bool affordable = pages_free_count() > pages_total_count() / 2;

        if (id != arch_cpu_id() && affordable && prepare(asked) && arch_cpu_start(id))
            asked++;
    }

    deadline = instant_plus_s(clock_now(), START_TIMEOUT_S);
    while (online_count < asked && !instant_reached(deadline, clock_now()))
        core_sleep(deadline);
    count = atomic_exchange(&core_next_index, MAX_CORES);
    while (online_count < count)
        core_sleep(NEVER);

    if (count < wanted)
        log_warning(&console_log, "kernel: only %u of %u CPUs are in use: the others lack memory, or did not start",
                    count, wanted);
}

void core_stop_others(void)
{
    for (unsigned index = 0; index < MAX_CORES; index++) {
        if (index != core_index() && cores[index].online)
            arch_stop(index);
    }
}
