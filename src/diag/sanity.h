/* Statistical tests of a generator's output. They catch one that is broken, and cannot show that one is secure.
 * The bounds are so wide that a sound generator fails less than once in ten million runs. */
#pragma once

#include "base/env.h"
#include "diag/report.h"

/* Adds them to the tests. False without memory. */
MUST_USE bool diag_test_generator(struct diag_entropy *entropy, struct heap *heap, struct random *random);
