/* What one core's network stack has counted. Only that core may read it. */
#pragma once

#include "base/base.h"

enum net_drop {
    NET_DROP_MALFORMED,
    NET_DROP_CHECKSUM,
    NET_DROP_NOT_FOR_US,
    NET_DROP_BAD_SOURCE,
    NET_DROP_UNSUPPORTED,
    NET_DROP_FRAGMENT,
    NET_DROP_NO_LISTENER,
    NET_DROP_NOT_ADMITTED,
    NET_DROP_NO_CONNECTION,
    NET_DROP_AHEAD_OF_HANDSHAKE,
    NET_DROP_OUT_OF_WINDOW,
    NET_DROP_OLD_TIMESTAMP,
    NET_DROP_REASSEMBLY_FULL,
    NET_DROP_STRAY_ICMP,
    NET_DROP_RATE_LIMITED,
    NET_DROP_NO_MEMORY,
    NET_DROP_RELAY_FULL,
    NET_DROP_NO_ROUTE,
    NET_DROP_NO_NEIGHBOUR,
    NET_DROP_DEVICE_FULL,
    NET_DROP_COUNT,
};

struct net_counters {
    uint64_t frames_received;
    uint64_t frames_sent;
    uint64_t frames_relayed;
    uint64_t connections_opened;
    uint64_t retransmissions;
    uint64_t retransmission_timeouts;
    uint64_t drops[NET_DROP_COUNT];
};

/* In lower case, with underscores: fit for a topic level. */
const char *net_drop_name(enum net_drop cause);
