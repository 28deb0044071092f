#include "net/udp_flows.h"

#include "net/stack.h"

/* RFC 6335 6 */
#define FIRST_DYNAMIC_PORT 0xc000

struct udp_flow {
    struct flow flow;
    struct udp_socket socket;
};

static struct net *net_of(struct datagrams *datagrams)
{
    return CONTAINER_OF(datagrams, struct udp_flows, datagrams)->net;
}

static void receive(struct net *net, struct udp_socket *socket, const struct endpoint *from, struct bytes data)
{
    struct flow *flow = &CONTAINER_OF(socket, struct udp_flow, socket)->flow;

    if (flow->handler && from->port == flow->peer.port && address_equal(&from->address, &flow->peer.address))
        flow->handler->received(flow->handler, flow, data);
    else
        net_drop(net, NET_DROP_NO_LISTENER);
}

static struct flow *open_flow(struct datagrams *datagrams, const struct endpoint *peer,
                              struct datagram_handler *handler)
{
    struct net *net = net_of(datagrams);
    struct udp_flow *flow =
        interface_source(&net->interface, &peer->address) ? HEAP_NEW(net->env->heap, struct udp_flow) : NULL;
    uint16_t port;

    if (!flow)
        return NULL;
    random_fill(net->env->random, &port, sizeof port);
    while (udp_find(net, port |= FIRST_DYNAMIC_PORT))
        port++;
    flow->flow = (struct flow){*peer, handler};
    flow->socket = (struct udp_socket){.port = port, .receive = receive};
    udp_open(net, &flow->socket);
    return &flow->flow;
}

static void close_flow(struct datagrams *datagrams, struct flow *flow)
{
    struct udp_flow *own = CONTAINER_OF(flow, struct udp_flow, flow);

    link_remove(&own->socket.link);
    heap_free(net_of(datagrams)->env->heap, own);
}

static void send(struct datagrams *datagrams, struct flow *flow, struct bytes data)
{
    struct net *net = net_of(datagrams);
    const struct address *source = interface_source(&net->interface, &flow->peer.address);

    if (source)
        udp_send(net, &CONTAINER_OF(flow, struct udp_flow, flow)->socket, source, &flow->peer, data);
}

void udp_flows_init(struct udp_flows *flows, struct net *net)
{
    ASSERT(net_is_control_core(net));
    *flows = (struct udp_flows){{open_flow, close_flow, send}, net};
}
