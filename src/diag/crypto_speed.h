/* What a handshake costs one core: whole, and primitive by primitive. All is in memory, with throwaway certificates. */
#pragma once

#include "base/env.h"
#include "diag/report.h"
#include "diag/stopwatch.h"

/* Each primitive is timed for about `budget_ms`, and each kind of handshake for eight times that.
 * What fails is left out, and named as the problem. */
void diag_measure_crypto(struct diag_crypto *result, struct env *env, struct stopwatch *stopwatch, unsigned budget_ms);
