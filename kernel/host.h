/* What the broker shows and lends to its host, beside the network: virtio-console, -vsock and -balloon. For core 0. */
#pragma once

#include "config/config.h"
#include "node/node.h"

/* Starts those that the configuration turns on, as chores. One that is missing or fails is only warned of. */
void host_open(const struct config *config);

/* Keeps the status current, if anything shows it. `core` is core 0's. */
void host_follow(const struct node_core *core, bool has_disk);
