/* What follows a fatal error. It stays readable for 60 s, or as many as the boot word `hold=SECONDS` says, and then the
 * machine is reset. One that booted from a CD would only meet the same error again, so it stays as it is.
 */
#pragma once

#include "base/log.h"
#include "kernel/firmware/machine.h"

/* For core 0, once `refusing to serve` has been announced. Opens a screen if none is open yet. */
NORETURN void fatal_hold_refusal(const struct machine *machine);

/* For a panic, once its report is written to `log`; and again for a fault in here. */
NORETURN void fatal_hold_panic(struct log *log);

/* For boot: first of all, and then once core 0 has a timer. A panic in between cannot count seconds. It halts, unless
 * this is an update on trial: that resets at once, so that the other slot boots. */
void fatal_init(const struct machine *machine);
void fatal_note_timer(void);
