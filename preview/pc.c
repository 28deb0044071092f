#include "preview/pc.h"

#include "kernel/arch/x86_64/x86.h"
#include "kernel/chores.h"
#include "kernel/clock.h"
#include "kernel/console/console.h"
#include "kernel/core.h"
#include "kernel/cpu.h"
#include "kernel/drivers/devices.h"
#include "kernel/interrupt.h"
#include "kernel/io.h"
#include "kernel/memory/map.h"

#define PIC_COMMAND     0x20
#define PIC_DATA        0x21
#define PIC_LINES       8
#define PIC_INITIALISE  0x11
#define PIC_HAS_SECOND  0x04
#define PIC_8086        0x01
#define PIC_ONLY_TIMER  0xfe
#define PIC_ACKNOWLEDGE 0x20

#define PIT_COUNTER  0x40
#define PIT_COMMAND  0x43
#define PIT_PERIODIC 0x34
#define PIT_HZ       1193182
#define TICK_HZ      100

#define VECTOR_TICK    VECTOR_EXCEPTIONS
#define VECTOR_COUNT   (VECTOR_TICK + PIC_LINES)
#define GATE_INTERRUPT 0x8e00

/* The exceptions for which the CPU also pushes an error code. */
#define VECTORS_WITH_CODE 0x00027d00u

#define HAS_RDRAND (1u << 30)

#define INTERRUPT __attribute__((interrupt))

struct gate {
    uint16_t address_low;
    uint16_t selector;
    uint16_t kind;
    uint16_t address_high;
};

struct interrupted {
    uintptr_t instruction;
};

static _Atomic uint64_t ticks;
static bool is_woken;
static bool has_rdrand;

static INTERRUPT void on_tick(struct interrupted *frame)
{
    (void)frame;
    ticks++;
    port_write8(PIC_COMMAND, PIC_ACKNOWLEDGE);
}

static INTERRUPT void on_spurious(struct interrupted *frame)
{
    (void)frame;
}

static INTERRUPT void on_fault(struct interrupted *frame)
{
    panic("the CPU faulted at 0x%x", frame->instruction);
}

static INTERRUPT void on_fault_with_code(struct interrupted *frame, uintptr_t code)
{
    panic("the CPU faulted at 0x%x, with the code 0x%x", frame->instruction, code);
}

static uintptr_t handler_of(unsigned vector)
{
    if (vector >= VECTOR_TICK)
        return vector == VECTOR_TICK ? (uintptr_t)on_tick : (uintptr_t)on_spurious;
    return VECTORS_WITH_CODE >> vector & 1 ? (uintptr_t)on_fault_with_code : (uintptr_t)on_fault;
}

static void load_gates(void)
{
    static struct gate gates[VECTOR_COUNT];
    struct PACKED {
        uint16_t limit;
        struct gate *gates;
    } table = {sizeof gates - 1, gates};

    for (unsigned vector = 0; vector < VECTOR_COUNT; vector++) {
        uintptr_t address = handler_of(vector);

        gates[vector] = (struct gate){(uint16_t)address, SELECTOR_FLAT_CODE, GATE_INTERRUPT, (uint16_t)(address >> 16)};
    }
    __asm__ volatile("lidt %0" : : "m"(table) : "memory");
}

/* The second controller is behind a line that stays masked. */
static void start_tick(void)
{
    port_write8(PIC_COMMAND, PIC_INITIALISE);
    port_write8(PIC_DATA, VECTOR_TICK);
    port_write8(PIC_DATA, PIC_HAS_SECOND);
    port_write8(PIC_DATA, PIC_8086);
    port_write8(PIC_DATA, PIC_ONLY_TIMER);

    port_write8(PIT_COMMAND, PIT_PERIODIC);
    port_write8(PIT_COUNTER, PIT_HZ / TICK_HZ & UINT8_MAX);
    port_write8(PIT_COUNTER, PIT_HZ / TICK_HZ >> 8);
    __asm__ volatile("sti" : : : "memory");
}

void pc_init(void)
{
    has_rdrand = cpuid(CPUID_FEATURES).ecx & HAS_RDRAND;
    load_gates();
    start_tick();
    clock_set_date(cmos_date());
}

/* Browsers blur their clocks, so a cycle counter could not be calibrated there. */
struct instant clock_now(void)
{
    return (struct instant){ticks * (US_PER_S / TICK_HZ)};
}

unsigned core_count(void)
{
    return 1;
}

unsigned core_index(void)
{
    return 0;
}

void core_wake(unsigned core)
{
    (void)core;
    is_woken = true;
}

/* Until the next tick at most, so whoever calls this in a loop polls the keyboard often enough. */
void core_sleep(struct instant deadline)
{
    deadline = instant_earlier(deadline, instant_earlier(console_prepare_sleep(), chores_prepare_sleep()));
    if (!is_woken && !instant_reached(deadline, clock_now()))
        __asm__ volatile("hlt" : : : "memory");
    is_woken = false;
}

uint64_t cpu_cycles(void)
{
    return __builtin_ia32_rdtsc();
}

const char *cpu_random_name(enum cpu_random kind)
{
    return kind == CPU_RANDOM_GENERATOR && has_rdrand ? "RDRAND" : NULL;
}

bool cpu_random_read(enum cpu_random kind, uint64_t *out)
{
    bool is_valid = cpu_random_name(kind);

    for (size_t size = 0; is_valid && size < sizeof *out; size += sizeof(uint32_t)) {
        uint32_t half;

        __asm__ volatile("rdrand %0" : "=r"(half), "=@ccc"(is_valid));
        memcpy((uint8_t *)out + size, &half, sizeof half);
    }
    return is_valid;
}

bool interrupt_route_line(struct line line, unsigned core)
{
    (void)line;
    (void)core;
    return false;
}

bool interrupt_line_fired(struct line line)
{
    (void)line;
    return false;
}

volatile void *map_device(uint64_t address, size_t size)
{
    return address + size <= UINTPTR_MAX ? (volatile void *)(uintptr_t)address : NULL;
}

void devices_discover(const struct machine *machine, struct env *env)
{
    (void)machine;
    (void)env;
}

struct virtio_device *devices_take(enum virtio_type type)
{
    (void)type;
    return NULL;
}
