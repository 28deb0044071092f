/* A handshake is not worked on when its bytes come, but from a queue, one step a turn. So the
 * clients that are connected are served between any two steps of a reconnect storm. */
#include "base/watch.h"
#include "crypto/password.h"
#include "edge/internal.h"
#include "edge/proxy.h"
#include "edge/upgrade.h"

static void set_timer(struct edge *edge, struct arrival *arrival)
{
    timer_set(&edge->arrival_timers, &arrival->timer, instant_earlier(arrival->deadline, arrival->stalls_at));
}

/* Moves on to the first stage, from `stage`, that this connection has. */
static void enter_stage(struct edge *edge, struct arrival *arrival, enum arrival_stage stage)
{
    const struct config_limits *limits = &edge->config->limits;

    if (stage == ARRIVAL_PROXY_HEADER && !gate_is_proxy(edge->gate, &arrival->peer.address))
        stage = ARRIVAL_HANDSHAKE;
    if (stage == ARRIVAL_HANDSHAKE && !arrival->listener->tls)
        stage = ARRIVAL_UPGRADE;
    if (stage == ARRIVAL_UPGRADE && !arrival->listener->websocket)
        stage = ARRIVAL_CONNECT;

    arrival->stage = stage;
    arrival->deadline = instant_plus_s(edge->env->now, stage == ARRIVAL_HANDSHAKE ? limits->handshake_timeout_s
                                                                                  : limits->connect_timeout_s);
    set_timer(edge, arrival);
}

bool arrival_start(struct edge *edge, struct connection *connection, uint16_t port, const struct endpoint *peer)
{
    struct arrival *arrival = HEAP_NEW(edge->env->heap, struct arrival);

    if (!arrival)
        return false;
    arrival->connection = connection;
    arrival->listener = gate_find_listener(edge->gate, port);
    arrival->peer = *peer;
    connection->traffic->arrival = arrival;
    admission_enter(edge, arrival);
    enter_stage(edge, arrival, ARRIVAL_PROXY_HEADER);
    return true;
}

void arrival_free(struct edge *edge, struct arrival *arrival)
{
    struct heap *heap = edge->env->heap;

    arrival->connection->traffic->arrival = NULL;
    timer_cancel(&arrival->timer);
    link_remove(&arrival->work_link);
    link_remove(&arrival->stalled_link);
    if (arrival->handshake)
        tls_handshake_free(arrival->handshake);
    if (arrival->password)
        password_check_free(heap, arrival->password);
    buffer_clear(&arrival->input, heap);
    heap_free(heap, arrival);
}

bool arrival_hold(struct edge *edge, struct arrival *arrival, struct bytes bytes)
{
    struct heap *heap = edge->env->heap;
    struct buffer *buffer = &arrival->input;

    if (heap_can_spare(heap, buffer_size(buffer) + bytes.size) && buffer_append(buffer, heap, bytes))
        return true;
    connection_out_of_memory(edge, arrival->connection);
    return false;
}

/* Passes what follows the first `taken` bytes of the input to the next stage. The arrival may be gone afterwards. */
static void pass_on(struct edge *edge, struct arrival *arrival, size_t taken,
                    void (*next)(struct edge *edge, struct connection *connection, uint8_t *data, size_t size))
{
    struct buffer rest = arrival->input;

    arrival->input = (struct buffer){0};
    buffer_consume(&rest, edge->env->heap, taken);
    if (buffer_size(&rest) > 0)
        next(edge, arrival->connection, buffer_data(&rest), buffer_size(&rest));
    buffer_clear(&rest, edge->env->heap);
}

void arrival_take_proxy_header(struct edge *edge, struct arrival *arrival, struct bytes bytes)
{
    size_t size = 0;

    if (!arrival_hold(edge, arrival, bytes))
        return;

    switch (proxy_parse(buffer_bytes(&arrival->input), &arrival->peer, &size)) {
    case PROXY_NEED_MORE:
        return;
    case PROXY_MALFORMED:
        connection_refuse(edge, arrival->connection, EDGE_BAD_PROXY_HEADER,
                          "it is listed in proxy.from, but sent no valid PROXY v2 header");
        return;
    case PROXY_DONE:
        break;
    }
    if (!gate_allows(edge->gate, arrival->listener, &arrival->peer.address)) {
        connection_refuse(edge, arrival->connection, EDGE_ADDRESS_NOT_ALLOWED, "it is not in plain.allow_from");
        return;
    }
    if (arrival->connection->has_origin)
        *arrival->connection->origin = arrival->peer.address;
    enter_stage(edge, arrival, ARRIVAL_HANDSHAKE);
    pass_on(edge, arrival, size, inbound_take_stream);
}

void arrival_wait_in(struct edge *edge, struct arrival *arrival, struct list *queue)
{
    timer_cancel(&arrival->timer);
    arrival->waits_since = edge->env->now;
    list_append(queue, &arrival->work_link);
}

/* Time in a queue is not held against the peer. Timing it out would throw work away just when we are short of it. */
void arrival_step_first(struct edge *edge, struct list *queue, void (*step)(struct edge *edge, struct arrival *arrival))
{
    struct link *link = list_take_first(queue);

    if (!link)
        return;

    struct arrival *arrival = CONTAINER_OF(link, struct arrival, work_link);
    struct connection *connection = arrival->connection;
    uint64_t waited_us = instant_us_between(arrival->waits_since, edge->env->now);

    arrival->deadline = instant_plus_us(arrival->deadline, waited_us);
    if (!link_is_listed(&arrival->stalled_link))
        arrival->stalls_at = instant_plus_us(arrival->stalls_at, waited_us);
    watch_handler_ended(edge->env, HANDLER_TURN);
    step(edge, arrival);
    if (watch_handler_ended(edge->env, HANDLER_ARRIVAL))
        connection_refuse(edge, connection, EDGE_CLOSED_BY_BROKER, "it took longer than the watchdog allows");

    if (connection->state != CONNECTION_ARRIVING || link_is_listed(&arrival->work_link))
        return;
    if (arrival->input_ended)
        connection_end_of_input(edge, connection);
    else
        arrival_check_clocks(edge, arrival);
}

void arrival_take_handshake(struct edge *edge, struct arrival *arrival, struct bytes bytes)
{
    if (arrival_hold(edge, arrival, bytes) && !link_is_listed(&arrival->work_link))
        arrival_wait_in(edge, arrival, arrival->was_answered ? &edge->handshakes_begun : &edge->handshakes_new);
}

static enum edge_cause cause_of(enum tls_failure failure)
{
    switch (failure) {
    case TLS_FAILURE_NO_CERTIFICATE:
    case TLS_FAILURE_UNTRUSTED:
    case TLS_FAILURE_EXPIRED:
    case TLS_FAILURE_REVOKED:
    case TLS_FAILURE_BAD_NAME:
        return EDGE_BAD_CERTIFICATE;
    case TLS_FAILURE_NO_MEMORY:
        return EDGE_NO_MEMORY;
    default:
        return EDGE_BAD_HANDSHAKE;
    }
}

static void refuse_handshake(struct edge *edge, struct arrival *arrival)
{
    char text_memory[LOG_LINE_MAX];
    struct writer text = writer_of(text_memory, sizeof text_memory);
    enum tls_failure failure = tls_handshake_failure(arrival->handshake, &text);

    connection_refuse(edge, arrival->connection, cause_of(failure), "%s", writer_string(&text));
}

static void finish_handshake(struct edge *edge, struct arrival *arrival, size_t taken)
{
    struct connection *connection = arrival->connection;
    struct tls_standing standing;

    login_set_name(arrival, REALM_CERTIFICATE, tls_handshake_peer_name(arrival->handshake));
    if (tls_handshake_standing(arrival->handshake, &standing)) {
        connection->proof = standing.serial;
        connection->lineage = standing.lineage;
        connection->tls = tls_handshake_take_records(arrival->handshake);
    }
    tls_handshake_free(arrival->handshake);
    arrival->handshake = NULL;
    if (!connection->tls) {
        connection_out_of_memory(edge, connection);
        return;
    }
    edge->counters.handshakes++;
    enter_stage(edge, arrival, ARRIVAL_UPGRADE);
    pass_on(edge, arrival, taken, inbound_take_stream);
}

void arrival_step_handshake(struct edge *edge, struct arrival *arrival)
{
    struct connection *connection = arrival->connection;
    struct stream_sink out = outbound_sink(edge, connection);
    struct bytes input = buffer_bytes(&arrival->input);

    if (!arrival->handshake)
        arrival->handshake = tls_handshake_start(edge->tls);
    if (!arrival->handshake) {
        connection_out_of_memory(edge, connection);
        return;
    }

    enum tls_progress progress = tls_handshake_feed(arrival->handshake, &input, &out.sink);

    if (out.was_used) {
        arrival->was_answered = true;
        admission_note_progress(edge, arrival);
    }
    switch (progress) {
    case TLS_NEED_MORE:
        buffer_clear(&arrival->input, edge->env->heap);
        break;
    case TLS_DONE:
        finish_handshake(edge, arrival, buffer_size(&arrival->input) - input.size);
        break;
    case TLS_CLOSED:
        connection_close(edge, connection, EDGE_CLOSED_BY_PEER);
        break;
    case TLS_FAILED:
        refuse_handshake(edge, arrival);
        break;
    }
}

void arrival_take_upgrade(struct edge *edge, struct arrival *arrival, struct bytes plaintext)
{
    struct connection *connection = arrival->connection;
    uint8_t response_memory[UPGRADE_MAX_RESPONSE_SIZE];
    struct writer response = writer_of(response_memory, sizeof response_memory);
    struct upgrade upgrade = {0};

    if (!arrival_hold(edge, arrival, plaintext))
        return;

    enum upgrade_result result = upgrade_answer(buffer_bytes(&arrival->input), &upgrade, &response);

    if (result == UPGRADE_NEED_MORE)
        return;
    outbound_add_plaintext(edge, connection, writer_bytes(&response));
    if (result == UPGRADE_REFUSED)
        connection_refuse(edge, connection, EDGE_BAD_WEBSOCKET, "%s", upgrade.refusal);
    if (connection_has_ended(connection))
        return;

    connection->speaks_websocket = true;
    admission_note_progress(edge, arrival);
    enter_stage(edge, arrival, ARRIVAL_CONNECT);
    pass_on(edge, arrival, upgrade.request_size, inbound_take_plaintext);
}

void arrival_check_clocks(struct edge *edge, struct arrival *arrival)
{
    static const char *const awaited[] = {
        [ARRIVAL_PROXY_HEADER] = "no PROXY header within limits.connect_timeout_s",
        [ARRIVAL_HANDSHAKE] = "the TLS handshake took longer than limits.handshake_timeout_s",
        [ARRIVAL_UPGRADE] = "no WebSocket request within limits.connect_timeout_s",
        [ARRIVAL_CONNECT] = "no CONNECT within limits.connect_timeout_s",
    };
    bool is_late = instant_reached(arrival->deadline, edge->env->now);

    ASSERT(arrival->stage < ARRAY_SIZE(awaited)); /* a password waits only for us */
    if (is_late && !watch_may_blame(edge->env, arrival->deadline)) {
        timer_set(&edge->arrival_timers, &arrival->timer, instant_plus_ms(edge->env->now, WATCH_RETRY_MS));
        return;
    }
    if (is_late)
        connection_refuse(edge, arrival->connection, EDGE_TOO_SLOW, "%s", awaited[arrival->stage]);
    else
        admission_check_stall(edge, arrival);
    if (!connection_has_ended(arrival->connection))
        set_timer(edge, arrival);
}
