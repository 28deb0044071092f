#include "linux/sockets.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/list.h"
#include "linux/datagrams.h"
#include "linux/listen.h"
#include "linux/system.h"

#define EVENTS_PER_TURN  256
#define ACCEPTS_PER_TURN 64
#define READ_SIZE        (64 * KIB)
#define READ_SIZE_MIN    (2 * KIB)

/* A turn aims to read this much. That stays in the CPU's cache on its way through the broker, and fits the window
 * of a subscriber that gets all of it. */
#define BYTES_PER_TURN (96 * KIB)

#define MAX_WAITING      4096
#define WAITING_PER_TURN 16
#define WAITING_RETRY_MS 10
#define WAITING_LIMIT_S  60
#define CLOSING_LIMIT_S  10

enum socket_state {
    SOCKET_LISTENING,
    SOCKET_WAITING,  /* accepted by Linux, and not yet admitted */
    SOCKET_DIALLING, /* its stream's owner is the dial */
    SOCKET_OPEN,
    SOCKET_CLOSING, /* the handler is done with it */
    SOCKET_DEAD,    /* freed at the end of the turn, when no event names it any more */
    SOCKET_STATES,
};

struct socket {
    struct stream stream;
    int fd;
    enum socket_state state;
    struct link state_link;
    struct link send_link;
    struct link drained_link;
    struct buffer out;
    struct instant deadline; /* while waiting or closing */
    struct endpoint peer;
    uint16_t port;
    uint32_t watched; /* epoll events */
    bool is_paused;
    bool is_blocked; /* Linux takes no more for now */
    bool input_ended;
};

struct sockets {
    struct node_sockets link;
    struct datagram_sockets datagrams;
    struct env *env;
    int epoll_fd;
    int wake_fd;
    struct list in_state[SOCKET_STATES];
    struct list to_send;
    struct list drained;
    size_t waiting_count;
    struct instant listening_resumes; /* after running out of descriptors or memory */
    int event_count;                  /* left by a sleep for the next poll */
    int event_limit;
    bool has_just_woken;
    size_t bytes_read; /* in this turn */
    struct epoll_event events[EVENTS_PER_TURN];
    uint8_t input[READ_SIZE];
};

static struct sockets *sockets_of(struct transport *transport)
{
    return CONTAINER_OF(transport, struct sockets, link.transport);
}

static struct socket *socket_of(struct stream *stream)
{
    return CONTAINER_OF(stream, struct socket, stream);
}

static struct socket *first_in_state(const struct sockets *sockets, enum socket_state state)
{
    struct link *first = list_first(&sockets->in_state[state]);

    return first ? CONTAINER_OF(first, struct socket, state_link) : NULL;
}

static void set_state(struct sockets *sockets, struct socket *socket, enum socket_state state)
{
    sockets->waiting_count += (state == SOCKET_WAITING) - (socket->state == SOCKET_WAITING);
    socket->state = state;
    link_remove(&socket->state_link);
    list_append(&sockets->in_state[state], &socket->state_link);
}

/* A socket that wants no events is taken out of the set, where a hang-up would be reported without end. */
static bool watch(struct sockets *sockets, struct socket *socket)
{
    bool reads = socket->state != SOCKET_WAITING && !socket->is_paused && !socket->input_ended;
    struct epoll_event event = {.events = (reads ? EPOLLIN : 0) | (socket->is_blocked ? EPOLLOUT : 0),
                                .data.ptr = socket};
    int operation = socket->watched == 0 ? EPOLL_CTL_ADD : event.events == 0 ? EPOLL_CTL_DEL : EPOLL_CTL_MOD;

    if (event.events != socket->watched && epoll_ctl(sockets->epoll_fd, operation, socket->fd, &event) != 0)
        return false;
    socket->watched = event.events;
    return true;
}

static struct socket *add_socket(struct sockets *sockets, int fd, enum socket_state state, uint16_t port)
{
    struct socket *socket = HEAP_NEW(sockets->env->heap, struct socket);

    if (!socket) {
        close(fd);
        return NULL;
    }
    socket->fd = fd;
    socket->port = port;
    set_state(sockets, socket, state);
    return socket;
}

static void discard(struct sockets *sockets, struct socket *socket)
{
    close(socket->fd);
    link_remove(&socket->send_link);
    link_remove(&socket->drained_link);
    buffer_clear(&socket->out, sockets->env->heap);
    set_state(sockets, socket, SOCKET_DEAD);
}

static void reset(struct sockets *sockets, struct socket *socket)
{
    setsockopt(socket->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = true}, sizeof(struct linger));
    discard(sockets, socket);
}

static void free_dead(struct sockets *sockets)
{
    for (struct link *link; (link = list_take_first(&sockets->in_state[SOCKET_DEAD]));)
        heap_free(sockets->env->heap, CONTAINER_OF(link, struct socket, state_link));
}

static void want_send(struct sockets *sockets, struct socket *socket)
{
    if (!link_is_listed(&socket->send_link) && !socket->is_blocked)
        list_append(&sockets->to_send, &socket->send_link);
}

static uint8_t *stream_extend(struct transport *transport, struct stream *stream, size_t size)
{
    want_send(sockets_of(transport), socket_of(stream));
    return buffer_extend(&socket_of(stream)->out, sockets_of(transport)->env->heap, size);
}

static size_t stream_queued(struct transport *transport, struct stream *stream)
{
    (void)transport;
    return buffer_size(&socket_of(stream)->out);
}

static struct endpoint stream_peer(struct transport *transport, struct stream *stream)
{
    (void)transport;
    return socket_of(stream)->peer;
}

static uint32_t stream_round_trip_us(struct transport *transport, struct stream *stream)
{
    struct tcp_info info;

    (void)transport;
    if (getsockopt(socket_of(stream)->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) != 0)
        return 0;
    return info.tcpi_rtt;
}

static void stream_set_paused(struct transport *transport, struct stream *stream, bool paused)
{
    socket_of(stream)->is_paused = paused;
    watch(sockets_of(transport), socket_of(stream));
}

static void stream_close(struct transport *transport, struct stream *stream)
{
    struct sockets *sockets = sockets_of(transport);
    struct socket *socket = socket_of(stream);

    set_state(sockets, socket, SOCKET_CLOSING);
    socket->deadline = instant_plus_s(sockets->env->now, CLOSING_LIMIT_S);
    link_remove(&socket->drained_link);
    stream_set_paused(transport, stream, false);
    want_send(sockets, socket);
}

static void stream_abort(struct transport *transport, struct stream *stream)
{
    reset(sockets_of(transport), socket_of(stream));
}

static bool stream_dial(struct transport *transport, struct dial *dial)
{
    struct sockets *sockets = sockets_of(transport);
    int fd = listen_dial(&dial->peer);
    struct socket *socket = fd >= 0 ? add_socket(sockets, fd, SOCKET_DIALLING, 0) : NULL;

    if (!socket)
        return false;
    socket->stream.owner = dial;
    socket->peer = dial->peer;
    socket->is_blocked = true;
    if (!watch(sockets, socket)) {
        discard(sockets, socket);
        return false;
    }
    dial->attempt = socket;
    return true;
}

static void stream_hang_up(struct transport *transport, struct dial *dial)
{
    discard(sockets_of(transport), dial->attempt);
}

static void finish_dialling(struct sockets *sockets, struct socket *socket, bool failed)
{
    struct dial *dial = socket->stream.owner;

    socket->is_blocked = false;
    set_state(sockets, socket, SOCKET_OPEN);
    if (failed || !watch(sockets, socket))
        discard(sockets, socket);
    dial->answered(dial, socket->state == SOCKET_OPEN ? &socket->stream : NULL);
}

/* Closing with input unread would reset the connection, and the peer might lose our last bytes. */
static void continue_closing(struct sockets *sockets, struct socket *socket)
{
    if (buffer_size(&socket->out) > 0)
        return;
    if (socket->input_ended)
        discard(sockets, socket);
    else
        shutdown(socket->fd, SHUT_WR);
}

static void send_queued(struct sockets *sockets, struct socket *socket)
{
    struct bytes queued = buffer_bytes(&socket->out);
    ssize_t sent = queued.size > 0 ? send(socket->fd, queued.data, queued.size, MSG_NOSIGNAL) : 0;

    if (sent > 0) {
        buffer_consume(&socket->out, sockets->env->heap, (size_t)sent);
        if (socket->state == SOCKET_OPEN && !link_is_listed(&socket->drained_link))
            list_append(&sockets->drained, &socket->drained_link);
    }
    socket->is_blocked = buffer_size(&socket->out) > 0; /* an error comes back as an event too */
    watch(sockets, socket);
    if (socket->state == SOCKET_CLOSING)
        continue_closing(sockets, socket);
}

static void lose(struct sockets *sockets, struct socket *socket, struct stream_handler *handler)
{
    if (socket->state == SOCKET_OPEN)
        handler->ended(handler, &socket->stream, STREAM_RESET);
    discard(sockets, socket);
}

static void receive(struct sockets *sockets, struct socket *socket, struct stream_handler *handler)
{
    ssize_t size = recv(socket->fd, sockets->input, heap_ration(sockets->env->heap, READ_SIZE_MIN, READ_SIZE), 0);

    if (size > 0) {
        sockets->bytes_read += (size_t)size;
        if (socket->state == SOCKET_OPEN)
            handler->received(handler, &socket->stream, sockets->input, (size_t)size);
    } else if (size == 0) {
        socket->input_ended = true;
        watch(sockets, socket);
        if (socket->state == SOCKET_OPEN)
            handler->ended(handler, &socket->stream, STREAM_END_OF_INPUT);
        else
            continue_closing(sockets, socket);
    } else if (errno != EAGAIN && errno != EINTR) {
        lose(sockets, socket, handler);
    }
}

/* Returns whether the socket has left the waiting state. */
static bool offer(struct sockets *sockets, struct socket *socket, struct stream_handler *handler)
{
    enum admission admission = handler->admit(handler, socket->port, &socket->peer);

    if (admission == ADMISSION_BUSY && sockets->waiting_count <= MAX_WAITING &&
        !instant_reached(socket->deadline, sockets->env->now)) {
        set_state(sockets, socket, SOCKET_WAITING); /* to the back of the line */
        return false;
    }
    set_state(sockets, socket, SOCKET_OPEN);
    if (admission != ADMISSION_ACCEPT || !watch(sockets, socket) ||
        !handler->opened(handler, &socket->stream, socket->port, &socket->peer))
        reset(sockets, socket);
    return true;
}

static void set_listening(struct sockets *sockets, bool listening)
{
    sockets->listening_resumes = listening ? NEVER : instant_plus_ms(sockets->env->now, WAITING_RETRY_MS);
    LIST_FOR_EACH (link, &sockets->in_state[SOCKET_LISTENING])
        stream_set_paused(&sockets->link.transport, &CONTAINER_OF(link, struct socket, state_link)->stream, !listening);
}

static void accept_some(struct sockets *sockets, const struct socket *listener, struct stream_handler *handler)
{
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        struct endpoint peer;
        int fd = listen_accept(listener->fd, &peer);

        if (fd < 0 && errno == EAGAIN)
            return;

        struct socket *socket = fd >= 0 ? add_socket(sockets, fd, SOCKET_WAITING, listener->port) : NULL;

        if (!socket) {
            set_listening(sockets, false);
            return;
        }
        socket->peer = peer;
        socket->deadline = instant_plus_s(sockets->env->now, WAITING_LIMIT_S);
        offer(sockets, socket, handler);
    }
}

static void take_event(struct sockets *sockets, const struct epoll_event *event, struct stream_handler *handler)
{
    struct socket *socket = event->data.ptr;
    bool failed = event->events & (EPOLLERR | EPOLLHUP);
    eventfd_t wakes;

    if (!socket) {
        eventfd_read(sockets->wake_fd, &wakes);
    } else if (socket->state == SOCKET_LISTENING) {
        accept_some(sockets, socket, handler);
    } else if (socket->state == SOCKET_DIALLING) {
        finish_dialling(sockets, socket, failed);
    } else if (socket->state != SOCKET_DEAD) {
        if (event->events & EPOLLOUT) {
            socket->is_blocked = false;
            want_send(sockets, socket);
        }
        /* What came before a reset is still read, even from a paused socket. */
        if (((event->events & EPOLLIN) || failed) && !socket->input_ended)
            receive(sockets, socket, handler);
        else if (failed)
            lose(sockets, socket, handler);
    }
}

static bool run_timers(struct sockets *sockets, struct stream_handler *handler)
{
    struct socket *socket;
    bool admitted = false;

    while ((socket = first_in_state(sockets, SOCKET_CLOSING)) && instant_reached(socket->deadline, sockets->env->now))
        reset(sockets, socket);
    for (int i = 0; i < WAITING_PER_TURN && (socket = first_in_state(sockets, SOCKET_WAITING)); i++)
        admitted |= offer(sockets, socket, handler);
    if (instant_reached(sockets->listening_resumes, sockets->env->now))
        set_listening(sockets, true);
    return admitted;
}

/* The turn after the one that a sleep has fed usually leads to the next sleep, which asks Linux anyway. */
static int collect_events(struct sockets *sockets)
{
    bool may_skip = sockets->has_just_woken;

    sockets->has_just_woken = sockets->event_count > 0;
    if (sockets->has_just_woken || may_skip)
        return sockets->event_count;
    return epoll_wait(sockets->epoll_fd, sockets->events, sockets->event_limit, 0);
}

/* Linux hands out ready sockets in rotation, so asking for fewer starves none. */
static void review_event_limit(struct sockets *sockets, int count)
{
    size_t affordable = (size_t)count * BYTES_PER_TURN / MAX(sockets->bytes_read, (size_t)1);

    sockets->event_limit = (int)MIN(MAX(affordable, (size_t)1), (size_t)MIN(2 * sockets->event_limit, EVENTS_PER_TURN));
    sockets->bytes_read = 0;
}

static bool link_poll(struct node_sockets *link, struct stream_handler *handler)
{
    struct sockets *sockets = sockets_of(&link->transport);
    int count = collect_events(sockets);
    bool admitted = run_timers(sockets, handler);

    sockets->event_count = 0;
    datagram_sockets_poll(&sockets->datagrams);
    for (struct link *drained; (drained = list_take_first(&sockets->drained));)
        handler->drained(handler, &CONTAINER_OF(drained, struct socket, drained_link)->stream);
    for (int i = 0; i < count; i++)
        take_event(sockets, &sockets->events[i], handler);
    if (count > 0)
        review_event_limit(sockets, count);
    return count > 0 || admitted;
}

static void link_flush(struct node_sockets *link)
{
    struct sockets *sockets = sockets_of(&link->transport);

    for (struct link *next; (next = list_take_first(&sockets->to_send));)
        send_queued(sockets, CONTAINER_OF(next, struct socket, send_link));
    free_dead(sockets);
}

void sockets_sleep(struct sockets *sockets, struct instant deadline)
{
    struct instant now = sockets->env->now;
    const struct socket *closing = first_in_state(sockets, SOCKET_CLOSING);

    deadline = instant_earlier(deadline, sockets->listening_resumes);
    if (closing)
        deadline = instant_earlier(deadline, closing->deadline);
    if (sockets->waiting_count > 0)
        deadline = instant_earlier(deadline, instant_plus_ms(now, WAITING_RETRY_MS));
    if (list_is_empty(&sockets->drained) && !instant_reached(deadline, now))
        sockets->event_count =
            epoll_wait(sockets->epoll_fd, sockets->events, sockets->event_limit, system_timeout_ms(now, deadline));
}

struct sockets *sockets_create(struct env *env, int wake_fd)
{
    struct sockets *sockets = HEAP_NEW(env->heap, struct sockets);

    if (!sockets) {
        errno = ENOMEM;
        return NULL;
    }
    sockets->link = (struct node_sockets){
        .transport.dial = stream_dial,
        .transport.hang_up = stream_hang_up,
        .transport.extend = stream_extend,
        .transport.queued = stream_queued,
        .transport.peer = stream_peer,
        .transport.round_trip_us = stream_round_trip_us,
        .transport.set_paused = stream_set_paused,
        .transport.close = stream_close,
        .transport.abort = stream_abort,
        .poll = link_poll,
        .flush = link_flush,
        .datagrams = &sockets->datagrams.datagrams,
    };
    sockets->env = env;
    sockets->wake_fd = wake_fd;
    sockets->event_limit = EVENTS_PER_TURN;
    sockets->listening_resumes = NEVER;
    for (size_t state = 0; state < SOCKET_STATES; state++)
        list_init(&sockets->in_state[state]);
    list_init(&sockets->to_send);
    list_init(&sockets->drained);

    sockets->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    datagram_sockets_init(&sockets->datagrams, env, sockets->epoll_fd);
    if (sockets->epoll_fd >= 0 &&
        epoll_ctl(sockets->epoll_fd, EPOLL_CTL_ADD, wake_fd, &(struct epoll_event){.events = EPOLLIN}) == 0)
        return sockets;
    sockets_destroy(sockets);
    return NULL;
}

void sockets_destroy(struct sockets *sockets)
{
    for (enum socket_state state = 0; state < SOCKET_DEAD; state++) {
        for (struct socket *socket; (socket = first_in_state(sockets, state));)
            discard(sockets, socket);
    }
    free_dead(sockets);
    if (sockets->epoll_fd >= 0)
        close(sockets->epoll_fd);
    heap_free(sockets->env->heap, sockets);
}

int sockets_probe(const struct endpoint *local)
{
    int fd = listen_open(local, false);

    if (fd < 0)
        return errno;
    shutdown(fd, SHUT_RDWR); /* The store's worker may be starting, and hold a copy that would go on listening. */
    close(fd);
    return 0;
}

int sockets_listen(struct sockets *sockets, const struct endpoint *local)
{
    int fd = listen_open(local, true);
    struct socket *listener = fd >= 0 ? add_socket(sockets, fd, SOCKET_LISTENING, local->port) : NULL;

    if (fd >= 0 && !listener)
        return ENOMEM;
    return listener && watch(sockets, listener) ? 0 : errno;
}

struct node_sockets *sockets_link(struct sockets *sockets)
{
    return &sockets->link;
}
