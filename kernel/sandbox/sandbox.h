/* The store's `struct sandbox`: the program that the kernel carries, in user mode.
 *
 * All its memory is taken and mapped once, and is never given back. Its code and constants are mapped from
 * the kernel's read-only image, so nothing can write them. One core does everything here.
 *
 * The worker runs in the time that its core would sleep, and stops as soon as the core has work of its
 * own. So that a core which always has work cannot starve it, it is then given a share regardless.
 */
#pragma once

#include "base/instant.h"
#include "kernel/sandbox/program.h"
#include "kernel/user.h"

/* What the sandbox needs of its core's loop. */
struct sandbox_core {
    /* Does all that comes before a sleep, and returns when the core must be awake again. That may be now. */
    struct instant (*prepare_sleep)(struct sandbox_core *core);

    /* Lets the core's other work run. */
    void (*yield)(struct sandbox_core *core);
};

enum sandbox_area {
    AREA_DATA,
    AREA_STACK,
    AREA_WINDOW,
    AREA_HEAP,
    AREAS,
};

struct user_sandbox {
    struct sandbox sandbox;
    struct sandbox_core *core;
    struct program program;
    struct user *user;
    struct {
        uintptr_t address; /* the worker's */
        uint8_t *memory;
        size_t size;
    } areas[AREAS];

    bool runnable;
    struct instant displaced; /* since when the core's own work has cut every slice short, or NEVER */
    uint64_t share_us;        /* what is left of the time that it is given regardless */
};

/* Returns NULL, or why there can be no worker. `heap_size` is whole pages. */
MUST_USE const char *user_sandbox_init(struct user_sandbox *sandbox, struct sandbox_core *core, size_t heap_size);
