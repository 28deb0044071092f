/* net/datagram.h, over our own UDP. */
#pragma once

#include "net/datagram.h"
#include "net/net.h"

struct udp_flows {
    struct datagrams datagrams;
    struct net *net; /* the control core's */
};

void udp_flows_init(struct udp_flows *flows, struct net *net);
