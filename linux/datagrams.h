/* net/datagram.h, over Linux's UDP. */
#pragma once

#include "base/env.h"
#include "base/list.h"
#include "net/datagram.h"

struct datagram_sockets {
    struct datagrams datagrams;
    struct env *env;
    int epoll_fd;
    struct list listening;
};

/* A datagram that arrives gives `epoll_fd` an event whose pointer is NULL. */
void datagram_sockets_init(struct datagram_sockets *sockets, struct env *env, int epoll_fd);

/* Calls the handlers. */
void datagram_sockets_poll(struct datagram_sockets *sockets);
