/* Puts an exception into words. The syndromes are those of ESR_EL1 in the Arm Architecture Reference Manual. */
#include "kernel/arch/aarch64/arm.h"
#include "kernel/panic.h"

#define SYNDROME_CLASS(esr) ((esr) >> 26 & 0x3f)
#define SYNDROME_WRITE      0x40
#define STATUS(esr)         ((esr) & 0x3f)
#define STATUS_KIND(esr)    ((esr) & 0x3c) /* without the level of the table */
#define STATUS_UNMAPPED     0x04
#define STATUS_FORBIDDEN    0x0c
#define STATUS_MISALIGNED   0x21

enum exception_class {
    CLASS_UNDEFINED = 0x00,
    CLASS_INSTRUCTION_ABORT = 0x21,
    CLASS_PC_ALIGNMENT = 0x22,
    CLASS_DATA_ABORT = 0x25,
    CLASS_SP_ALIGNMENT = 0x26,
    CLASS_SYSTEM_ERROR = 0x2f,
    CLASS_BREAKPOINT = 0x3c,
};

/* As entry.S stores it. */
#define REGISTER_NAMES                                                                               \
    "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 x19 x20 x21 x22 x23 x24 x25 " \
    "x26 x27 x28 fp lr sp pc spsr esr far"
struct trap_frame {
    uint64_t x[29];
    uint64_t fp, lr, sp, pc, spsr, esr, far;
};

static const char *describe(uint64_t syndrome)
{
    switch (SYNDROME_CLASS(syndrome)) {
    case CLASS_UNDEFINED:
        return "invalid instruction";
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
    if (SYNDROME_CLASS(syndrome) == CLASS_DATA_ABORT)
        return syndrome & SYNDROME_WRITE ? ACCESS_WRITE : ACCESS_READ;
    return SYNDROME_CLASS(syndrome) == CLASS_INSTRUCTION_ABORT ? ACCESS_EXECUTE : ACCESS_NONE;
}

void trap_exception(const struct trap_frame *frame)
{
    panic_fault(&(struct fault){
        .kind = describe(frame->esr),
        .access = refused_access(frame->esr),
        .address = frame->far,
        .mapped = STATUS_KIND(frame->esr) == STATUS_FORBIDDEN,
        .instruction = frame->pc,
        .frame = frame->fp,
        .register_names = REGISTER_NAMES,
        .registers = (const uint64_t *)frame,
    });
}
