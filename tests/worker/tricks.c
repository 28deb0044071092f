/* The test kernel's program for user mode. It does what the window asks, and traps. */
#include "tests/worker/tricks.h"

#include "worker/platform.h"

#define LINKED_VALUE 0x5eed
#define PATTERN      UINT64_C(0x0123456789abcdef)

uintptr_t __stack_chk_guard;

static volatile unsigned initialised = LINKED_VALUE;
static volatile unsigned zeroed;

NORETURN void __stack_chk_fail(void);
NORETURN void tricks_main(uint8_t *window, uint8_t *heap, size_t heap_size, uint64_t other_registers);

/* worker_main passes on, as a fourth argument, every other register ORed together.
 *
 * hold_pattern fills the vector registers and upsets what else it can, spins until it is stopped, and traps.
 * It returns 0 if all is still as it left it. */
uint64_t hold_pattern(volatile struct trick_order *order, uint64_t pattern);

#if defined(__x86_64__)

#define FOR_EACH_VECTOR ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
#define PICK(x86, arm)  x86

__asm__(".globl worker_main\nworker_main:\n"
        ".irp r, rax,rbx,rbp,r8,r9,r10,r11,r12,r13,r14,r15\n or %\\r, %rcx\n.endr\n" FOR_EACH_VECTOR
        " movq %xmm\\n, %rax; or %rax, %rcx\n.endr\n"
        " jmp tricks_main\n"
        "hold_pattern:\n" FOR_EACH_VECTOR " movq %rsi, %xmm\\n\n.endr\n"
        " movl $0x7f80, -4(%rsp); ldmxcsr -4(%rsp); mov %ss, %eax; mov %eax, %gs; mov %eax, %ds; std\n"
        "1: incq (%rdi); cmpq $0, 8(%rdi); je 1b\n"
        " int $0x80; cld; stmxcsr -8(%rsp); mov -8(%rsp), %eax; xor -4(%rsp), %eax\n" FOR_EACH_VECTOR
        " movq %xmm\\n, %rcx; xor %rsi, %rcx; or %rcx, %rax\n.endr\n"
        " ret");

#else

#define FOR_EACH_VECTOR \
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
#define PICK(x86, arm) arm

__asm__(".globl worker_main\nworker_main:\n"
        ".irp n, 4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30\n"
        " orr x3, x3, x\\n\n.endr\n" FOR_EACH_VECTOR " fmov x4, d\\n; orr x3, x3, x4\n.endr\n"
        " mrs x4, tpidr_el0; orr x3, x3, x4; mrs x4, fpcr; orr x3, x3, x4; b tricks_main\n"
        "hold_pattern:\n" FOR_EACH_VECTOR " dup v\\n\\().2d, x1\n.endr\n"
        " mov x3, #0xc00000; msr fpcr, x3; msr tpidr_el0, x1\n"
        "1: ldr x2, [x0]; add x2, x2, #1; str x2, [x0]; ldr x2, [x0, #8]; cbz x2, 1b\n"
        " svc #0; mrs x0, fpcr; eor x0, x0, x3\n" FOR_EACH_VECTOR
        " mov x2, v\\n\\().d[1]; eor x2, x2, x1; orr x0, x0, x2\n.endr\n"
        " ret");

#endif

void __stack_chk_fail(void)
{
    __builtin_trap();
}

/* Leaves a mark for the next start to find, if it is not wiped. */
static bool was_zero(volatile uint8_t *memory, size_t size)
{
    uint8_t found = 0;

    for (size_t index = 0; index < size; index += KIB) {
        found |= memory[index];
        memory[index] = 1;
    }
    return found == 0;
}

static bool starts_clean(uint8_t *window, uint8_t *heap, size_t heap_size)
{
    uint8_t *stack = ALIGN_UP((uint8_t *)__builtin_frame_address(0), 4 * KIB) - SANDBOX_STACK_SIZE;

    return initialised++ == LINKED_VALUE && zeroed++ == 0 && was_zero(heap, heap_size) &&
           was_zero(window + KIB, SANDBOX_WINDOW_SIZE - KIB) && was_zero(stack, SANDBOX_STACK_SIZE / 2);
}

__attribute__((noinline, disable_tail_calls)) static void overflow_stack(void)
{
    volatile uint8_t frame[256] __attribute__((uninitialized)); /* this program has no memset */

    frame[0] = 1;
    if (frame[0])
        overflow_stack();
}

/* Its jump is for the MMU to stop. */
__attribute__((no_sanitize("kcfi"))) static void misbehave(enum trick trick, uintptr_t address)
{
    static const char constant[] = "constant";
    volatile char *volatile target = trick == TRICK_WRITE_CONSTANT ? (char *)constant : (char *)address;
    uint64_t value;
    uint64_t table[2];

    if (trick == TRICK_READ)
        (void)*target;
    if (trick == TRICK_WRITE || trick == TRICK_WRITE_CONSTANT)
        *target = 0;
    if (trick == TRICK_JUMP)
        ((void (*)(void))address)();
    if (trick == TRICK_OVERFLOW_STACK)
        overflow_stack();
    if (trick == TRICK_RUN_NONSENSE)
        __asm__ volatile(PICK("ud2", "udf #0"));
    if (trick == TRICK_MASK_INTERRUPTS)
        __asm__ volatile(PICK("cli", "msr daifset, #2"));
    if (trick == TRICK_HALT)
        __asm__ volatile(PICK("hlt", "1: wfi; b 1b")); /* WFI does not trap while an interrupt is waiting */
    if (trick == TRICK_READ_PAGE_TABLES)
        __asm__ volatile(PICK("mov %%cr3, %0", "mrs %0, ttbr0_el1") : "=r"(value));
    if (trick == TRICK_FIND_VECTORS)
        __asm__ volatile(PICK("sidt %0", "mrs %1, vbar_el1") : "=m"(table), "=r"(value));
    if (trick == TRICK_LOWER_DEFENCES)
        __asm__ volatile(PICK("pushf; orl $0x40000, (%rsp); popf", "msr s3_3_c4_c2_5, xzr"));
    if (trick == TRICK_READ_CLOCK)
        __asm__ volatile(PICK("rdtsc", "mrs x0, cntvct_el0") : : : PICK("rax", "x0"), PICK("rdx", "x1"));
    if (trick == TRICK_REACH_OUT)
        __asm__ volatile(PICK("out %al, $0x80", "hvc #0"));
    if (trick == TRICK_FAKE_INTERRUPT)
        __asm__ volatile(PICK("int $0xe1", "eret"));
}

void tricks_main(uint8_t *window, uint8_t *heap, size_t heap_size, uint64_t other_registers)
{
    volatile struct trick_order *order = (void *)window;

    if (order->trick == TRICK_START_CLEAN)
        order->went_well = other_registers == 0 && starts_clean(window, heap, heap_size);
    else if (order->trick == TRICK_KEEP_REGISTERS)
        order->went_well = hold_pattern(order, PATTERN) == 0;
    else
        misbehave(order->trick, order->address);
    for (;;)
        worker_trap();
}
