/* What the worker's program and the few lines that start it on a platform expect of each other.
 *
 * The program is the sources in worker/ itself, SQLite, musl's string functions and a little of
 * src/base (mk/worker.mk). It uses floating-point registers, and no thread-local storage.
 * Each folder below worker/ holds one platform's entry point and trap.
 */
#pragma once

#include "store/sandbox.h"

/* The entry point calls this on a stack of SANDBOX_STACK_SIZE, with the program's data as it was linked.
 * The heap is aligned to a page and holds what sandbox_heap_size gave. */
NORETURN void worker_main(uint8_t *window, void *heap, size_t heap_size);

/* Each platform defines this. It ends the store's call of `resume` with SANDBOX_TRAPPED, and returns in the next. */
void worker_trap(void);
