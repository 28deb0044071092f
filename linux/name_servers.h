/* The DNS servers of this computer, for bridges. */
#pragma once

#include "net/lookup.h"

/* From /etc/resolv.conf. Returns their count. */
size_t name_servers_read(struct address servers[LOOKUP_SERVERS_MAX]);
