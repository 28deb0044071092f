#include "net/counters.h"

static const char *const drop_names[NET_DROP_COUNT] = {
    [NET_DROP_MALFORMED] = "malformed",
    [NET_DROP_CHECKSUM] = "checksum",
    [NET_DROP_NOT_FOR_US] = "not_for_us",
    [NET_DROP_BAD_SOURCE] = "bad_source",
    [NET_DROP_UNSUPPORTED] = "unsupported",
    [NET_DROP_FRAGMENT] = "fragment",
    [NET_DROP_NO_LISTENER] = "no_listener",
    [NET_DROP_NOT_ADMITTED] = "not_admitted",
    [NET_DROP_NO_CONNECTION] = "no_connection",
    [NET_DROP_AHEAD_OF_HANDSHAKE] = "ahead_of_handshake",
    [NET_DROP_OUT_OF_WINDOW] = "out_of_window",
    [NET_DROP_OLD_TIMESTAMP] = "old_timestamp",
    [NET_DROP_REASSEMBLY_FULL] = "reassembly_full",
    [NET_DROP_STRAY_ICMP] = "stray_icmp",
    [NET_DROP_RATE_LIMITED] = "rate_limited",
    [NET_DROP_NO_MEMORY] = "no_memory",
    [NET_DROP_RELAY_FULL] = "relay_full",
    [NET_DROP_NO_ROUTE] = "no_route",
    [NET_DROP_NO_NEIGHBOUR] = "no_neighbour",
    [NET_DROP_DEVICE_FULL] = "device_full",
};

const char *net_drop_name(enum net_drop cause)
{
    return drop_names[cause];
}
