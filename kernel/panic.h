/* The end: stops the other cores, writes out the log, the reason and a backtrace, and goes on as fatal.h says. */
#pragma once

#include "base/base.h"

NORETURN PRINTF(1, 2) void panic(const char *format, ...);

/* Stops the other cores, and returns a log that waits for the port. Halts if another core got there first. */
struct log *panic_take_machine(void);

enum fault_access {
    ACCESS_NONE,
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_EXECUTE
};

/* An exception, as its architecture decoded it. */
struct fault {
    const char *kind;
    enum fault_access access; /* for a refused access to memory, which says more than `kind` */
    uintptr_t address;
    bool mapped;

    uintptr_t instruction;
    uintptr_t frame;
    const char *register_names; /* with spaces between them */
    const uint64_t *registers;
};

/* Kinds for the checks that the compiler adds. `check` is its number for one of UBSan's. */
#define FAULT_MISTYPED_CALL "indirect call to a function of another type"
const char *fault_of_check(unsigned check);

/* "write to", and the like. */
const char *fault_verb(enum fault_access access);

NORETURN void panic_fault(const struct fault *fault);

/* The compiler's stack protector uses these. */
extern uintptr_t __stack_chk_guard;
NORETURN void __stack_chk_fail(void);
