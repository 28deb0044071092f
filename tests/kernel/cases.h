/* The test kernel: the kernel with this folder in place of the broker. test=NAME on its command line picks
 * a case. One that ends prints "passed", and one that fails panics. tests/system/test_boot.py boots it.
 */
#pragma once

#include "kernel/console/console.h"
#include "kernel/firmware/machine.h"

#define report(...) log_announce(&console_log, __VA_ARGS__)

/* locks.c */
void case_locks(void);

/* memory.c */
void case_memory(void);

/* cores.c */
void case_wake_ups(void);
void case_timers(void);
void case_registers(void);
void case_ticks(void);

/* storm.c; the control's interrupts spoil vector registers, so it must fail. */
void case_storm(bool is_control);

/* defences.c */
void case_defences(void);
void report_places(void);
void report_switches(const char *when);

/* interrupts.c; these need QEMU's "edu" device. */
void case_msi(const struct machine *machine);
void case_wire(const struct machine *machine);

/* sandbox.c; it runs tests/worker/tricks.c from a fiber on the last core. */
void case_sandbox(void);

/* power.c; turns the machine off once its button is pressed, or at once if it has none. */
void case_button(void);

/* console.c; the boot word `screen` calls the first, ahead of any case. */
void open_console(const struct machine *machine);
void case_console(void);

/* faults.c; provokes the fault called `name` on the last core, while the others are busy. */
void case_fault(struct bytes name);
