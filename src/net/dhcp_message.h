/* DHCP's messages (RFC 2131, RFC 2132), as a client writes and reads them. */
#pragma once

#include "net/ethernet.h"
#include "net/interface.h"

#define DHCP_SERVER_PORT  67
#define DHCP_CLIENT_PORT  68
#define DHCP_REQUEST_SIZE 300 /* RFC 1542 2.1: relays may drop anything shorter */

#define DHCP_NAME_SERVERS_MAX 3

enum dhcp_type {
    DHCP_DISCOVER = 1,
    DHCP_OFFER = 2,
    DHCP_REQUEST = 3,
    DHCP_ACK = 5,
    DHCP_NAK = 6,
};

/* Here and below, a number that is 0 is absent. */
struct dhcp_request {
    enum dhcp_type type;
    uint32_t transaction;
    uint16_t elapsed_s;
    struct mac mac;
    uint32_t own_address;
    uint32_t wanted_address;
    uint32_t server;
};

/* What an address comes with, whether from a server or from the configuration. */
struct ipv4_setup {
    struct prefix address;
    struct routes routes;
    uint16_t mtu;
    struct address name_servers[DHCP_NAME_SERVERS_MAX];
    unsigned name_server_count;
};

struct dhcp_reply {
    uint8_t type; /* enum dhcp_type */
    uint32_t transaction;
    struct mac mac;
    uint32_t server;
    uint32_t lease_s;
    uint32_t renew_s;
    uint32_t rebind_s;
    bool has_routing; /* a mask, a router or routes */
    struct ipv4_setup setup;
};

void dhcp_write_request(uint8_t message[DHCP_REQUEST_SIZE], const struct dhcp_request *request);
MUST_USE bool dhcp_parse_reply(struct bytes message, struct dhcp_reply *out);
