/* UDP for the node's own clients, over our stack or a platform's. All of it runs on the network's core.
 *
 * A flow has one peer and a random port of its own, and hears from nobody else.
 */
#pragma once

#include "base/address.h"

/* This fits the smallest MTU of either family. */
#define DATAGRAM_MAX 548

/* The start of a transport's flow. The transport owns the memory. */
struct flow {
    struct endpoint peer;
    struct datagram_handler *handler;
};

struct datagram_handler {
    /* From the transport's own turn. It may send, but must close no flow. */
    void (*received)(struct datagram_handler *handler, struct flow *flow, struct bytes data);
};

struct datagrams {
    /* NULL if there is no memory or no way to the peer; that may change. With no handler, nothing is received. */
    struct flow *(*open)(struct datagrams *datagrams, const struct endpoint *peer, struct datagram_handler *handler);
    void (*close)(struct datagrams *datagrams, struct flow *flow);

    /* Never waits. What cannot be sent now is lost. */
    void (*send)(struct datagrams *datagrams, struct flow *flow, struct bytes data);
};
