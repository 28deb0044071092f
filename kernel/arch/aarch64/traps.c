/* Puts an exception into words. The syndromes are those of ESR_EL1 in the Arm Architecture Reference Manual. */
#include "kernel/arch/aarch64/arm.h"
#include "kernel/panic.h"

#define SYNDROME_WRITE    0x40
#define STATUS(esr)       ((esr) & 0x3f)
#define STATUS_KIND(esr)  ((esr) & 0x3c) /* without the level of the table */
#define STATUS_UNMAPPED   0x04
#define STATUS_FORBIDDEN  0x0c
#define STATUS_WRONG_TAG  0x11
#define STATUS_MISALIGNED 0x21

/* What the compiler puts in the BRK of a check. */
#define BREAK_NUMBER(esr) ((esr) & 0xffff)
#define BREAK_CHECKS      0x5500 /* and the check's number */
#define BREAK_CALLS       0x8000 /* and two registers' numbers */

#define SIGNATURE_BITS  UINT64_C(0xffff000000000000)
#define FAULT_SIGNATURE "return address with a wrong signature"

enum exception_class {
    CLASS_UNDEFINED = 0x00,
    CLASS_WAIT = 0x01,
    CLASS_BRANCH_TARGET = 0x0d,
    CLASS_SYSTEM_REGISTER = 0x18,
    CLASS_SIGNATURE = 0x1c,
    CLASS_USER_INSTRUCTION_ABORT = 0x20,
    CLASS_INSTRUCTION_ABORT = 0x21,
    CLASS_PC_ALIGNMENT = 0x22,
    CLASS_USER_DATA_ABORT = 0x24,
    CLASS_DATA_ABORT = 0x25,
    CLASS_SP_ALIGNMENT = 0x26,
    CLASS_SYSTEM_ERROR = 0x2f,
    CLASS_BREAKPOINT = 0x3c,
};

/* An abort is the same kind of thing from either level. */
static unsigned class_of(uint64_t syndrome)
{
    unsigned class = SYNDROME_CLASS(syndrome);

    if (class == CLASS_USER_INSTRUCTION_ABORT)
        return CLASS_INSTRUCTION_ABORT;
    return class == CLASS_USER_DATA_ABORT ? CLASS_DATA_ABORT : class;
}

static const char *describe_break(unsigned number)
{
    if (ALIGN_DOWN(number, 0x100) == BREAK_CHECKS)
        return fault_of_check(number - BREAK_CHECKS);
    return ALIGN_DOWN(number, 0x400) == BREAK_CALLS ? FAULT_MISTYPED_CALL : "breakpoint";
}

static const char *describe(uint64_t syndrome)
{
    switch (class_of(syndrome)) {
    case CLASS_UNDEFINED:
        return "invalid instruction";
    case CLASS_WAIT:
    case CLASS_SYSTEM_REGISTER:
        return "privileged instruction";
    case CLASS_INSTRUCTION_ABORT:
    case CLASS_DATA_ABORT:
        if (STATUS(syndrome) == STATUS_WRONG_TAG)
            return "pointer with a wrong memory tag";
        return STATUS(syndrome) == STATUS_MISALIGNED ? "misaligned access" : "bus error";
    case CLASS_BRANCH_TARGET:
        return "indirect branch to no landing pad";
    case CLASS_SIGNATURE:
        return FAULT_SIGNATURE;
    case CLASS_PC_ALIGNMENT:
        return "jump to a misaligned address";
    case CLASS_SP_ALIGNMENT:
        return "misaligned stack pointer";
    case CLASS_SYSTEM_ERROR:
        return "system error";
    case CLASS_BREAKPOINT:
        return describe_break(BREAK_NUMBER(syndrome));
    default:
        return "unexpected exception";
    }
}

static enum fault_access refused_access(uint64_t syndrome)
{
    if (STATUS_KIND(syndrome) != STATUS_UNMAPPED && STATUS_KIND(syndrome) != STATUS_FORBIDDEN)
        return ACCESS_NONE;
    if (class_of(syndrome) == CLASS_DATA_ABORT)
        return syndrome & SYNDROME_WRITE ? ACCESS_WRITE : ACCESS_READ;
    return class_of(syndrome) == CLASS_INSTRUCTION_ABORT ? ACCESS_EXECUTE : ACCESS_NONE;
}

/* A CPU without FEAT_FPAC only spoils the address, and faults when it gets there. */
static bool returned_to_spoiled_address(const struct trap_frame *frame)
{
    return defences.pac && class_of(frame->esr) == CLASS_INSTRUCTION_ABORT && (frame->pc & SIGNATURE_BITS) &&
           (frame->pc & ~SIGNATURE_BITS) == (frame->lr & ~SIGNATURE_BITS);
}

struct fault trap_describe(const struct trap_frame *frame)
{
    bool is_spoiled = returned_to_spoiled_address(frame);

    return (struct fault){
        .kind = is_spoiled ? FAULT_SIGNATURE : describe(frame->esr),
        .access = is_spoiled ? ACCESS_NONE : refused_access(frame->esr),
        .address = frame->far,
        .mapped = STATUS_KIND(frame->esr) == STATUS_FORBIDDEN,
        .instruction = frame->pc,
        .frame = frame->fp,
        .register_names = REGISTER_NAMES,
        .registers = (const uint64_t *)frame,
    };
}

void trap_exception(const struct trap_frame *frame)
{
    struct fault fault = trap_describe(frame);

    panic_fault(&fault);
}
