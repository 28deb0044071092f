/* ICMP (RFC 792) and ICMPv6 (RFC 4443): echo, and the errors that a host sends and heeds. */
#pragma once

#include "net/ip.h"

enum icmp_type {
    ICMP_ECHO_REPLY = 0,
    ICMP_UNREACHABLE = 3,
    ICMP_ECHO_REQUEST = 8,

    ICMP6_UNREACHABLE = 1,
    ICMP6_PACKET_TOO_BIG = 2,
    ICMP6_ECHO_REQUEST = 128,
    ICMP6_ECHO_REPLY = 129,
    ICMP6_LISTENER_QUERY = 130,
    ICMP6_LISTENER_REPORT_V1 = 131,
    ICMP6_ROUTER_SOLICITATION = 133,
    ICMP6_ROUTER_ADVERTISEMENT = 134,
    ICMP6_NEIGHBOUR_SOLICITATION = 135,
    ICMP6_NEIGHBOUR_ADVERTISEMENT = 136,
    ICMP6_LISTENER_REPORT = 143,
};

struct icmp_message {
    uint8_t type;
    uint8_t code;
    uint32_t word; /* the rest of the header; its meaning depends on the type */
    struct bytes body;
};

void icmp_receive(struct net *net, const struct ip_packet *packet);

/* `envelope` gives the addresses, and whatever else of IP is not the default. */
void icmp_send(struct net *net, struct ip_outgoing envelope, const struct icmp_message *message);

void icmp_send_port_unreachable(struct net *net, const struct ip_packet *cause);
