/* No stream or flow ever opens, so the node has nothing to call the other operations on. */
#include "preview/offline.h"

static bool dial(struct transport *transport, struct dial *attempt)
{
    (void)transport;
    (void)attempt;
    return false;
}

static struct flow *open_flow(struct datagrams *datagrams, const struct endpoint *peer,
                              struct datagram_handler *handler)
{
    (void)datagrams;
    (void)peer;
    (void)handler;
    return NULL;
}

static bool poll(struct node_sockets *sockets, struct stream_handler *handler)
{
    (void)sockets;
    (void)handler;
    return false;
}

static void flush(struct node_sockets *sockets)
{
    (void)sockets;
}

static struct datagrams datagrams = {.open = open_flow};

struct node_sockets offline_sockets = {.transport.dial = dial, .poll = poll, .flush = flush, .datagrams = &datagrams};
