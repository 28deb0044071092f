/* IPv6 neighbour discovery (RFC 4861), on the control core: its messages, and our answers. What they
 * say of neighbours goes to the cache, and what they say of addresses and routers to autoconf. */
#pragma once

#include "net/icmp.h"

#define NDP_MAX_PREFIXES 8

struct advertised_prefix {
    struct prefix prefix;
    bool on_link;
    bool autonomous;
    uint32_t valid_s;
    uint32_t preferred_s;
};

struct router_advertisement {
    struct address router;
    uint16_t lifetime_s; /* as a default router */
    uint32_t mtu;        /* 0 if absent */
    unsigned prefix_count;
    struct advertised_prefix prefixes[NDP_MAX_PREFIXES];
};

/* RFC 4291 2.7.1: the multicast group in which an address is asked for. */
struct address ndp_solicited_group(const struct address *address);

void ndp_receive(struct net *net, const struct ip_packet *packet, const struct icmp_message *message);

/* `known` is the link address to be checked, or NULL to ask the group. */
void ndp_solicit_neighbour(struct net *net, const struct address *target, const struct mac *known);

/* Asks whether anyone has an address that we are about to use (RFC 4862 5.4.2). */
void ndp_check_duplicate(struct net *net, const struct address *tentative);
void ndp_solicit_router(struct net *net);
