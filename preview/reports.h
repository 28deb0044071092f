/* What the preview says when a key is pressed. It all goes to the log, whatever `log.level` is. */
#pragma once

#include "base/env.h"
#include "config/config.h"

#define REPORTS_KEYS "Press c for the configuration, s for the status, or t to run the self-tests."

/* Takes an `enum key`. Those that scroll do so. Without a `config`, as after a refusal, no other does anything. */
void reports_take_key(struct env *env, const struct config *config, unsigned key);
