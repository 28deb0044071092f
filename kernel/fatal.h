/* What follows a fatal error. It stays readable for 60 s, or as many as the boot word `hold=SECONDS` says, and then the
 * machine is reset. One that booted from a CD would only meet the same error again, so it stays as it is.
 */
#pragma once

#include "base/log.h"
#include "kernel/firmware/machine.h"

/* For core 0, once `refusing to serve` has been announced. Opens a screen if none is open yet. */
NORETURN void fatal_hold_refusal(const struct machine *machine);
