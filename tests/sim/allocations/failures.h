/* When a site fails: once for each way in which it is reached.
 *
 * A way is the site, its nearest callers, and the step of the scenario. So a function that allocates for several
 * callers fails for each of them.
 */
#pragma once

#include "tests/sim/allocations/site.h"

struct failures {
    const struct heap *heap; /* the one that fails; the test's own never do. NULL: no site fails. */
    uintptr_t step;
    const bool *is_booting; /* NULL outside a node. A boot is one step of its own, whichever it falls into. */
    uint64_t round;         /* In round 0 a way fails when it is first taken, and in later ones after a few times. */
    uint64_t count;
};

extern struct failures failures;

/* All that the program has. */
struct allocation_site *allocation_sites(size_t *count);
