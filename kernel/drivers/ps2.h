/* A PC's keyboard, behind its 8042 controller. For core 0. */
#pragma once

#include "kernel/firmware/machine.h"

/* False if the machine has no controller. A key then wakes core 0, where the machine allows. */
bool ps2_open(const struct machine *machine);

/* Whether ps2_read is worth a call. It costs no exit to the host. */
bool ps2_has_interrupted(void);

/* The next key, or KEY_NONE. */
unsigned ps2_read(void);
