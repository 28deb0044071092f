#include "kernel/panic.h"

#include <stdatomic.h>

#include "kernel/arch.h"
#include "kernel/console/console.h"
#include "kernel/core.h"
#include "kernel/edition.h"
#include "kernel/fatal.h"
#include "kernel/image.h"
#include "kernel/memory/map.h"

#define FRAMES_MAX         24
#define REGISTERS_PER_LINE 3
#define REPORT_LINE_MAX    128
#define CHECK_BOUNDS       18

/* A return address may have a signature above these bits. */
#define ADDRESS_BITS ((UINT64_C(1) << 48) - 1)

/* What a frame pointer points to, on both architectures. */
struct frame {
    uintptr_t caller;
    uintptr_t return_address;
};

uintptr_t __stack_chk_guard;

/* The core that has taken the machine, plus 1. */
static _Atomic unsigned taker;

struct log *panic_take_machine(void)
{
    unsigned expected = 0;
    struct log *log;

    arch_interrupts_disable();
    if (!atomic_compare_exchange_strong(&taker, &expected, core_index() + 1) && expected != core_index() + 1)
        arch_halt();
    log = console_seize();
    core_stop_others();
    return log;
}

/* The first core to get here reports, and any other halts. A fault during the report ends it without a word. */
static struct log *begin_report(void)
{
    bool is_second = taker != 0;
    struct log *log = panic_take_machine();

    if (is_second)
        fatal_hold_panic(log);
    return log;
}

/* An offset is the same at every boot, so it gives away nothing that the released file does not. */
static void report_code_address(struct log *log, uintptr_t address)
{
    if (address >= (uintptr_t)image_start && address < (uintptr_t)image_code_end)
        log_announce(log, "  at image+0x%lx", address - (uintptr_t)image_start);
    else if (edition_shows_addresses)
        log_announce(log, "  at 0x%lx, outside the code", address);
    else
        log_announce(log, "  outside the code");
}

static bool is_frame(uintptr_t address)
{
    bool on_boot_stack = address >= (uintptr_t)image_data && address <= (uintptr_t)image_end - sizeof(struct frame);

    return address % sizeof(uintptr_t) == 0 &&
           (on_boot_stack || (map_is_stack(address) && map_is_stack(address + sizeof(uintptr_t))));
}

static NORETURN void end_report(struct log *log, uintptr_t address)
{
    for (unsigned depth = 0; depth < FRAMES_MAX && is_frame(address); depth++) {
        const struct frame *frame = (const struct frame *)address;

        if (frame->return_address == 0)
            break;
        report_code_address(log, (frame->return_address & ADDRESS_BITS) - 1); /* inside the call */
        address = frame->caller;
    }
    log_announce(log, "KEELMQ HALTED");
    fatal_hold_panic(log);
}

void panic(const char *format, ...)
{
    struct log *log = begin_report();
    char memory[LOG_LINE_MAX];
    struct writer reason = writer_of(memory, sizeof memory);
    va_list arguments;

    va_start(arguments, format);
    write_format_list(&reason, format, arguments);
    va_end(arguments);
    log_announce(log, "panic on core %u: %s", core_index(), writer_string(&reason));
    end_report(log, (uintptr_t)__builtin_frame_address(0));
}

static const char *describe_access(const struct fault *fault)
{
    if (map_is_stack_guard(fault->address))
        return "stack overflow";
    if (fault->address < MAP_NULL_GUARD_SIZE)
        return "null pointer";
    if (!fault->mapped)
        return "unmapped address";
    if (fault->access == ACCESS_EXECUTE)
        return "memory is not executable";
    return fault->access == ACCESS_WRITE ? "memory is read-only" : "memory is protected";
}

static void report_registers(struct log *log, const struct fault *fault)
{
    struct bytes names = bytes_from_string(fault->register_names);
    const uint64_t *value = fault->registers;

    while (names.size > 0) {
        char memory[REPORT_LINE_MAX];
        struct writer line = writer_of(memory, sizeof memory);

        for (unsigned column = 0; column < REGISTERS_PER_LINE && names.size > 0; column++) {
            struct bytes name = bytes_split(&names, ' ');

            write_format(&line, "  %6.*s %016lx", BYTES_ARG(name), *value++);
        }
        log_announce(log, "%s", writer_string(&line));
    }
}

const char *fault_of_check(unsigned check)
{
    return check == CHECK_BOUNDS ? "array index out of bounds" : "signed overflow";
}

const char *fault_verb(enum fault_access access)
{
    if (access == ACCESS_EXECUTE)
        return "jump to";
    return access == ACCESS_WRITE ? "write to" : "read of";
}

void panic_fault(const struct fault *fault)
{
    struct log *log = begin_report();

    if (fault->access == ACCESS_NONE)
        log_announce(log, "panic on core %u: %s", core_index(), fault->kind);
    else if (!edition_shows_addresses)
        log_announce(log, "panic on core %u: %s", core_index(), describe_access(fault));
    else
        log_announce(log, "panic on core %u: %s: %s 0x%lx", core_index(), describe_access(fault),
                     fault_verb(fault->access), fault->address);
    if (edition_shows_addresses)
        report_registers(log, fault);
    report_code_address(log, fault->instruction);
    end_report(log, fault->frame);
}

void assertion_failed(const char *file, int line, const char *condition)
{
    panic("%s:%d: assertion failed: %s", file, line, condition);
}

void __stack_chk_fail(void)
{
    panic("stack smashed: a function's guard value was overwritten");
}
