/* Each core's own interrupt controller, as an x2APIC where there is one, and its timer. */
#include "kernel/arch.h"
#include "kernel/arch/x86_64/x86.h"
#include "kernel/calibrate.h"
#include "kernel/clock.h"
#include "kernel/io.h"
#include "kernel/memory/map.h"
#include "kernel/memory/pages.h"
#include "kernel/memory/paging.h"
#include "kernel/panic.h"
#include "kernel/spinlock.h"

#define HAS_X2APIC (1u << 21) /* CPUID_FEATURES, ecx */

#define MSR_APIC_BASE 0x1b
#define BASE_X2APIC   0x400
#define BASE_ENABLED  0x800
#define MSR_X2APIC    0x800 /* plus a sixteenth of the register's offset */

#define APIC_ID            0x020
#define APIC_PRIORITY      0x080
#define APIC_END           0x0b0
#define APIC_SPURIOUS      0x0f0
#define APIC_COMMAND       0x300
#define APIC_DESTINATION   0x310
#define APIC_TIMER         0x320
#define APIC_LINT0         0x350
#define APIC_TIMER_INITIAL 0x380
#define APIC_TIMER_CURRENT 0x390
#define APIC_TIMER_DIVIDE  0x3e0

#define SPURIOUS_ENABLED 0x00100
#define ENTRY_MASKED     0x10000
#define DIVIDE_BY_16     0x3
#define COMMAND_NMI      0x4400
#define COMMAND_INIT     0x4500
#define COMMAND_STARTUP  0x4600
#define COMMAND_FIXED    0x4000
#define COMMAND_PENDING  0x1000
#define XAPIC_ID_SHIFT   24
#define XAPIC_ID_MAX     0xfe

#define MSI_ADDRESS  0xfee00000
#define MSI_ID_SHIFT 12

#define CALIBRATION_ROUND_MS 2
#define STARTUP_GAP_US       200
#define TIMER_MAX_US         (UINT64_C(3600) * US_PER_S)

static volatile void *registers; /* NULL for an x2APIC */
static uint32_t ids[MAX_CORES];
static struct rate us_to_ticks;

static uint32_t apic_read(unsigned offset)
{
    return registers ? mmio_read32(registers, offset) : (uint32_t)msr_read(MSR_X2APIC + offset / 16);
}

static void apic_write(unsigned offset, uint32_t value)
{
    if (registers)
        mmio_write32(registers, offset, value);
    else
        msr_write(MSR_X2APIC + offset / 16, value);
}

static void send(uint32_t id, uint32_t command)
{
    if (!registers) {
        /* This MSR write does not wait for earlier stores (Intel SDM volume 3, 11.12.3). */
        __asm__ volatile("mfence; lfence" : : : "memory");
        msr_write(MSR_X2APIC + APIC_COMMAND / 16, (uint64_t)id << 32 | command);
        return;
    }
    while (apic_read(APIC_COMMAND) & COMMAND_PENDING)
        spin_pause();
    apic_write(APIC_DESTINATION, id << XAPIC_ID_SHIFT);
    apic_write(APIC_COMMAND, command);
}

static void enable(void)
{
    uint64_t base = msr_read(MSR_APIC_BASE) | BASE_ENABLED;

    msr_write(MSR_APIC_BASE, base);
    if (!registers)
        msr_write(MSR_APIC_BASE, base | BASE_X2APIC);
    apic_write(APIC_SPURIOUS, SPURIOUS_ENABLED | VECTOR_SPURIOUS);
    apic_write(APIC_PRIORITY, 0);
    apic_write(APIC_LINT0, ENTRY_MASKED);
    apic_write(APIC_TIMER_DIVIDE, DIVIDE_BY_16);
}

static uint64_t read_timer(void)
{
    return UINT32_MAX - apic_read(APIC_TIMER_CURRENT);
}

static uint64_t read_clock(void)
{
    return clock_now().us;
}

void apic_init(void)
{
    static const struct calibration calibration = {read_timer, read_clock, UINT64_MAX, US_PER_S, CALIBRATION_ROUND_MS};
    uint64_t hz;

    if (!(cpuid(CPUID_FEATURES).ecx & HAS_X2APIC)) {
        registers = map_device(msr_read(MSR_APIC_BASE) & PAGING_ADDRESS, PAGE_SIZE);
        if (!registers)
            panic("the local APIC cannot be mapped");
    }
    enable();

    apic_write(APIC_TIMER, ENTRY_MASKED | VECTOR_TIMER);
    apic_write(APIC_TIMER_INITIAL, UINT32_MAX);
    hz = calibrate_hz(&calibration);
    if (hz == 0)
        panic("the local APIC's timer does not run");
    us_to_ticks = rate_between(US_PER_S, hz);
}

void apic_init_core(unsigned core)
{
    enable();
    apic_write(APIC_TIMER_INITIAL, 0);
    apic_write(APIC_TIMER, VECTOR_TIMER);
    ids[core] = (uint32_t)arch_cpu_id();
}

void apic_end_interrupt(void)
{
    apic_write(APIC_END, 0);
}

/* Intel SDM volume 3, 9.4.4. CPUs with long mode need no pause after INIT. */
bool apic_start_cpu(uint64_t id, uint64_t code_address)
{
    uint32_t startup = COMMAND_STARTUP | (uint32_t)(code_address / PAGE_SIZE);
    struct instant again;

    if (id > (registers ? XAPIC_ID_MAX : UINT32_MAX - 1))
        return false;
    send((uint32_t)id, COMMAND_INIT);
    send((uint32_t)id, startup);
    again = instant_plus_us(clock_now(), STARTUP_GAP_US);
    while (!instant_reached(again, clock_now()))
        spin_pause();
    send((uint32_t)id, startup);
    return true;
}

bool apic_destination(unsigned core, uint8_t *out)
{
    *out = (uint8_t)ids[core];
    return ids[core] <= XAPIC_ID_MAX;
}

uint64_t arch_cpu_id(void)
{
    return apic_read(APIC_ID) >> (registers ? XAPIC_ID_SHIFT : 0);
}

void arch_signal(unsigned core)
{
    send(ids[core], COMMAND_FIXED | VECTOR_WAKE);
}

void arch_stop(unsigned core)
{
    send(ids[core], COMMAND_NMI);
}

/* The one-shot mode is the one that every machine has. */
void arch_timer_set(struct instant deadline)
{
    uint64_t us = MIN(instant_us_between(clock_now(), deadline), TIMER_MAX_US);

    apic_write(APIC_TIMER_INITIAL, (uint32_t)MIN(rate_convert(us_to_ticks, us) + 1, (uint64_t)UINT32_MAX));
}

bool arch_msi_route(uint16_t requester, unsigned core, struct msi *out)
{
    uint8_t id;

    (void)requester;
    if (!apic_destination(core, &id))
        return false;
    *out = (struct msi){MSI_ADDRESS | (uint32_t)id << MSI_ID_SHIFT, VECTOR_WAKE};
    return true;
}
