/* A network on which nobody calls, and from which nobody can be reached. */
#pragma once

#include "node/node.h"

extern struct node_sockets offline_sockets;
