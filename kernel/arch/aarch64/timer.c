/* The monotonic clock and the one-shot timers: the generic timer's virtual count, which all cores share. */
#include "kernel/arch.h"
#include "kernel/arch/aarch64/arm.h"
#include "kernel/clock.h"
#include "kernel/cpu.h"
#include "kernel/panic.h"

#define TIMER_ENABLED 0x1
#define TIMER_MAX_US  (UINT64_C(3600) * US_PER_S)

static uint64_t start;
static struct rate ticks_to_us;
static struct rate us_to_ticks;

uint64_t cpu_cycles(void)
{
    __asm__ volatile("isb" : : : "memory");
    return REGISTER_READ(cntvct_el0);
}

void timer_init(void)
{
    uint32_t hz = (uint32_t)REGISTER_READ(cntfrq_el0);

    if (hz == 0)
        panic("the firmware has not set the timer's frequency");
    start = cpu_cycles();
    ticks_to_us = rate_between(hz, US_PER_S);
    us_to_ticks = rate_between(US_PER_S, hz);
}

struct instant clock_now(void)
{
    return (struct instant){rate_convert(ticks_to_us, cpu_cycles() - start)};
}

void arch_timer_set(struct instant deadline)
{
    uint64_t us = MIN(instant_us_between(clock_now(), deadline), TIMER_MAX_US);

    REGISTER_WRITE(cntv_cval_el0, cpu_cycles() + rate_convert(us_to_ticks, us) + 1);
    REGISTER_WRITE(cntv_ctl_el0, TIMER_ENABLED);
}

void timer_stop(void)
{
    REGISTER_WRITE(cntv_ctl_el0, 0);
}
