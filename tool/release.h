/* --release-key: the check of an ISO against the signed list of its release. */
#pragma once

#include "tool/tool.h"

/* True at once without the flag. Says who signed it, or why it is refused. `contents` is what was read from `path`. */
MUST_USE bool release_vouches_for(struct tool *tool, const char *path, struct bytes contents);
