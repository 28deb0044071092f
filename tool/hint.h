/* Two commands with which to try a running broker. */
#pragma once

#include "tool/load.h"

/* Text for standard output, for a broker that listens at `address`. It is empty unless the commands would
 * work: the configuration's folder has ca.pem and a certificate for device-1, and the broker takes them. */
const char *hint_for(struct tool *tool, const struct loaded *loaded, const struct address *address);
