/* Descriptor tables, interrupts and exceptions.
 *
 * Every gate switches stacks: OpenSSL's assembly keeps data below the stack pointer, and a stack
 * overflow could not be reported on the stack that overflowed.
 */
#include "kernel/arch.h"
#include "kernel/arch/x86_64/x86.h"
#include "kernel/core.h"
#include "kernel/image.h"
#include "kernel/memory/map.h"
#include "kernel/panic.h"

#define MSR_GS_BASE 0xc0000101

#define INTERRUPT_STACK_SIZE (4 * KIB)
#define FAULT_STACK_SIZE     (12 * KIB)

#define SEGMENT_CODE   UINT64_C(0x00af9b000000ffff)
#define SEGMENT_DATA   UINT64_C(0x00cf93000000ffff)
#define SEGMENT_CODE32 UINT64_C(0x00cf9b000000ffff)
#define SEGMENT_USER   UINT64_C(0x0000600000000000)
#define SEGMENT_TSS    UINT64_C(0x0000890000000000)
#define GATE_INTERRUPT 0x8e
#define GATE_USER      0x60

/* What the compiler's checks run: UD1, with the number of the check in a fifth byte unless it is 0. */
#define CHECK_TRAP       "\x67\x0f\xb9\x40"
#define FIRST_CHECK_TRAP "\x67\x0f\xb9\x00"

#define VECTOR_INVALID     6
#define VECTOR_PAGE_FAULT  14
#define PAGE_FAULT_MAPPED  0x01
#define PAGE_FAULT_WRITE   0x02
#define PAGE_FAULT_EXECUTE 0x10

/* Indices into the interrupt stack table. A gate counts them from 1. */
enum stack {
    STACK_INTERRUPT,
    STACK_FAULT,
    STACKS
};

struct PACKED tss {
    uint32_t reserved;
    uint64_t privilege_stacks[4];
    uint64_t interrupt_stacks[7];
    uint16_t more_reserved[5];
    uint16_t port_map_offset;
};

struct gate {
    uint16_t address_low;
    uint16_t selector;
    uint8_t stack;
    uint8_t type;
    uint16_t address_middle;
    uint64_t address_high;
};

struct PACKED table_pointer {
    uint16_t limit;
    const void *address;
};

/* GS points to its core's. */
struct per_core {
    _Alignas(2 * CACHE_LINE) unsigned index;
    struct tss tss;
    void *stacks[STACKS];
};

extern const char trap_stubs[VECTORS][VECTOR_STUB_SIZE];

/* entry.S loads it too. */
CROSSING uint64_t gdt[SELECTOR_TSS / sizeof(uint64_t) + 2 * MAX_CORES] = {
    [SELECTOR_CODE / sizeof(uint64_t)] = SEGMENT_CODE,
    [SELECTOR_DATA / sizeof(uint64_t)] = SEGMENT_DATA,
    [SELECTOR_CODE32 / sizeof(uint64_t)] = SEGMENT_CODE32,
    [SELECTOR_USER_CODE / sizeof(uint64_t)] = SEGMENT_CODE | SEGMENT_USER,
    [SELECTOR_USER_DATA / sizeof(uint64_t)] = SEGMENT_DATA | SEGMENT_USER,
};

CROSSING static struct gate idt[VECTORS];
CROSSING static struct per_core per_core[MAX_CORES];

unsigned core_index(void)
{
    unsigned index;

    __asm__("mov %%gs:%c1, %0" : "=r"(index) : "i"(offsetof(struct per_core, index)));
    return index;
}

void traps_load(unsigned core)
{
    struct table_pointer gdt_pointer = {sizeof gdt - 1, gdt};
    struct table_pointer idt_pointer = {sizeof idt - 1, idt};
    uint16_t selector = (uint16_t)(SELECTOR_TSS + core * 2 * sizeof(uint64_t));
    uint64_t *descriptor = &gdt[selector / sizeof(uint64_t)];
    uint64_t tss = (uintptr_t)&per_core[core].tss;

    per_core[core].index = core;
    per_core[core].tss.port_map_offset = sizeof(struct tss);
    descriptor[0] = SEGMENT_TSS | (sizeof(struct tss) - 1) | (tss & 0xffffff) << 16 | (tss >> 24 & 0xff) << 56;
    descriptor[1] = tss >> 32;

    msr_write(MSR_GS_BASE, (uintptr_t)&per_core[core]);
    __asm__ volatile("lgdt %0; ltr %1; lidt %2" : : "m"(gdt_pointer), "r"(selector), "m"(idt_pointer) : "memory");
}

void traps_init(void)
{
    static _Alignas(16) uint8_t early_stack[FAULT_STACK_SIZE];

    for (unsigned vector = 0; vector < VECTORS; vector++) {
        uintptr_t stub = (uintptr_t)trap_stubs[vector];

        idt[vector] = (struct gate){
            .address_low = (uint16_t)stub,
            .address_middle = (uint16_t)(stub >> 16),
            .address_high = stub >> 32,
            .selector = SELECTOR_CODE,
            .stack = 1 + (vector < VECTOR_EXCEPTIONS ? STACK_FAULT : STACK_INTERRUPT),
            .type = GATE_INTERRUPT | (vector == VECTOR_USER_TRAP ? GATE_USER : 0),
        };
    }
    per_core[0].tss.interrupt_stacks[STACK_FAULT] = (uintptr_t)early_stack + sizeof early_stack;
    traps_load(0);
}

static void aim_gates(struct per_core *core, struct trap_frame *frame)
{
    for (enum stack stack = 0; stack < STACKS; stack++)
        core->tss.interrupt_stacks[stack] = (uintptr_t)(frame ? frame + 1 : core->stacks[stack]);
}

bool traps_prepare(unsigned core)
{
    void **stacks = per_core[core].stacks;

    stacks[STACK_INTERRUPT] = map_stack(INTERRUPT_STACK_SIZE);
    stacks[STACK_FAULT] = map_stack(FAULT_STACK_SIZE);
    if (!stacks[STACK_INTERRUPT] || !stacks[STACK_FAULT])
        return false;
    aim_gates(&per_core[core], NULL);
    return true;
}

void traps_catch_in(struct trap_frame *frame)
{
    aim_gates(&per_core[core_index()], frame);
}

/* NULL unless the instruction is one of the compiler's checks in the kernel. */
static const char *describe_check(uintptr_t instruction)
{
    const uint8_t *code = (const uint8_t *)instruction;
    size_t size = sizeof CHECK_TRAP - 1;

    if (instruction < (uintptr_t)image_start || instruction >= (uintptr_t)image_code_end)
        return NULL;
    for (const int32_t *trap = image_call_checks; trap < image_call_checks_end; trap++) {
        if ((intptr_t)trap + *trap == (intptr_t)instruction)
            return FAULT_MISTYPED_CALL;
    }
    if (memcmp(code, CHECK_TRAP, size) == 0)
        return fault_of_check(code[size]);
    return memcmp(code, FIRST_CHECK_TRAP, size) == 0 ? fault_of_check(0) : NULL;
}

struct fault trap_describe(const struct trap_frame *frame)
{
    static const char *const kinds[VECTOR_EXCEPTIONS] = {
        [0] = "division error",
        [1] = "debug trap",
        [VECTOR_NMI] = "non-maskable interrupt",
        [3] = "breakpoint",
        [VECTOR_INVALID] = "invalid instruction",
        [8] = "double fault",
        [12] = "bad stack address",
        [13] = "general protection fault",
        [16] = "floating-point error",
        [17] = "misaligned access",
        [VECTOR_MACHINE_CHECK] = "machine check",
        [19] = "floating-point error",
        [21] = "control-flow violation",
    };
    struct fault fault = {
        .kind = kinds[frame->vector] ? kinds[frame->vector] : "unexpected exception",
        .instruction = frame->rip,
        .frame = frame->rbp,
        .register_names = REGISTER_NAMES,
        .registers = (const uint64_t *)frame,
    };

    if (frame->vector == VECTOR_INVALID)
        fault.kind = describe_check(frame->rip) ?: fault.kind;
    if (frame->vector == VECTOR_PAGE_FAULT) {
        __asm__ volatile("mov %%cr2, %0" : "=r"(fault.address));
        fault.mapped = frame->error & PAGE_FAULT_MAPPED;
        if (frame->error & PAGE_FAULT_EXECUTE)
            fault.access = ACCESS_EXECUTE;
        else
            fault.access = frame->error & PAGE_FAULT_WRITE ? ACCESS_WRITE : ACCESS_READ;
    }
    return fault;
}

/* The NMI of arch_stop ends in panic_fault too, which halts a core that is not the first to panic. */
void trap_handle(const struct trap_frame *frame)
{
    if (frame->vector < VECTOR_EXCEPTIONS) {
        struct fault fault = trap_describe(frame);

        panic_fault(&fault);
    }

    core_on_interrupt();
    if (frame->vector == VECTOR_TIMER)
        core_on_timer();
    else if (frame->vector - VECTOR_FIRST_LINE < ARCH_LINES_MAX)
        interrupt_on_line((unsigned)frame->vector - VECTOR_FIRST_LINE);
    if (frame->vector != VECTOR_SPURIOUS)
        apic_end_interrupt();
}
