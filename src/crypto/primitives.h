/* The primitives that a handshake is made of, each ready to be run over and over, for timing. All keys are throwaway.
 */
#pragma once

#include "base/env.h"

struct primitives;

size_t primitives_count(void);
const char *primitives_name(size_t index);

/* `certificate` is DER, and borrowed. NULL without memory. */
struct primitives *primitives_open(struct env *env, struct bytes certificate);
void primitives_close(struct primitives *primitives);

/* Makes the keys for one primitive, in place of the last one's. */
MUST_USE bool primitives_choose(struct primitives *primitives, size_t index);

/* Does the chosen one once, with the setting up that a handshake does each time. */
MUST_USE bool primitives_run(struct primitives *primitives);
