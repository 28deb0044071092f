#include "linux/datagrams.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "linux/listen.h"

#define RECEIVE_SIZE (2 * KIB)

struct socket_flow {
    struct flow flow;
    struct link link;
    int fd;
};

static struct datagram_sockets *sockets_of(struct datagrams *datagrams)
{
    return CONTAINER_OF(datagrams, struct datagram_sockets, datagrams);
}

static void close_flow(struct datagrams *datagrams, struct flow *flow)
{
    struct socket_flow *own = CONTAINER_OF(flow, struct socket_flow, flow);

    link_remove(&own->link);
    if (own->fd >= 0)
        close(own->fd);
    heap_free(sockets_of(datagrams)->env->heap, own);
}

static struct flow *open_flow(struct datagrams *datagrams, const struct endpoint *peer,
                              struct datagram_handler *handler)
{
    struct datagram_sockets *sockets = sockets_of(datagrams);
    struct socket_flow *own = HEAP_NEW(sockets->env->heap, struct socket_flow);
    struct epoll_event readable = {.events = EPOLLIN};

    if (!own)
        return NULL;
    own->flow = (struct flow){*peer, handler};
    own->fd = listen_dial_datagrams(peer);
    if (own->fd < 0 || (handler && epoll_ctl(sockets->epoll_fd, EPOLL_CTL_ADD, own->fd, &readable) != 0)) {
        close_flow(datagrams, &own->flow);
        return NULL;
    }
    if (handler)
        list_append(&sockets->listening, &own->link);
    return &own->flow;
}

/* Linux reports that an earlier datagram was refused by failing to send the next one. */
static void send_on_flow(struct datagrams *datagrams, struct flow *flow, struct bytes data)
{
    int fd = CONTAINER_OF(flow, struct socket_flow, flow)->fd;

    (void)datagrams;
    if (send(fd, data.data, data.size, 0) < 0 && errno == ECONNREFUSED)
        send(fd, data.data, data.size, 0);
}

void datagram_sockets_init(struct datagram_sockets *sockets, struct env *env, int epoll_fd)
{
    *sockets = (struct datagram_sockets){
        .datagrams = {open_flow, close_flow, send_on_flow},
        .env = env,
        .epoll_fd = epoll_fd,
    };
    list_init(&sockets->listening);
}

void datagram_sockets_poll(struct datagram_sockets *sockets)
{
    LIST_FOR_EACH (link, &sockets->listening) {
        struct socket_flow *own = CONTAINER_OF(link, struct socket_flow, link);
        uint8_t data[RECEIVE_SIZE];
        ssize_t size = recv(own->fd, data, sizeof data, 0);

        if (size >= 0)
            own->flow.handler->received(own->flow.handler, &own->flow, BYTES(data, (size_t)size));
    }
}
