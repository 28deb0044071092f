/* EL0. SCTLR_EL1, as mmu.c sets it, already denies it the caches, the interrupt masks and WFI. */
#include "kernel/arch.h"
#include "kernel/arch/aarch64/arm.h"
#include "kernel/memory/map.h"

#define CLASS_SUPERVISOR_CALL 0x15
#define USER_ASID             (UINT64_C(1) << 48) /* the kernel's is 0 */
#define MDSCR_NO_USER_CHANNEL 0x1000

#define DFR0_PMU        8 /* a field of ID_AA64DFR0_EL1 */
#define PMU_NONE        0x0
#define PMU_NONSTANDARD 0xf

/* switch.S knows the layout, up to the last field. */
struct user {
    struct trap_frame frame;
    uint64_t kernel_stacks[2];
    uint64_t kernel_space;
    _Alignas(16) uint64_t controls[2];
    _Alignas(16) uint8_t vectors[32][16];
    uint64_t space;
};

_Static_assert(sizeof(struct trap_frame) == FRAME_SIZE, "for entry.S");

/* switch.S; returns one of LEFT_BY_*. */
unsigned user_enter(struct trap_frame *frame, uint64_t space);

/* A reset leaves these registers unknown, and the firmware may leave anything. */
void user_init(struct user *user, const void *space)
{
    unsigned pmu = ID_FIELD(REGISTER_READ(id_aa64dfr0_el1), DFR0_PMU);

    REGISTER_WRITE(cntkctl_el1, 0);
    REGISTER_WRITE(tpidrro_el0, 0);
    REGISTER_WRITE(mdscr_el1, MDSCR_NO_USER_CHANNEL);
    if (pmu != PMU_NONE && pmu != PMU_NONSTANDARD)
        REGISTER_WRITE(pmuserenr_el0, 0);
    user->space = virtual_to_physical(space) | USER_ASID;
}

/* An SPSR of 0 is EL0, with no interrupt masked. */
void user_reset(struct user *user, uintptr_t entry, uintptr_t stack_top, const uintptr_t arguments[USER_ARGUMENTS])
{
    *user = (struct user){
        .frame = {.x = {arguments[0], arguments[1], arguments[2]}, .sp = stack_top, .pc = entry},
        .space = user->space,
    };
    REGISTER_WRITE(tpidr_el0, 0); /* the kernel has no use for it, so it is never saved */
}

/* The worker signs with a key of zeros, or it could sign addresses for the kernel. No function that was entered under
 * one key may return under the other. */
static unsigned run_without_key(struct user *user)
{
    unsigned cause;

    if (!defences.pac)
        return user_enter(&user->frame, user->space);
    REGISTER_WRITE(SIGNING_KEY_LOW, 0);
    REGISTER_WRITE(SIGNING_KEY_HIGH, 0);
    cause = user_enter(&user->frame, user->space);
    REGISTER_WRITE(SIGNING_KEY_LOW, mmu_registers.signing_key[0]);
    REGISTER_WRITE(SIGNING_KEY_HIGH, mmu_registers.signing_key[1]);
    return cause;
}

/* An interrupt is left waiting, and is taken again from the kernel. */
enum sandbox_event arch_user_run(struct user *user, struct fault *fault)
{
    unsigned cause = run_without_key(user);

    defences_resume();
    if (cause == LEFT_BY_ERROR)
        trap_exception(&user->frame);
    if (cause == LEFT_BY_INTERRUPT)
        return SANDBOX_PREEMPTED;
    if (SYNDROME_CLASS(user->frame.esr) == CLASS_SUPERVISOR_CALL)
        return SANDBOX_TRAPPED;
    *fault = trap_describe(&user->frame);
    return SANDBOX_FAULTED;
}
