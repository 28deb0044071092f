/* The --disk of `serve` and `vm`. */
#pragma once

#include "tool/tool.h"

/* Makes a blank, sparse disk of 1 GiB unless the path exists. It is formatted when it is first used.
 * Says why if it fails. */
MUST_USE bool missing_disk_make(const char *path);
