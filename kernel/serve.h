/* What the kernel is for. */
#pragma once

#include "kernel/firmware/machine.h"

/* Runs on core 0 once memory, interrupts, clocks and the other cores are ready and .init_array has run.
 * `module` is the boot module, or empty; it stays mapped. If this returns, the log is written out and
 * the machine sleeps for good. */
void kernel_serve(const struct machine *machine, struct bytes module);
