/* Writes a configuration into the template ISO. The result is the very ISO that `make iso CONFIG=...` builds. */
#pragma once

#include "config/config.h"
#include "kit/kit.h"

/* Checks that `iso` is ours and sound. The kit points into it. False, with the cause. */
MUST_USE bool iso_open(struct bytes iso, struct kit *kit, struct writer *error);

/* Changes the ISO in place. `config` is what `blob` decodes to, and replaces any that is there. False, with the cause,
 * and then the memory is of no use. */
MUST_USE bool iso_configure(uint8_t *iso, size_t size, struct bytes blob, const struct config *config,
                            struct writer *error);
