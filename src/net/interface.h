/* The interface's addresses, routes and MTU. It is plain data: the control core changes it, and
 * every other core gets a copy. */
#pragma once

#include "base/address.h"

#define ROUTES_MAX     12 /* of each family */
#define IPV4_MIN_MTU   576
#define IPV6_MIN_MTU   1280
#define GLOBAL6_SLOTS  4
#define NO_ADDRESS_TAG 0

struct net;

enum address_slot {
    SLOT_IPV4,
    SLOT_LINK_LOCAL,
    SLOT_GLOBAL6,
    SLOT_COUNT = SLOT_GLOBAL6 + GLOBAL6_SLOTS,
};

struct local_address {
    struct prefix prefix;
    uint8_t tag; /* names the address in one byte; another address in this slot gets another tag */
    bool usable;
};

struct route {
    struct prefix destination;
    struct address gateway; /* none: on the link. A gateway is on the link, whatever its address. */
};

struct routes {
    struct route items[ROUTES_MAX];
    unsigned count;
};

struct interface {
    struct local_address addresses[SLOT_COUNT];
    struct routes routes4;
    struct routes routes6;
    uint16_t mtu;
    uint16_t router_mtu6; /* 0 unless a router has advertised one */
};

static inline bool address_is_link_local6(const struct address *address)
{
    return (load_be16(address->bytes) & 0xffc0) == 0xfe80;
}

static inline bool address_is_multicast6(const struct address *address)
{
    return address->bytes[0] == 0xff;
}

/* Whether one host on a network could have it: not none, loopback, multicast or broadcast. */
bool address_is_unicast(const struct address *address);

/* A route that does not fit is left out. */
void routes_add(struct routes *routes, struct prefix destination, struct address gateway);
void routes_add_default(struct routes *routes, struct address gateway);
bool routes_equal(const struct routes *a, const struct routes *b);

/* NO_ADDRESS_TAG unless it is a usable address of ours. */
uint8_t interface_tag_of(const struct interface *interface, const struct address *address);

/* NULL once that address is gone. */
const struct address *interface_address_of(const struct interface *interface, uint8_t tag);

/* An IPv6 address of that scope if there is one, or of the other, or NULL. */
const struct address *interface_source6(const struct interface *interface, bool link_local);

/* The address from which to open a flow to `peer`. NULL while we have none of its family. */
const struct address *interface_source(const struct interface *interface, const struct address *peer);

/* The neighbour through which `destination` is reached, or NULL. */
const struct address *interface_next_hop(const struct interface *interface, const struct address *destination);

bool interface_is_gateway(const struct interface *interface, const struct address *address);
bool interface_is_broadcast(const struct interface *interface, const struct address *address);
bool interface_is_up(const struct interface *interface);
uint16_t interface_mtu(const struct interface *interface, const struct address *destination);

/* The rest is for the control core. Each change reaches the other cores by the end of the turn. */

/* `origin` is for the log, which also names the default gateway: so set the routes first. */
void interface_set_address(struct net *net, enum address_slot slot, const struct prefix *prefix, const char *origin);
void interface_remove_address(struct net *net, enum address_slot slot, const char *reason);

/* `offered` is DHCP's, or 0. The configuration overrides it, and the device limits both. */
void interface_set_mtu(struct net *net, uint16_t offered);

/* To be called after writing to the routes or `router_mtu6`. */
void interface_changed(struct net *net);
