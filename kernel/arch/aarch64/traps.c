/* Puts an exception into words. The syndromes are those of ESR_EL1 in the Arm Architecture Reference Manual. */
#include "kernel/arch/aarch64/arm.h"
#include "kernel/panic.h"

#define SYNDROME_WRITE    0x40
#define STATUS(esr)       ((esr) & 0x3f)
#define STATUS_KIND(esr)  ((esr) & 0x3c) /* without the level of the table */
#define STATUS_UNMAPPED   0x04
#define STATUS_FORBIDDEN  0x0c
#define STATUS_MISALIGNED 0x21

enum exception_class {
    CLASS_UNDEFINED = 0x00,
    CLASS_WAIT = 0x01,
    CLASS_SYSTEM_REGISTER = 0x18,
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
        return STATUS(syndrome) == STATUS_MISALIGNED ? "misaligned access" : "bus error";
    case CLASS_PC_ALIGNMENT:
        return "jump to a misaligned address";
    case CLASS_SP_ALIGNMENT:
        return "misaligned stack pointer";
    case CLASS_SYSTEM_ERROR:
        return "system error";
    case CLASS_BREAKPOINT:
        return "breakpoint";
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

struct fault trap_describe(const struct trap_frame *frame)
{
    return (struct fault){
        .kind = describe(frame->esr),
        .access = refused_access(frame->esr),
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
