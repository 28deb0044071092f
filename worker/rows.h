/* Changing and scanning rows. Changes join the open transaction. */
#pragma once

#include "base/writer.h"
#include "store/calls.h"

MUST_USE int rows_apply(struct bytes changes, enum apply_pass pass);

/* Goes on with the purges, oldest first, for about so many rows. */
MUST_USE int rows_sweep(uint32_t count);

/* `out` may be the memory that `request` is in. */
MUST_USE int rows_scan(struct bytes request, struct writer *out, bool *more);
