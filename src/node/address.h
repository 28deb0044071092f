/* Where a node can be reached, for a platform that shows it. */
#pragma once

#include "node/node.h"

/* For a core with a NIC: the first address of a family, other than a link-local one, or none. */
struct address node_core_address(const struct node_core *core, bool ipv6);
