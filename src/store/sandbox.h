/* Where the worker runs: user mode in the kernel, a child process on Linux. The platform owns it; only
 * the store's thread calls it.
 *
 * The worker can reach its own code, data, stack and heap, and the window. Its one way out is a trap
 * with no arguments (worker/platform.h). What it wants is in the window (store/calls.h), where the
 * store checks it, so a platform interprets nothing.
 */
#pragma once

#include "base/writer.h"

#define SANDBOX_WINDOW_SIZE (512 * KIB)
#define SANDBOX_STACK_SIZE  (128 * KIB)

enum sandbox_event {
    SANDBOX_TRAPPED,   /* it goes on after the trap when it is next resumed */
    SANDBOX_PREEMPTED, /* its slice of time has ended */
    SANDBOX_FAULTED,   /* it cannot be resumed until it is started again */
};

struct sandbox {
    /* Ends the worker if there is one. Wipes its data, stack and heap and the window, and readies it to
     * enter worker_main when it is first resumed. On failure, says why. */
    bool (*start)(struct sandbox *sandbox, struct writer *error);

    /* Runs the worker for one slice at most, whose length the platform chooses, and adds the time that
     * it ran to `work_us`. A fault is described in `fault`: "page fault at 0x1000". */
    enum sandbox_event (*resume)(struct sandbox *sandbox, uint64_t *work_us, struct writer *fault);

    uint8_t *window; /* SANDBOX_WINDOW_SIZE bytes, aligned to a page, at the store's address for it */
};

/* How much heap a platform with so much memory gives the worker. */
static inline size_t sandbox_heap_size(size_t memory_bytes)
{
    return ALIGN_DOWN(MIN(MAX(memory_bytes / 32, 3 * MIB), 64 * MIB), MIB);
}
