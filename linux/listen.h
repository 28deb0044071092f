/* Sockets that listen or dial, and Linux's socket addresses. */
#pragma once

#include "base/address.h"

/* A non-blocking socket, or -1 with errno set. A shared one has SO_REUSEPORT. "::" takes both families. */
int listen_open(const struct endpoint *local, bool shared);

/* A non-blocking socket, or -1 with errno set. */
int listen_accept(int listener, struct endpoint *peer);

/* A non-blocking socket that has begun to connect, with TCP_NODELAY, or -1 with errno set. */
int listen_dial(const struct endpoint *remote);

/* The same for UDP. */
int listen_dial_datagrams(const struct endpoint *remote);
