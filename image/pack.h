/* From a TOML file, and the files that it names, to a blob. */
#pragma once

#include "config/config.h"
#include "image/input.h"

/* Returns the blob, in the input's arena. Or reports every fault that it can find, and returns no bytes. */
MUST_USE struct bytes pack_configuration(struct input *input, struct bytes file);

/* Loads and checks all but what files would hold, and reads none. The result points into the input's arena. */
MUST_USE bool pack_without_files(struct input *input, struct bytes file, struct config *config);
