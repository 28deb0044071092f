/* Turning the machine off, resetting it, and its power button. */
#pragma once

#include "kernel/firmware/machine.h"

/* These stop the other cores, write out the log, and announce KEELMQ POWERING OFF or KEELMQ RESETTING. They flush
 * no disk. Where the machine cannot do it, they say so and halt. Any core may call them, during a panic too. */
NORETURN void power_off(void);
NORETURN void power_reset(void);

/* From now on, a press wakes the calling core. False if the machine has no button that we know. */
bool power_button_listen(void);

/* For that core, before each sleep: whether it was pressed since the last call. The device is asked only if it
 * interrupted. */
bool power_button_pressed(void);

/* For boot. */
void power_init(const struct machine *machine);
