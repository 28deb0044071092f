/* The DNS servers of this computer, for bridges. */
#pragma once

#include "net/lookup.h"

#define NAME_SERVERS_PATH "/etc/resolv.conf"

/* Returns their count, which is 0 if there is no such file. One with a zone, as in fe80::1%eth0, is left out. */
size_t name_servers_read(const char *path, struct address servers[LOOKUP_SERVERS_MAX]);
