/* UDP (RFC 768), for the stack's own clients. They all run on the control core. */
#pragma once

#include "base/list.h"
#include "net/ip.h"

/* Its owner sets the port and the callback, and keeps it in place while it is open. */
struct udp_socket {
    struct link link;
    uint16_t port;
    bool any_destination; /* for DHCP, whose replies go to an address that is not ours yet */
    void (*receive)(struct net *net, struct udp_socket *socket, const struct endpoint *from, struct bytes data);
};

void udp_open(struct net *net, struct udp_socket *socket);
struct udp_socket *udp_find(struct net *net, uint16_t port);
void udp_receive(struct net *net, const struct ip_packet *packet);
void udp_send(struct net *net, const struct udp_socket *socket, const struct address *source, const struct endpoint *to,
              struct bytes data);
