/* Known-answer tests of every primitive that the broker uses, on the code paths that this CPU selects. */
#pragma once

#include "base/env.h"

/* Returns the name of the first test that failed, or NULL. */
MUST_USE const char *crypto_self_test(struct env *env);
