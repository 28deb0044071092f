/* The ISO's Install entry: takes a disk, puts the ISO's kit on it, and powers off. It runs on core 0. */
#pragma once

#include "kernel/firmware/machine.h"

/* `module` is the kit. What stands in the way is announced as `refusing to install`. */
NORETURN void kernel_install(const struct machine *machine, struct bytes module);
