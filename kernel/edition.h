/* What sets build/development-kernel-ARCH apart from a release kernel. */
#pragma once

#include "config/config.h"

/* False, with the reason, for a configuration that this kernel must not run or install. */
MUST_USE bool edition_accepts(const struct config *config, struct writer *reason);

/* Whether a fault report has registers and addresses, which may hold secrets and show where things are. */
extern const bool edition_shows_addresses;
