/* ISOs and installed disks, as `keelmq vm` needs them. */
#pragma once

#include "tool/load.h"

/* Finds the configuration that firmware will boot, given --iso and --disk: an installed disk's, or else the ISO's.
 * With a bare template, `loaded` stays empty. On failure it says why. */
MUST_USE bool image_load_booted(struct tool *tool, struct loaded *loaded);
