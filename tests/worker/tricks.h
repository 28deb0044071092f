/* What the test kernel (tests/kernel/sandbox.c) and its program for user mode share: the start of the window. */
#pragma once

#include "base/base.h"

enum trick {
    TRICK_START_CLEAN,
    TRICK_KEEP_REGISTERS, /* counts in `progress` until `stop` is set */
    TRICK_LOWER_DEFENCES, /* suspends SMAP, or clears DIT */

    /* Each of these must fault. */
    TRICK_READ,
    TRICK_WRITE,
    TRICK_JUMP,
    TRICK_WRITE_CONSTANT,
    TRICK_OVERFLOW_STACK,
    TRICK_RUN_NONSENSE,
    TRICK_MASK_INTERRUPTS,
    TRICK_HALT,
    TRICK_READ_PAGE_TABLES,
    TRICK_FIND_VECTORS, /* on x86_64, only UMIP stops it */
    TRICK_READ_CLOCK,
    TRICK_REACH_OUT,
    TRICK_FAKE_INTERRUPT,
};

struct trick_order {
    uint64_t progress;
    uint64_t stop;
    enum trick trick;
    uintptr_t address;
    bool went_well;
};
