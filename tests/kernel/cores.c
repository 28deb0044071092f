#include <stdatomic.h>

#include "kernel/arch.h"
#include "kernel/clock.h"
#include "kernel/core.h"
#include "tests/kernel/cases.h"

#define HANDOVERS        512
#define TIMER_ROUNDS     3
#define TIMER_MS         20
#define TIMER_SLEEPS_MAX 50
#define SIGNALS          2000
#define TICK_MS          100

typedef uint64_t vector __attribute__((vector_size(16)));

struct relay {
    _Atomic unsigned turn;
    struct instant handed_over;
};

/* A baton goes round the cores. They sleep with no deadline, so a lost wake-up stops it. */
static void run_relay(void *argument)
{
    struct relay *relay = argument;

    for (unsigned turn = core_index(); turn < HANDOVERS; turn += core_count()) {
        while (relay->turn != turn)
            core_sleep(NEVER);
        ASSERT(instant_reached(relay->handed_over, clock_now()));
        relay->handed_over = clock_now();
        relay->turn++;
        core_wake((core_index() + 1) % core_count());
    }
}

void case_wake_ups(void)
{
    struct relay relay = {0};

    core_wake(0);
    core_sleep(NEVER);

    core_run_on_all(run_relay, &relay);
    ASSERT(relay.turn == HANDOVERS);
}

/* Returns how many sleeps it took. */
static unsigned sleep_until(struct instant deadline)
{
    unsigned sleeps = 0;

    for (; !instant_reached(deadline, clock_now()); sleeps++)
        core_sleep(deadline);
    return sleeps;
}

/* A core that only polled the clock would come back from far more sleeps. */
static void use_timer(void *argument)
{
    (void)argument;
    for (unsigned round = 0; round < TIMER_ROUNDS; round++)
        ASSERT(sleep_until(instant_plus_ms(clock_now(), TIMER_MS)) <= TIMER_SLEEPS_MAX);
}

void case_timers(void)
{
    core_run_on_all(use_timer, NULL);
}

void case_ticks(void)
{
    for (;;) {
        report("tick %lu", clock_now().us);
        sleep_until(instant_plus_ms(clock_now(), TICK_MS));
    }
}

/* Stands for OpenSSL's assembly: it keeps values in vector registers, and on x86_64 below the stack pointer. */
static __attribute__((noinline)) bool keeps_values(const _Atomic unsigned *signals)
{
    vector first = {1, 2};
    vector second = {3, 4};
    uint64_t below = SIGNALS;

#if defined(__x86_64__)
    __asm__ volatile("mov %[below], -64(%%rsp); 1: cmpl %[count], (%[signals]); jb 1b; mov -64(%%rsp), %[below]"
                     : "+x"(first), "+x"(second), [below] "+r"(below)
                     : [signals] "r"(signals), [count] "i"(SIGNALS)
                     : "cc", "memory");
#else
    __asm__ volatile("1: ldr w9, [%[signals]]; cmp w9, %[count]; b.lo 1b"
                     : "+w"(first), "+w"(second)
                     : [signals] "r"(signals), [count] "i"(SIGNALS)
                     : "x9", "cc", "memory");
#endif
    return first[0] == 1 && first[1] == 2 && second[0] == 3 && second[1] == 4 && below == SIGNALS;
}

static void interrupt_or_compute(void *argument)
{
    static atomic_bool computing;
    _Atomic unsigned *signals = argument;

    if (core_index() == 0) {
        computing = true;
        core_wake(1);
        ASSERT(keeps_values(signals));
        return;
    }
    while (!computing)
        core_sleep(NEVER);
    for (; *signals < SIGNALS; ++*signals)
        arch_signal(0);
}

void case_registers(void)
{
    _Atomic unsigned signals = 0;

    ASSERT(core_count() == 2);
    core_run_on_all(interrupt_or_compute, (void *)&signals);
}
