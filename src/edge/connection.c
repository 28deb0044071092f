#include "edge/internal.h"

struct connection *connection_create(struct edge *edge, struct stream *stream, bool has_origin)
{
    struct heap *heap = edge->env->heap;
    struct connection *connection =
        heap_alloc_zeroed(heap, sizeof *connection + (has_origin ? sizeof(struct address) : 0));
    struct traffic *traffic = HEAP_NEW(heap, struct traffic);

    if (!connection || !traffic || !slots_add(&edge->slots, heap, connection, &connection->slot)) {
        heap_free(heap, traffic);
        heap_free(heap, connection);
        return NULL;
    }
    traffic->connection = connection;
    connection->traffic = traffic;
    connection->stream = stream;
    connection->has_origin = has_origin;
    connection->generation = edge->next_generation++;
    return connection;
}

static void free_traffic(struct edge *edge, struct connection *connection)
{
    struct heap *heap = edge->env->heap;
    struct traffic *traffic = connection->traffic;

    if (!traffic)
        return;
    if (traffic->arrival)
        arrival_free(edge, traffic->arrival);
    assembly_abandon(edge, connection);
    link_remove(&traffic->flush_link);
    buffer_clear(&traffic->record, heap);
    buffer_clear(&traffic->packet, heap);
    buffer_clear(&traffic->out, heap);
    heap_free(heap, traffic);
    connection->traffic = NULL;
}

void connection_free(struct edge *edge, struct connection *connection)
{
    free_traffic(edge, connection);
    if (connection->tls)
        tls_records_free(edge->tls, connection->tls);
    slots_remove(&edge->slots, edge->env->heap, connection->slot);
    heap_free(edge->env->heap, connection);
}

struct traffic *connection_traffic(struct edge *edge, struct connection *connection)
{
    if (connection_has_ended(connection))
        return NULL;
    if (!connection->traffic)
        connection->traffic = HEAP_NEW(edge->env->heap, struct traffic);
    if (!connection->traffic) {
        connection_out_of_memory(edge, connection);
        return NULL;
    }
    connection->traffic->connection = connection;
    if (!link_is_listed(&connection->traffic->flush_link))
        list_append(&edge->to_flush, &connection->traffic->flush_link);
    return connection->traffic;
}

void connection_return_idle_traffic(struct edge *edge, struct connection *connection)
{
    const struct traffic *traffic = connection->traffic;
    size_t held = buffer_size(&traffic->record) + buffer_size(&traffic->packet) + buffer_size(&traffic->out);

    if (held == 0 && !traffic->arrival && websocket_reader_is_idle(&traffic->websocket))
        free_traffic(edge, connection);
}

void connection_forget(struct edge *edge, struct connection *connection, enum edge_cause cause)
{
    struct arrival *arrival = connection_arrival(connection);

    if (arrival) {
        admission_leave(edge, arrival);
        link_remove(&arrival->work_link);
        timer_cancel(&arrival->timer);
    }
    if (connection->state != CONNECTION_DEAF) /* whose cause is counted already */
        edge->counters.ended[cause]++;
    gate_leave(edge->gate);
    assembly_abandon(edge, connection);

    connection->next_ended = NULL;
    *(edge->first_ended ? &edge->last_ended->next_ended : &edge->first_ended) = connection;
    edge->last_ended = connection;
    connection->state = arrival || cause == EDGE_CLOSED_BY_BROKER ? CONNECTION_ENDED : CONNECTION_LEAVING;
    connection->stream = NULL;
}

void connection_close(struct edge *edge, struct connection *connection, enum edge_cause cause)
{
    if (connection_has_ended(connection))
        return;
    if (connection->stream && cause != EDGE_NO_MEMORY && outbound_send_farewell(edge, connection, cause))
        edge->transport->close(edge->transport, connection->stream);
    else if (connection->stream)
        edge->transport->abort(edge->transport, connection->stream);
    connection_forget(edge, connection, cause);
}

void connection_refuse(struct edge *edge, struct connection *connection, enum edge_cause cause, const char *format, ...)
{
    struct arrival *arrival = connection_arrival(connection);
    char text_memory[LOG_LINE_MAX];
    struct writer text = writer_of(text_memory, sizeof text_memory);
    va_list arguments;

    if (connection_has_ended(connection))
        return;
    va_start(arguments, format);
    write_format_list(&text, format, arguments);
    va_end(arguments);

    if (arrival)
        inspect_refusal(edge, arrival, cause, writer_bytes(&text));
    if (log_limit_allows(&edge->log_limit, edge->env->log, edge->env->now)) {
        struct endpoint peer = arrival ? arrival->peer : edge->transport->peer(edge->transport, connection->stream);
        bool is_tls = cause == EDGE_BAD_HANDSHAKE || cause == EDGE_BAD_CERTIFICATE || cause == EDGE_BAD_RECORD;

        log_warning(edge->env->log, "%s: %s %s: %s", is_tls ? "tls" : "edge", arrival ? "refused" : "closed",
                    endpoint_text(&peer).text, writer_string(&text));
    }
    connection_close(edge, connection, cause);
}

void connection_out_of_memory(struct edge *edge, struct connection *connection)
{
    connection_refuse(edge, connection, EDGE_NO_MEMORY, "the broker is out of memory");
}

void connection_fault(struct edge *edge, struct connection *connection, enum edge_cause cause, enum mqtt_reason reason)
{
    uint8_t code = reason;

    if (connection->state != CONNECTION_OPEN)
        return;
    assembly_abandon(edge, connection);
    if (!channel_send(edge->to_broker, NOTE_FAULT, connection_handle(connection), BYTES(&code, sizeof code))) {
        connection_close(edge, connection, cause);
        return;
    }
    edge->counters.ended[cause]++;
    keep_alive_await_broker(edge, connection);
    connection->state = CONNECTION_DEAF;
}

/* The peer may have closed only its own side, and still wait for the replies to what it sent. */
void connection_end_of_input(struct edge *edge, struct connection *connection)
{
    struct arrival *arrival = connection_arrival(connection);

    if (arrival) {
        /* A handshake that we have not answered cannot be finished. */
        bool is_hopeless = arrival->stage == ARRIVAL_HANDSHAKE && !arrival->was_answered;

        arrival->input_ended = true;
        if (is_hopeless || !link_is_listed(&arrival->work_link))
            connection_close(edge, connection, EDGE_CLOSED_BY_PEER);
    } else {
        connection_fault(edge, connection, EDGE_CLOSED_BY_PEER, MQTT_SUCCESS);
    }
}
