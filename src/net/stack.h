/* One core's stack from the inside: what its layers share, and how it reaches the other cores.
 * Nothing outside src/net includes this. */
#pragma once

#include "net/autoconf.h"
#include "net/dhcp.h"
#include "net/interface.h"
#include "net/mld.h"
#include "net/neighbour.h"
#include "net/net.h"
#include "net/rate_limit.h"
#include "net/tcp.h"

#define CONTROL_CORE 0u

struct net {
    struct env *env;
    struct net_options options;
    struct net_counters counters;
    struct log_limit log_limit;
    struct rate_limit icmp_limit;
    struct interface interface;
    struct neighbours neighbours;
    struct tcp tcp;

    /* On the control core only. */
    uint64_t uninformed_cores; /* a bit for each that has yet to get the interface as it is now */
    struct list udp_sockets;
    struct dhcp dhcp;
    struct autoconf autoconf;
    struct mld mld;
};

enum relay_kind {
    RELAY_FRAME,
    RELAY_VERIFIED_FRAME, /* the device has checked its checksum */
    RELAY_INTERFACE,      /* from the control core: struct interface */
    RELAY_QUESTION,       /* to the control core: the struct address of a neighbour */
    RELAY_ANSWER,         /* from the control core: struct neighbour_answer */
};

/* False if there is no room now. */
bool net_relay(struct net *net, unsigned to_core, enum relay_kind kind, struct bytes body);

/* Passes a received frame towards the core that has to deal with it. */
void net_hand_over(struct net *net, unsigned to_core, const struct nic_received *frame);

static inline bool net_is_control_core(const struct net *net)
{
    return net->options.core == CONTROL_CORE;
}

static inline void net_drop(struct net *net, enum net_drop cause)
{
    net->counters.drops[cause]++;
}
