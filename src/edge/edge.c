#include "base/watch.h"
#include "edge/internal.h"

#define MEMORY_RETRY_MS     10
#define BUSY_TURNS_PER_STEP 8

/* Expiring a timer may close a connection, so a great many at once are spread over turns. */
#define TIMERS_PER_TURN 256

static struct edge *edge_of(struct stream_handler *handler)
{
    return CONTAINER_OF(handler, struct edge, handler);
}

static enum admission stream_admit(struct stream_handler *handler, uint16_t port, const struct endpoint *peer)
{
    return admission_decide(edge_of(handler), port, peer);
}

static bool stream_opened(struct stream_handler *handler, struct stream *stream, uint16_t port,
                          const struct endpoint *peer)
{
    struct edge *edge = edge_of(handler);
    struct connection *connection;

    if (!gate_enter(edge->gate))
        return false;
    connection = connection_create(
        edge, stream, !gate_find_listener(edge->gate, port)->tls && gate_is_proxy(edge->gate, &peer->address));
    if (connection && arrival_start(edge, connection, port, peer)) {
        stream->owner = connection;
        edge->counters.opened++;
        return true;
    }
    if (connection)
        connection_free(edge, connection);
    gate_leave(edge->gate);
    return false;
}

static void stream_received(struct stream_handler *handler, struct stream *stream, uint8_t *data, size_t size)
{
    struct edge *edge = edge_of(handler);
    struct connection *connection = stream->owner;

    watch_handler_ended(edge->env, HANDLER_TURN);
    connection->heard_at_ms = keep_alive_clock_ms(edge);
    if (size > 0 && connection_is_listening(connection))
        inbound_take_stream(edge, connection, data, size);
    if (watch_handler_ended(edge->env, HANDLER_INPUT))
        connection_refuse(edge, connection, EDGE_CLOSED_BY_BROKER, "its input took longer than watchdog.limit_ms");
}

static void stream_drained(struct stream_handler *handler, struct stream *stream)
{
    if (outbound_owes_credit(stream->owner))
        connection_traffic(edge_of(handler), stream->owner);
}

static void stream_ended(struct stream_handler *handler, struct stream *stream, enum stream_end why)
{
    struct connection *connection = stream->owner;
    const struct arrival *arrival = connection_arrival(connection);

    if (why == STREAM_END_OF_INPUT)
        connection_end_of_input(edge_of(handler), connection);
    else if (arrival && arrival->stage == ARRIVAL_PASSWORD) /* It may have published behind its CONNECT. */
        connection->stream = NULL;
    else
        connection_forget(edge_of(handler), connection, EDGE_LOST);
}

struct edge *edge_create(struct env *env, const struct edge_options *options)
{
    struct edge *edge = HEAP_NEW(env->heap, struct edge);

    if (!edge)
        return NULL;
    edge->handler = (struct stream_handler){
        .admit = stream_admit,
        .opened = stream_opened,
        .received = stream_received,
        .drained = stream_drained,
        .ended = stream_ended,
    };
    edge->env = env;
    edge->config = options->gate->config;
    edge->gate = options->gate;
    edge->tls = options->tls;
    edge->to_broker = options->to_broker;
    edge->refusals = options->refusals;
    timer_wheel_init(&edge->arrival_timers, env->now);
    timer_wheel_init(&edge->page_timers, env->now);
    list_init(&edge->to_flush);
    assemblies_init(&edge->assemblies);
    list_init(&edge->admission.stalled);
    list_init(&edge->handshakes_begun);
    list_init(&edge->handshakes_new);
    list_init(&edge->passwords);
    return edge;
}

struct stream_handler *edge_handler(struct edge *edge)
{
    return &edge->handler;
}

void edge_set_transport(struct edge *edge, struct transport *transport)
{
    edge->transport = transport;
}

void edge_destroy(struct edge *edge)
{
    for (uint32_t slot = 0; slot < slots_end(&edge->slots); slot++) {
        struct connection *connection = slots_find(&edge->slots, slot);

        if (connection)
            connection_free(edge, connection);
    }
    slots_destroy(&edge->slots, edge->env->heap);
    heap_free(edge->env->heap, edge);
}

static void run_arrival_timers(struct edge *edge)
{
    for (int i = 0; i < TIMERS_PER_TURN; i++) {
        struct timer *timer = timer_wheel_take_expired(&edge->arrival_timers, edge->env->now);

        if (!timer)
            return;
        arrival_check_clocks(edge, CONTAINER_OF(timer, struct arrival, timer));
    }
}

void edge_run(struct edge *edge, bool transport_is_busy)
{
    run_arrival_timers(edge);
    keep_alive_run(edge);
    assemblies_run(edge);
    if (transport_is_busy && ++edge->busy_turns < BUSY_TURNS_PER_STEP)
        return;
    edge->busy_turns = 0;
    arrival_step_first(edge, list_is_empty(&edge->handshakes_begun) ? &edge->handshakes_new : &edge->handshakes_begun,
                       arrival_step_handshake);
    arrival_step_first(edge, &edge->passwords, login_step_password);
}

void edge_take_note(struct edge *edge, const struct note *note)
{
    struct connection *connection = slots_find(&edge->slots, note->slot);

    if (!connection || connection->generation != note->generation || connection_has_ended(connection))
        return;

    switch (note->type) {
    case NOTE_DATA:
        connection->owed += note->size;
        outbound_add_packets(edge, connection, note_body(note));
        break;
    case NOTE_CREDIT:
        inbound_take_credit(edge, connection, load_le32(note->body));
        break;
    case NOTE_ACCEPTED:
        keep_alive_start(edge, connection, load_le16(note->body));
        break;
    case NOTE_CLOSE:
        connection_close(edge, connection, EDGE_CLOSED_BY_BROKER);
        break;
    default:
        ASSERT(!"a note that is not for an edge");
    }
}

/* False if it must be tried again. */
static bool flush_connection(struct edge *edge, struct connection *connection)
{
    if (connection->stream && !outbound_send(edge, connection))
        connection_out_of_memory(edge, connection);
    if (connection->stream && !outbound_give_credit(edge, connection))
        return false;
    link_remove(&connection->traffic->flush_link);
    connection_return_idle_traffic(edge, connection);
    return true;
}

/* False if it must be tried again. */
static bool bury_ended(struct edge *edge)
{
    for (struct connection **cursor = &edge->first_ended, *connection; (connection = *cursor);) {
        if (connection->state == CONNECTION_LEAVING &&
            !channel_send(edge->to_broker, NOTE_GONE, connection_handle(connection), NO_BYTES)) {
            edge->last_ended = connection;
            cursor = &connection->next_ended;
        } else {
            *cursor = connection->next_ended;
            connection_free(edge, connection);
        }
    }
    return !edge->first_ended;
}

void edge_flush(struct edge *edge)
{
    bool stuck = false;

    LIST_FOR_EACH_SAFE (link, &edge->to_flush)
        stuck |= !flush_connection(edge, CONTAINER_OF(link, struct traffic, flush_link)->connection);
    stuck |= !bury_ended(edge);
    edge->flush_is_stuck = stuck;
}

struct instant edge_deadline(const struct edge *edge)
{
    struct instant deadline =
        instant_earlier(timer_wheel_next(&edge->arrival_timers), timer_wheel_next(&edge->page_timers));

    deadline = instant_earlier(deadline, assemblies_deadline(&edge->assemblies));
    if (!list_is_empty(&edge->handshakes_begun) || !list_is_empty(&edge->handshakes_new) ||
        !list_is_empty(&edge->passwords))
        return edge->env->now;
    if (!list_is_empty(&edge->to_flush) || edge->first_ended)
        return instant_earlier(deadline, instant_plus_ms(edge->env->now, edge->flush_is_stuck ? MEMORY_RETRY_MS : 0));
    return deadline;
}

const struct edge_counters *edge_counters(const struct edge *edge)
{
    return &edge->counters;
}
