#include "tool/bench/swarm.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "linux/listen.h"
#include "tool/bench/report.h"

#define READ_SIZE          (256 * KIB)
#define EVENTS_PER_TURN    256
#define CONNECTING_AT_ONCE 16
#define SPARE_FILES        16
#define MOST_FILES         (1u << 20)
#define AWAIT_MS           100

struct client_sink {
    struct tls_sink sink;
    struct swarm *swarm;
    struct client *client;
};

void swarm_fail(struct swarm *swarm, const char *remedy, const char *format, ...)
{
    char memory[LOG_LINE_MAX];
    struct writer text = writer_of(memory, sizeof memory);
    va_list arguments;

    if (swarm->has_failed)
        return;
    swarm->has_failed = true;
    va_start(arguments, format);
    write_format_list(&text, format, arguments);
    va_end(arguments);
    if (swarm->plan->subscriber_port != 0)
        tool_refuse(remedy, "%s, or its port %u, %s.", endpoint_text(&swarm->plan->broker).text,
                    swarm->plan->subscriber_port, writer_string(&text));
    else
        tool_refuse(remedy, "%s %s.", endpoint_text(&swarm->plan->broker).text, writer_string(&text));
}

static void fail_for_memory(struct swarm *swarm)
{
    swarm_fail(swarm, "Use fewer --clients, or a smaller --window.",
               "cannot be loaded: the generator is out of memory");
}

bool swarm_keep(struct swarm *swarm, struct buffer *buffer, struct bytes bytes)
{
    if (!buffer_append(buffer, swarm->heap, bytes))
        fail_for_memory(swarm);
    return !swarm->has_failed;
}

static void want_flush(struct swarm *swarm, struct client *client)
{
    if (!link_is_listed(&client->flush_link))
        list_append(&swarm->to_flush, &client->flush_link);
}

static uint8_t *sink_extend(struct tls_sink *sink, size_t size)
{
    struct client_sink *self = CONTAINER_OF(sink, struct client_sink, sink);

    want_flush(self->swarm, self->client);
    return buffer_extend(&self->client->unsent, self->swarm->heap, size);
}

#define SINK_OF(swarm, client) (&(struct client_sink){{sink_extend}, swarm, client}.sink)

static void seal(struct swarm *swarm, struct client *client)
{
    if (buffer_size(&client->unsealed) == 0)
        return;
    if (!tls_write(swarm->identities.core, client->records, buffer_bytes(&client->unsealed), SINK_OF(swarm, client)))
        fail_for_memory(swarm);
    buffer_clear(&client->unsealed, swarm->heap);
}

uint8_t *swarm_add_packet(struct swarm *swarm, struct client *client, size_t size)
{
    uint8_t *room;

    if (swarm->plan->is_unbatched)
        seal(swarm, client);
    want_flush(swarm, client);
    room = buffer_extend(client->records ? &client->unsealed : &client->unsent, swarm->heap, size);
    if (!room)
        fail_for_memory(swarm);
    return room;
}

static void close_client(struct swarm *swarm, struct client *client)
{
    if (client->state == CLIENT_CLOSED)
        return;
    close(client->fd);
    link_remove(&client->flush_link);
    tls_handshake_free(client->handshake);
    tls_records_free(swarm->identities.core, client->records);
    buffer_clear(&client->partial_record, swarm->heap);
    buffer_clear(&client->partial_packet, swarm->heap);
    buffer_clear(&client->unsealed, swarm->heap);
    buffer_clear(&client->unsent, swarm->heap);
    client->handshake = NULL;
    client->records = NULL;
    client->is_blocked = false;
    client->state = CLIENT_CLOSED;
    swarm->open_count--;
}

/* `error` is 0 for an orderly close. */
static void lose(struct swarm *swarm, struct client *client, int error)
{
    if (client->state == CLIENT_LEAVING)
        close_client(swarm, client);
    else if (error == 0 || error == ECONNRESET || error == EPIPE)
        swarm_fail(swarm, "See its log, and check whether the port needs --plain.", "closed a connection");
    else
        swarm_fail(swarm, "Check that a broker runs there, and --host and --port.", "cannot be reached: %s",
                   strerror(error));
}

static void watch(struct swarm *swarm, struct client *client, int operation)
{
    struct epoll_event event = {.events = EPOLLIN | (client->is_blocked ? EPOLLOUT : 0), .data.ptr = client};

    if (epoll_ctl(swarm->epoll_fd, operation, client->fd, &event) != 0)
        fail_for_memory(swarm);
}

/* A socket that is still connecting takes nothing, as one that is full does. */
static void flush(struct swarm *swarm, struct client *client)
{
    bool was_blocked = client->is_blocked;
    ssize_t sent;

    seal(swarm, client);
    link_remove(&client->flush_link);
    sent = send(client->fd, buffer_data(&client->unsent), buffer_size(&client->unsent), MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) {
        lose(swarm, client, errno);
        return;
    }
    buffer_consume(&client->unsent, swarm->heap, (size_t)MAX(sent, (ssize_t)0));
    client->is_blocked = buffer_size(&client->unsent) > 0;
    if (client->is_blocked != was_blocked)
        watch(swarm, client, EPOLL_CTL_MOD);
}

static void start_handshake(struct swarm *swarm, struct client *client)
{
    struct tls_client *tls = swarm->identities.client;

    if (client->ticket || !client->credential || tls_client_present(tls, client->credential))
        client->handshake = tls_client_connect(tls, client->ticket, SINK_OF(swarm, client));
    if (!client->handshake)
        swarm_fail(swarm, "Check that there is free memory, and that ca.key can sign.",
                   "cannot be loaded: no handshake could be started");
    tls_ticket_free(client->ticket);
    client->ticket = NULL;
}

void swarm_connect(struct swarm *swarm, struct client *client)
{
    struct endpoint broker = swarm->plan->broker;

    if (client->number < swarm->plan->subscribers)
        broker.port = swarm->plan->subscriber_port ?: broker.port;
    client->fd = listen_dial(&broker);
    if (client->fd < 0) {
        lose(swarm, client, errno);
        return;
    }
    client->state = CLIENT_IN_HANDSHAKE;
    swarm->open_count++;
    swarm->heard_at_ns = report_clock_ns();
    watch(swarm, client, EPOLL_CTL_ADD);
    if (swarm->plan->is_plain)
        dialogue_begin(swarm, client);
    else
        start_handshake(swarm, client);
}

void swarm_disconnect(struct swarm *swarm, struct client *client)
{
    static const uint8_t disconnect[] = {MQTT_DISCONNECT << 4, 0};
    uint8_t *room = swarm_add_packet(swarm, client, sizeof disconnect);

    if (room)
        memcpy(room, disconnect, sizeof disconnect);
    client->state = CLIENT_LEAVING;
    swarm->ready_count--;
}

/* Advances `input` past the handshake. */
static void take_handshake(struct swarm *swarm, struct client *client, struct bytes *input)
{
    enum tls_progress progress = tls_handshake_feed(client->handshake, input, SINK_OF(swarm, client));
    char memory[LOG_LINE_MAX];
    struct writer cause = writer_of(memory, sizeof memory);

    if (progress == TLS_NEED_MORE)
        return;
    if (progress != TLS_DONE) {
        tls_handshake_failure(client->handshake, &cause);
        swarm_fail(swarm, "Check --dir and --host, and whether the port needs --plain.", "failed a handshake: %s",
                   writer_string(&cause));
        return;
    }
    client->was_resumed = tls_client_has_resumed(client->handshake);
    if (swarm->plan->resumes)
        tls_client_await_ticket(client->handshake);
    client->records = tls_handshake_take_records(client->handshake);
    if (client->records)
        dialogue_begin(swarm, client);
    else
        fail_for_memory(swarm);
}

static void take_records(struct swarm *swarm, struct client *client, uint8_t *data, size_t size)
{
    struct tls_record record;

    for (; size > 0 && !swarm->has_failed; data += record.size, size -= record.size) {
        switch (tls_read(swarm->identities.core, client->records, data, size, &record)) {
        case TLS_DONE:
            dialogue_take(swarm, client, BYTES(record.plaintext, record.plaintext_size));
            break;
        case TLS_NEED_MORE:
            swarm_keep(swarm, &client->partial_record, BYTES(data, size));
            return;
        case TLS_CLOSED:
            lose(swarm, client, 0);
            return;
        case TLS_FAILED:
            swarm_fail(swarm, "See its log, and check that it trusts the CA in --dir.", "ended TLS: %s",
                       record.failure == TLS_FAILURE_PEER_ALERT ? tls_alert_text(tls_record_alert(&record))
                                                                : "it sent a bad record");
            return;
        }
    }
}

/* There is room in front of `data` for a record that the last read cut off. */
static void take_ciphertext(struct swarm *swarm, struct client *client, uint8_t *data, size_t size)
{
    struct bytes input = BYTES(data, size);
    size_t begun = buffer_size(&client->partial_record);

    if (client->state == CLIENT_IN_HANDSHAKE)
        take_handshake(swarm, client, &input);
    if (!client->records)
        return;
    if (swarm->plan->resumes && client->handshake && !client->ticket && input.size > 0)
        client->ticket = tls_client_find_ticket(client->handshake, input);

    data = data + (size - input.size) - begun;
    bytes_copy(data, buffer_bytes(&client->partial_record));
    buffer_clear(&client->partial_record, swarm->heap);
    take_records(swarm, client, data, begun + input.size);
    if (client->handshake && client->state > CLIENT_AWAITING_CONNACK) {
        tls_handshake_free(client->handshake);
        client->handshake = NULL;
    }
}

static void receive(struct swarm *swarm, struct client *client)
{
    uint8_t *data = swarm->input + TLS_MAX_RECORD_SIZE;
    ssize_t size = recv(client->fd, data, READ_SIZE, 0);

    if (size <= 0) {
        if (size == 0 || errno != EAGAIN)
            lose(swarm, client, size == 0 ? 0 : errno);
        return;
    }
    swarm->heard_at_ns = swarm->now_ns = report_clock_ns();
    if (client->state == CLIENT_LEAVING)
        return;
    if (swarm->plan->is_plain)
        dialogue_take(swarm, client, BYTES(data, (size_t)size));
    else
        take_ciphertext(swarm, client, data, (size_t)size);
}

bool swarm_turn(struct swarm *swarm, int timeout_ms)
{
    struct epoll_event events[EVENTS_PER_TURN];
    int count;

    for (struct link *link; !swarm->has_failed && (link = list_first(&swarm->to_flush));)
        flush(swarm, CONTAINER_OF(link, struct client, flush_link));
    count = swarm->has_failed ? 0 : epoll_wait(swarm->epoll_fd, events, EVENTS_PER_TURN, timeout_ms);
    swarm->now_ns = report_clock_ns();
    for (int i = 0; i < count && !swarm->has_failed; i++) {
        if (events[i].events & EPOLLOUT)
            want_flush(swarm, events[i].data.ptr);
        if (events[i].events & ~(uint32_t)EPOLLOUT)
            receive(swarm, events[i].data.ptr);
    }
    return !swarm->has_failed;
}

bool swarm_await(struct swarm *swarm)
{
    if (swarm_turn(swarm, AWAIT_MS) && swarm->now_ns - swarm->heard_at_ns >= swarm->plan->timeout_s * NS_PER_S)
        swarm_fail(swarm, "Check --host and --port, or give it a longer --timeout.", "has not answered for %u s",
                   swarm->plan->timeout_s);
    return !swarm->has_failed;
}

bool swarm_connect_all(struct swarm *swarm, void (*prepare)(struct swarm *swarm, struct client *client))
{
    uint32_t started = 0;

    while (swarm->ready_count < swarm->client_count) {
        for (; started < MIN(swarm->client_count, swarm->ready_count + CONNECTING_AT_ONCE); started++) {
            prepare(swarm, &swarm->clients[started]);
            swarm_connect(swarm, &swarm->clients[started]);
        }
        if (!swarm_await(swarm))
            return false;
    }
    return true;
}

uint32_t swarm_capacity(void)
{
    struct rlimit files = {0};

    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = MIN(files.rlim_max, (rlim_t)MOST_FILES);
    setrlimit(RLIMIT_NOFILE, &files);
    return (uint32_t)MAX(files.rlim_cur, (rlim_t)SPARE_FILES + 1) - SPARE_FILES;
}

bool swarm_open(struct swarm *swarm, struct tool *tool, const struct plan *plan, uint32_t client_count)
{
    *swarm = (struct swarm){
        .tool = tool,
        .plan = plan,
        .heap = &tool->system.heap,
        .clients = tool_alloc(tool, client_count, sizeof *swarm->clients),
        .client_count = client_count,
        .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
        .input = tool_alloc(tool, TLS_MAX_RECORD_SIZE + READ_SIZE, 1),
    };
    list_init(&swarm->to_flush);
    for (uint32_t i = 0; i < client_count; i++)
        swarm->clients[i].number = i;

    if (swarm->epoll_fd < 0 || client_count > swarm_capacity())
        return tool_refuse("Use fewer --clients, or raise the limit with `ulimit -n`.",
                           "%u connections need more files than this process may open.", client_count);
    return identities_open(&swarm->identities, tool, plan);
}

void swarm_close(struct swarm *swarm)
{
    for (struct client *client = swarm->clients; client < swarm->clients + swarm->client_count; client++) {
        close_client(swarm, client);
        tls_ticket_free(client->ticket);
    }
    identities_close(&swarm->identities);
    if (swarm->epoll_fd >= 0)
        close(swarm->epoll_fd);
}
