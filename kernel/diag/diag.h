/* The boot words `diag` and `diag-serve`: measures the machine, and shows the result. For core 0. */
#pragma once

#include "kernel/firmware/machine.h"

/* Returns only for `diag-serve`, having given back the devices and all memory but the report's. */
void kernel_diagnose(const struct machine *machine);

/* The latest report as JSON, or no bytes. It lasts for ever. */
struct bytes diag_json(void);
