/* Other hosts on the node's link: a server and a mirror.
 *
 * The server has DHCP, DNS and time, collects datagrams, and takes one TCP connection at a time, on any port.
 * The mirror sends each packet back with its addresses swapped. So a node that dials it reaches its own listeners, and
 * is both ends of a link. Every name resolves to it.
 */
#pragma once

#include "tests/sim/fleet.h"

#define NEIGHBOUR_SERVER address_from_ipv4(0x0a0000c8)
#define NEIGHBOUR_MIRROR address_from_ipv4(0x0a0000c9)

struct neighbours {
    int64_t date_ahead_us; /* of the date that the node began with */
    unsigned syslog_datagrams;
    unsigned statsd_datagrams;

    /* The latest connection, once there is one. Whoever serves it reads, writes and sends its frames. */
    unsigned connections;
    struct sim_socket socket;
};

extern struct neighbours neighbours;

/* Until the fleet stops. DHCP gives the address of the configuration. */
void neighbours_start(void);
