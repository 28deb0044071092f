/* The ISO's Install entry: takes a disk, puts the ISO's kit on it, and powers off. It runs on core 0. */
#pragma once

#include "kernel/firmware/machine.h"

/* `module` is the kit. This returns only after announcing `refusing to install` with the reason. */
void kernel_install(const struct machine *machine, struct bytes module);
