#include "linux/listen.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#define BACKLOG 4096

/* Keeps unsent bytes with us, where the broker's rule for slow subscribers can see them drain. */
#define UNSENT_BYTES_IN_LINUX (64 * 1024)

union socket_address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

static union socket_address socket_address_of(const struct endpoint *endpoint)
{
    union socket_address result = {.ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(endpoint->port)}};

    if (address_is_ipv4(&endpoint->address)) {
        result.ipv4.sin_family = AF_INET;
        result.ipv4.sin_addr.s_addr = htonl(address_ipv4(&endpoint->address));
    } else {
        memcpy(&result.ipv6.sin6_addr, endpoint->address.bytes, sizeof endpoint->address.bytes);
    }
    return result;
}

static bool set_option(int socket, int level, int name, int value)
{
    return setsockopt(socket, level, name, &value, sizeof value) == 0;
}

/* Accepted sockets inherit these options. */
int listen_open(const struct endpoint *local, bool shared)
{
    union socket_address address = socket_address_of(local);
    int listener = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int error;

    if (listener < 0)
        return -1;
    if (set_option(listener, SOL_SOCKET, SO_REUSEADDR, true) &&
        set_option(listener, SOL_SOCKET, SO_REUSEPORT, shared) &&
        set_option(listener, SOL_SOCKET, SO_KEEPALIVE, true) && set_option(listener, IPPROTO_TCP, TCP_NODELAY, true) &&
        set_option(listener, IPPROTO_TCP, TCP_NOTSENT_LOWAT, UNSENT_BYTES_IN_LINUX) &&
        (address.any.sa_family == AF_INET || set_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, false)) &&
        bind(listener, &address.any, sizeof address) == 0 && listen(listener, BACKLOG) == 0)
        return listener;

    error = errno;
    close(listener);
    errno = error;
    return -1;
}

int listen_accept(int listener, struct endpoint *peer)
{
    union socket_address address = {.ipv6 = {0}};
    socklen_t size = sizeof address;
    int accepted = accept4(listener, &address.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);

    peer->port = ntohs(address.ipv4.sin_port);
    if (address.any.sa_family == AF_INET)
        peer->address = address_from_ipv4(ntohl(address.ipv4.sin_addr.s_addr));
    else
        memcpy(peer->address.bytes, &address.ipv6.sin6_addr, sizeof peer->address.bytes);
    return accepted;
}

static int dial(const struct endpoint *remote, int type)
{
    union socket_address address = socket_address_of(remote);
    int dialled = socket(address.any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int error;

    if (dialled < 0)
        return -1;
    if ((type != SOCK_STREAM || set_option(dialled, IPPROTO_TCP, TCP_NODELAY, true)) &&
        (connect(dialled, &address.any, sizeof address) == 0 || errno == EINPROGRESS))
        return dialled;

    error = errno;
    close(dialled);
    errno = error;
    return -1;
}

int listen_dial(const struct endpoint *remote)
{
    return dial(remote, SOCK_STREAM);
}

int listen_dial_datagrams(const struct endpoint *remote)
{
    return dial(remote, SOCK_DGRAM);
}
