/* Records and packets that arrive whole are opened and forwarded where they lie. Only one that is
 * cut off by the end of the input is copied, and its buffer grows as its bytes come. */
#include "edge/internal.h"

static bool hold(struct edge *edge, struct connection *connection, struct buffer *buffer, struct bytes bytes)
{
    if (buffer_append(buffer, edge->env->heap, bytes))
        return true;
    connection_out_of_memory(edge, connection);
    return false;
}

void inbound_update_pause(struct edge *edge, struct connection *connection)
{
    struct transport *transport = edge->transport;
    struct heap *heap = edge->env->heap;
    bool paused = inbound_is_paused(connection);

    connection->heard_at_ms = keep_alive_clock_ms(edge);
    transport->set_paused(transport, connection->stream, paused);

    /* Each TCP window was affordable when it was offered, but all of them together need not be. */
    if (paused && transport->refuse_input &&
        (assembly_waits(connection) || heap->available(heap) < inbound_low_water(heap)))
        transport->refuse_input(transport, connection->stream);
}

static void review_credit(struct edge *edge, struct connection *connection)
{
    bool lacked_credit = connection->lacks_credit;

    connection->lacks_credit = connection->uncredited >= NOTE_WINDOW_MIN &&
                               connection->uncredited >= heap_ration(edge->env->heap, NOTE_WINDOW_MIN, NOTE_WINDOW);
    if (connection->lacks_credit || lacked_credit)
        inbound_update_pause(edge, connection);
}

uint8_t *inbound_forward(struct edge *edge, struct connection *connection, size_t size)
{
    uint8_t *room = channel_add(edge->to_broker, NOTE_DATA, connection_handle(connection), size);

    if (!room) {
        connection_out_of_memory(edge, connection);
        return NULL;
    }
    connection->uncredited += (uint32_t)size;
    review_credit(edge, connection);
    return room;
}

static void forward(struct edge *edge, struct connection *connection, struct bytes packets)
{
    uint8_t *room = inbound_forward(edge, connection, packets.size);

    if (room)
        bytes_copy(room, packets);
}

void inbound_take_credit(struct edge *edge, struct connection *connection, uint32_t credit)
{
    ASSERT(credit <= connection->uncredited);
    connection->uncredited -= credit;
    review_credit(edge, connection);
}

size_t inbound_measure_packet(struct bytes bytes, size_t limit, enum mqtt_reason *reason)
{
    struct mqtt_header header;

    *reason = MQTT_SUCCESS;
    switch (mqtt_read_header(bytes, &header)) {
    case MQTT_HEADER_INCOMPLETE:
        return bytes.size + 1;
    case MQTT_HEADER_MALFORMED:
        *reason = MQTT_MALFORMED_PACKET;
        return 0;
    case MQTT_HEADER_COMPLETE:
        break;
    }
    if (header.packet_size > limit)
        *reason = MQTT_PACKET_TOO_LARGE;
    return header.packet_size;
}

static void refuse_packet(struct edge *edge, struct connection *connection, enum mqtt_reason reason, size_t size)
{
    if (reason == MQTT_PACKET_TOO_LARGE && log_limit_allows(&edge->log_limit, edge->env->log, edge->env->now)) {
        struct endpoint peer = edge->transport->peer(edge->transport, connection->stream);

        log_warning(edge->env->log, "edge: %s sent a packet of %zu bytes, and limits.max_packet_bytes is %u",
                    endpoint_text(&peer).text, size, edge->config->limits.max_packet_bytes);
    }
    connection_fault(edge, connection, reason == MQTT_PACKET_TOO_LARGE ? EDGE_PACKET_TOO_LARGE : EDGE_BAD_PACKET,
                     reason);
}

/* Adds to the packet that was begun, and forwards it if that completes it. Returns the rest of the input. */
static struct bytes complete_packet(struct edge *edge, struct connection *connection, struct bytes input)
{
    struct traffic *traffic = connection_traffic(edge, connection);
    struct heap *heap = edge->env->heap;
    enum mqtt_reason reason;

    while (traffic) {
        struct bytes begun = buffer_bytes(&traffic->packet);
        size_t size = inbound_measure_packet(begun, edge->config->limits.max_packet_bytes, &reason);

        if (reason != MQTT_SUCCESS) {
            refuse_packet(edge, connection, reason, size);
            break;
        }
        if (size == begun.size) {
            forward(edge, connection, begun);
            buffer_clear(&traffic->packet, heap);
            return input;
        }
        if (size > NOTE_WINDOW_MIN)
            return assembly_take(edge, connection, size, input);
        if (input.size == 0 || !hold(edge, connection, &traffic->packet, bytes_first(input, size - begun.size)))
            break;
        input = bytes_after(input, size - begun.size);
    }
    return NO_BYTES;
}

size_t inbound_measure_whole_packets(const struct edge *edge, struct bytes input)
{
    size_t whole = 0;

    for (;;) {
        enum mqtt_reason reason;
        size_t size = inbound_measure_packet(bytes_after(input, whole), edge->config->limits.max_packet_bytes, &reason);

        if (reason != MQTT_SUCCESS || size > input.size - whole)
            return whole;
        whole += size;
    }
}

void inbound_take_packets(struct edge *edge, struct connection *connection, struct bytes input)
{
    if (connection->state == CONNECTION_ARRIVING) {
        login_take_bytes(edge, connection_arrival(connection), input);
        return;
    }
    while (input.size > 0 && connection_is_listening(connection)) {
        bool one_is_begun = connection->traffic && buffer_size(&connection->traffic->packet) > 0;
        size_t whole = one_is_begun ? 0 : inbound_measure_whole_packets(edge, input);

        if (whole > 0) {
            forward(edge, connection, bytes_first(input, whole));
            input = bytes_after(input, whole);
        } else {
            input = complete_packet(edge, connection, input);
        }
    }
}

static void take_frames(struct edge *edge, struct connection *connection, uint8_t *data, size_t size)
{
    struct traffic *traffic = connection_traffic(edge, connection);

    for (size_t taken = 0; traffic && taken < size && connection_is_listening(connection);) {
        struct websocket_event event = websocket_read(&traffic->websocket, data + taken, size - taken);

        taken += event.taken;
        switch (event.kind) {
        case WEBSOCKET_EVENT_NONE:
            break;
        case WEBSOCKET_EVENT_DATA:
            inbound_take_packets(edge, connection, event.payload);
            break;
        case WEBSOCKET_EVENT_PING:
            outbound_add_pong(edge, connection, event.payload);
            break;
        case WEBSOCKET_EVENT_CLOSE:
            connection_end_of_input(edge, connection);
            break;
        case WEBSOCKET_EVENT_MALFORMED:
            connection_refuse(edge, connection, EDGE_BAD_WEBSOCKET, "a WebSocket frame is malformed, or not binary");
            break;
        }
    }
}

void inbound_take_plaintext(struct edge *edge, struct connection *connection, uint8_t *data, size_t size)
{
    struct arrival *arrival = connection_arrival(connection);

    if (connection->speaks_websocket)
        take_frames(edge, connection, data, size);
    else if (arrival && arrival->stage == ARRIVAL_UPGRADE)
        arrival_take_upgrade(edge, arrival, BYTES(data, size));
    else
        inbound_take_packets(edge, connection, BYTES(data, size));
}

/* Returns the size of the first record, or what is needed to learn more. It was taken if that is at most `size`. */
static size_t take_record(struct edge *edge, struct connection *connection, uint8_t *data, size_t size)
{
    struct tls_record record = {0};

    switch (tls_read(edge->tls, connection->tls, data, size, &record)) {
    case TLS_NEED_MORE:
        return record.size;
    case TLS_DONE:
        if (record.plaintext_size > 0)
            inbound_take_plaintext(edge, connection, record.plaintext, record.plaintext_size);
        else /* a KeyUpdate may want an answer */
            connection_traffic(edge, connection);
        return record.size;
    case TLS_CLOSED:
        connection_end_of_input(edge, connection);
        break;
    case TLS_FAILED:
        connection_refuse(edge, connection, EDGE_BAD_RECORD, "%s",
                          record.failure == TLS_FAILURE_PEER_ALERT
                              ? "it sent a fatal alert"
                              : "a record is malformed, or was altered on its way");
        break;
    }
    return size;
}

/* Adds to the record that was begun, and takes it if that completes it. Returns how much of the input it used. */
static size_t complete_record(struct edge *edge, struct connection *connection, struct bytes input)
{
    struct traffic *traffic = connection_traffic(edge, connection);
    size_t used = 0;

    while (traffic) {
        size_t begun = buffer_size(&traffic->record);
        size_t needed = take_record(edge, connection, buffer_data(&traffic->record), begun);

        if (needed <= begun) {
            buffer_clear(&traffic->record, edge->env->heap);
            return used;
        }

        struct bytes more = bytes_first(bytes_after(input, used), needed - begun);

        if (more.size == 0 || !hold(edge, connection, &traffic->record, more))
            break;
        used += more.size;
    }
    return input.size;
}

static void take_records(struct edge *edge, struct connection *connection, uint8_t *data, size_t size)
{
    bool one_is_begun = connection->traffic && buffer_size(&connection->traffic->record) > 0;
    size_t taken = one_is_begun ? complete_record(edge, connection, BYTES(data, size)) : 0;

    while (taken < size && connection_is_listening(connection)) {
        size_t needed = take_record(edge, connection, data + taken, size - taken);

        if (needed > size - taken) {
            struct traffic *traffic = connection_traffic(edge, connection);

            if (traffic)
                hold(edge, connection, &traffic->record, BYTES(data + taken, size - taken));
            return;
        }
        taken += needed;
    }
}

void inbound_take_stream(struct edge *edge, struct connection *connection, uint8_t *data, size_t size)
{
    struct arrival *arrival = connection_arrival(connection);

    if (arrival && arrival->stage == ARRIVAL_PROXY_HEADER)
        arrival_take_proxy_header(edge, arrival, BYTES(data, size));
    else if (arrival && arrival->stage == ARRIVAL_HANDSHAKE)
        arrival_take_handshake(edge, arrival, BYTES(data, size));
    else if (connection->tls)
        take_records(edge, connection, data, size);
    else
        inbound_take_plaintext(edge, connection, data, size);
}
