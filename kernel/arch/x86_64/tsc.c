/* The monotonic clock: the time-stamp counter, scaled as KVM says, or else by a rate that we measure. */
#include <stdatomic.h>

#include "kernel/arch/x86_64/x86.h"
#include "kernel/calibrate.h"
#include "kernel/clock.h"
#include "kernel/core.h"
#include "kernel/cpu.h"
#include "kernel/io.h"
#include "kernel/memory/map.h"
#include "kernel/panic.h"

#define HAS_HYPERVISOR         (1u << 31) /* CPUID_FEATURES, ecx */
#define CPUID_HYPERVISOR       0x40000000
#define CPUID_HYPERVISOR_END   0x40001000
#define CPUID_HYPERVISOR_STEP  0x100 /* KVM moves its leaves up when it also poses as Hyper-V */
#define KVM_HAS_CLOCK          (1u << 3)
#define KVM_HAS_STABLE_FLAG    (1u << 24)
#define MSR_KVM_WALL_CLOCK     0x4b564d00
#define MSR_KVM_SYSTEM_TIME    0x4b564d01
#define KVM_SYSTEM_TIME_ENABLE 0x1
#define KVM_CLOCK_STABLE       0x1

#define PM_TIMER_HZ   3579545
#define PM_TIMER_MASK 0xffffff
#define PIT_HZ        1193182
#define PIT_COUNTER   0x40
#define PIT_COMMAND   0x43
#define PIT_LATCH     0x00
#define PIT_ONE_SHOT  0x30
#define PIT_PERIODIC  0x34

#define CALIBRATION_ROUND_MS 10
#define NS_PER_US            1000

/* The host rewrites these at any time. The version is odd while it does. */
struct kvm_clock {
    _Alignas(CACHE_LINE) uint32_t version;
    uint64_t tsc;
    uint64_t time_ns;
    uint32_t multiplier;
    int8_t shift;
    uint8_t flags;
};

struct kvm_wall_clock {
    uint32_t version;
    uint32_t seconds; /* the date at which kvm_clock read 0 */
    uint32_t nanoseconds;
};

static volatile struct kvm_clock kvm_clocks[MAX_CORES];
static uint32_t kvm_features;
static uint64_t kvm_start_ns;

static uint16_t pm_timer;
static uint64_t tsc_start;
static struct rate tsc_to_us;

static uint32_t find_kvm_features(void)
{
    if (!(cpuid(CPUID_FEATURES).ecx & HAS_HYPERVISOR))
        return 0;
    for (uint32_t leaf = CPUID_HYPERVISOR; leaf < CPUID_HYPERVISOR_END; leaf += CPUID_HYPERVISOR_STEP) {
        struct cpuid id = cpuid(leaf);
        uint32_t signature[] = {id.ebx, id.ecx, id.edx};

        if (bytes_equal(BYTES(signature, sizeof signature), BYTES_OF("KVMKVMKVM\0\0\0")))
            return cpuid(leaf + 1).eax;
    }
    return 0;
}

/* `stable` is the host's promise that all cores agree. */
static uint64_t read_kvm_ns(bool *stable)
{
    const volatile struct kvm_clock *clock = &kvm_clocks[core_index()];
    uint32_t version;
    uint64_t time_ns;

    do {
        uint64_t ticks;
        int8_t shift;

        version = clock->version;
        ticks = cpu_cycles() - clock->tsc;
        shift = clock->shift;
        ticks = shift < 0 ? ticks >> -shift : ticks << shift;
        time_ns = clock->time_ns + (uint64_t)((unsigned __int128)ticks * clock->multiplier >> 32);
        *stable = (kvm_features & KVM_HAS_STABLE_FLAG) && (clock->flags & KVM_CLOCK_STABLE);
    } while (version % 2 != 0 || version != clock->version);
    return time_ns;
}

/* For cores whose counters may differ: nobody gets an earlier time than somebody already had. */
static uint64_t never_back(uint64_t us)
{
    static _Atomic uint64_t latest_us;
    uint64_t latest = latest_us;

    while (us > latest && !atomic_compare_exchange_weak(&latest_us, &latest, us))
        continue;
    return MAX(us, latest);
}

static uint64_t since(uint64_t start, uint64_t now)
{
    return now > start ? now - start : 0;
}

struct instant clock_now(void)
{
    bool stable = false;
    uint64_t us;

    if (kvm_features & KVM_HAS_CLOCK)
        us = since(kvm_start_ns, read_kvm_ns(&stable)) / NS_PER_US;
    else
        us = rate_convert(tsc_to_us, since(tsc_start, cpu_cycles()));
    return (struct instant){stable ? us : never_back(us)};
}

static uint64_t read_pm_timer(void)
{
    return port_read32(pm_timer);
}

static uint64_t read_pit(void)
{
    uint64_t low;

    port_write8(PIT_COMMAND, PIT_LATCH);
    low = port_read8(PIT_COUNTER);
    return -(low | (uint64_t)port_read8(PIT_COUNTER) << 8);
}

static void start_pit(uint8_t mode)
{
    port_write8(PIT_COMMAND, mode);
    port_write8(PIT_COUNTER, 0);
    port_write8(PIT_COUNTER, 0);
}

static uint64_t measure_tsc_hz(void)
{
    static const struct calibration by_pm_timer = {cpu_cycles, read_pm_timer, PM_TIMER_MASK, PM_TIMER_HZ,
                                                   CALIBRATION_ROUND_MS};
    static const struct calibration by_pit = {cpu_cycles, read_pit, UINT16_MAX, PIT_HZ, CALIBRATION_ROUND_MS};
    uint64_t hz = pm_timer != 0 ? calibrate_hz(&by_pm_timer) : 0;

    if (hz == 0) {
        start_pit(PIT_PERIODIC);
        hz = calibrate_hz(&by_pit);
    }
    if (hz == 0)
        panic("the clock cannot be set: this machine has no kvmclock, ACPI timer or PIT");
    return hz;
}

void tsc_init(uint16_t pm_timer_port)
{
    bool stable;

    pm_timer = pm_timer_port;
    kvm_features = find_kvm_features();
    if (kvm_features & KVM_HAS_CLOCK) {
        tsc_init_core(0);
        kvm_start_ns = read_kvm_ns(&stable);
    } else {
        tsc_start = cpu_cycles();
        tsc_to_us = rate_between(measure_tsc_hz(), US_PER_S);
    }

    /* Left ticking, as a BIOS leaves it, the PIT would wake the host for ever. */
    start_pit(PIT_ONE_SHOT);
}

void tsc_init_core(unsigned core)
{
    if (kvm_features & KVM_HAS_CLOCK)
        msr_write(MSR_KVM_SYSTEM_TIME, virtual_to_physical(&kvm_clocks[core]) | KVM_SYSTEM_TIME_ENABLE);
}

int64_t tsc_host_date(void)
{
    static volatile struct kvm_wall_clock wall;
    bool stable;

    if (!(kvm_features & KVM_HAS_CLOCK))
        return 0;
    msr_write(MSR_KVM_WALL_CLOCK, virtual_to_physical(&wall));
    return (int64_t)(wall.seconds + (wall.nanoseconds + read_kvm_ns(&stable)) / NS_PER_US / US_PER_S);
}
