/* What a DHCP server and an IPv6 router send, written from the RFCs. */
#pragma once

#include "tests/unit/net/rig.h"

/* From 10.0.0.1, giving `address`. The options follow the message type and the server's. */
struct wire_frame samples_dhcp(uint8_t type, uint32_t transaction, const char *address, struct bytes options);

struct samples_advertisement {
    const char *router;
    uint16_t lifetime_s;
    const char *prefix; /* on the link, and for addresses */
    uint32_t valid_s;
    uint32_t mtu;
};

struct wire_frame samples_advertisement(struct samples_advertisement advertisement);

/* A neighbour solicitation or advertisement, with the sender's link address unless it has no address. */
struct wire_frame samples_neighbour(const struct wire_host *from, const struct wire_host *to, uint8_t type,
                                    uint32_t flags, const char *target);

/* With the hop-by-hop header that such a query has. */
struct wire_frame samples_listener_query(unsigned version);

/* A multicast address, with its MAC. */
struct wire_host samples_group(const char *address);
