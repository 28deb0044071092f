/* Whether a configuration can go into a kit, which may be of an older release than this code. */
#pragma once

#include "config/config.h"
#include "kit/kit.h"

/* False, with the cause and the way out, if `blob` is too large, or sets a key that the kit's kernels do not know.
 * `config` is what it decodes to. */
MUST_USE bool kit_takes(const struct kit *kit, struct bytes blob, const struct config *config, struct writer *error);
