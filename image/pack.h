/* From a TOML file, and the files that it names, to a blob. */
#pragma once

#include "image/input.h"

/* Returns the blob, in the input's arena. Or reports every fault that it can find, and returns no bytes. */
MUST_USE struct bytes pack_configuration(struct input *input, struct bytes file);
