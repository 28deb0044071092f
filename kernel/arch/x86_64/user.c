/* Ring 3. Ports are denied by the TSS, which has no map of them. */
#include "kernel/arch.h"
#include "kernel/arch/x86_64/x86.h"
#include "kernel/memory/map.h"
#include "kernel/memory/pages.h"

#define MSR_SYSENTER_CS   0x174
#define MSR_OTHER_GS_BASE 0xc0000102
#define EFER_SYSCALL      0x1

#define CR4_NO_USER_TSC     (1u << 2)
#define FLAGS_INTERRUPTS_ON 0x202

/* The area of FXSAVE and XSAVE, with room for the parts that cpu.c enables. */
struct vectors {
    _Alignas(64) uint16_t x87_control;
    uint8_t x87_status[22];
    uint32_t sse_control;
    uint8_t rest[2660];
};

struct user {
    struct vectors vectors;
    struct trap_frame frame;
    uint64_t kernel_stack; /* switch.S uses these two */
    uint64_t kernel_space;
    uint64_t space;
    bool has_xsave;
};

_Static_assert(sizeof(struct user) <= PAGE_SIZE, "it is one page");
_Static_assert(sizeof(struct trap_frame) == FRAME_SIZE && offsetof(struct trap_frame, cs) == FRAME_CS, "for entry.S");

/* Every exception masked, rounding to nearest, and all registers zero. */
static const struct vectors initial_vectors = {.x87_control = 0x37f, .sse_control = 0x1f80};

/* switch.S */
void user_enter(struct trap_frame *frame, uint64_t space);

void user_init(struct user *user, const void *space)
{
    uint64_t cr4;

    __asm__ volatile("mov %%cr4, %0" : "=r"(cr4));
    cr4 |= CR4_NO_USER_TSC;
    __asm__ volatile("mov %0, %%cr4" : : "r"(cr4));

    /* Whatever the firmware left, the gate is the only way in. */
    msr_write(MSR_EFER, msr_read(MSR_EFER) & ~(uint64_t)EFER_SYSCALL);
    msr_write(MSR_SYSENTER_CS, 0);
    msr_write(MSR_OTHER_GS_BASE, 0);

    user->space = virtual_to_physical(space);
    user->has_xsave = cr4 & CR4_XSAVE;
}

void user_reset(struct user *user, uintptr_t entry, uintptr_t stack_top, const uintptr_t arguments[USER_ARGUMENTS])
{
    user->vectors = initial_vectors;
    user->frame = (struct trap_frame){
        .rdi = arguments[0],
        .rsi = arguments[1],
        .rdx = arguments[2],
        .rip = entry,
        .cs = SELECTOR_USER_CODE,
        .rflags = FLAGS_INTERRUPTS_ON,
        .rsp = stack_top - sizeof(uintptr_t), /* as if it had been called */
        .ss = SELECTOR_USER_DATA,
    };
}

static void save_vectors(struct user *user)
{
    if (user->has_xsave)
        __asm__ volatile("xsave64 %0" : "+m"(user->vectors) : "a"(UINT32_MAX), "d"(UINT32_MAX));
    else
        __asm__ volatile("fxsave64 %0" : "+m"(user->vectors));
}

static void load_vectors(const struct user *user, const struct vectors *vectors)
{
    if (user->has_xsave)
        __asm__ volatile("xrstor64 %0" : : "m"(*vectors), "a"(UINT32_MAX), "d"(UINT32_MAX));
    else
        __asm__ volatile("fxrstor64 %0" : : "m"(*vectors));
}

/* A caller keeps nothing in the vector registers, but it does rely on their controls. */
enum sandbox_event arch_user_run(struct user *user, struct fault *fault)
{
    const struct trap_frame *frame = &user->frame;

    load_vectors(user, &user->vectors);
    traps_catch_in(&user->frame);
    user_enter(&user->frame, user->space);
    traps_catch_in(NULL);
    save_vectors(user);
    load_vectors(user, &initial_vectors);

    if (frame->vector == VECTOR_USER_TRAP)
        return SANDBOX_TRAPPED;
    if (frame->vector >= VECTOR_EXCEPTIONS || frame->vector == VECTOR_NMI || frame->vector == VECTOR_MACHINE_CHECK) {
        trap_handle(frame); /* none of these is the worker's doing */
        return SANDBOX_PREEMPTED;
    }
    *fault = trap_describe(frame);
    return SANDBOX_FAULTED;
}
