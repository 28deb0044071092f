/* What a turn brings for a connection is gathered as plaintext and sealed once, straight into the
 * send queue, so that many packets share a record and a segment. */
#include "edge/internal.h"

/* Credit bounds what the broker sends. This bounds what a peer that never reads can make us send. */
#define MAX_UNREAD_BYTES (4 * NOTE_WINDOW)

/* A record's worth is sealed at once. To gather a whole window would need a block that a full heap may not have. */
#define SEAL_AT_BYTES (16 * KIB)

static uint8_t *sink_extend(struct tls_sink *sink, size_t size)
{
    struct stream_sink *self = CONTAINER_OF(sink, struct stream_sink, sink);

    self->was_used = true;
    return self->transport->extend(self->transport, self->stream, size);
}

struct stream_sink outbound_sink(const struct edge *edge, const struct connection *connection)
{
    return (struct stream_sink){.sink.extend = sink_extend, .transport = edge->transport, .stream = connection->stream};
}

static size_t unread_bytes(const struct edge *edge, const struct connection *connection)
{
    size_t unsealed = connection->traffic ? buffer_size(&connection->traffic->out) : 0;

    return unsealed + edge->transport->queued(edge->transport, connection->stream);
}

void outbound_add_plaintext(struct edge *edge, struct connection *connection, struct bytes bytes)
{
    struct traffic *traffic = connection_traffic(edge, connection);

    if (traffic && !buffer_append(&traffic->out, edge->env->heap, bytes))
        connection_out_of_memory(edge, connection);
}

static void add_frame(struct edge *edge, struct connection *connection, enum websocket_opcode opcode,
                      struct bytes payload)
{
    uint8_t header_memory[WEBSOCKET_MAX_HEADER_SIZE];
    struct writer header = writer_of(header_memory, sizeof header_memory);

    websocket_write_header(&header, opcode, payload.size);
    outbound_add_plaintext(edge, connection, writer_bytes(&header));
    outbound_add_plaintext(edge, connection, payload);
}

void outbound_add_packets(struct edge *edge, struct connection *connection, struct bytes bytes)
{
    if (connection->speaks_websocket)
        add_frame(edge, connection, WEBSOCKET_BINARY, bytes);
    else
        outbound_add_plaintext(edge, connection, bytes);
    if (connection->stream && buffer_size(&connection->traffic->out) >= SEAL_AT_BYTES &&
        !outbound_send(edge, connection))
        connection_out_of_memory(edge, connection);
}

void outbound_add_pong(struct edge *edge, struct connection *connection, struct bytes payload)
{
    /* Before we know who it is, a peer gets no more than a connection's share of memory. */
    size_t limit = connection->state == CONNECTION_ARRIVING ? 4 * KIB : MAX_UNREAD_BYTES;

    if (unread_bytes(edge, connection) > limit)
        connection_refuse(edge, connection, EDGE_BAD_WEBSOCKET, "it sends pings, and reads no pongs");
    else
        add_frame(edge, connection, WEBSOCKET_PONG, payload);
}

static bool send_bytes(struct edge *edge, struct connection *connection, struct bytes plaintext)
{
    struct stream_sink out = outbound_sink(edge, connection);

    if (connection->tls)
        return tls_write(edge->tls, connection->tls, plaintext, &out.sink);

    for (; plaintext.size > 0; plaintext = bytes_after(plaintext, STREAM_MAX_EXTEND)) {
        struct bytes piece = bytes_first(plaintext, STREAM_MAX_EXTEND);
        uint8_t *room = sink_extend(&out.sink, piece.size);

        if (!room)
            return false;
        bytes_copy(room, piece);
    }
    return true;
}

bool outbound_send(struct edge *edge, struct connection *connection)
{
    struct buffer *out = &connection->traffic->out;
    bool sent;

    /* With nothing to say, only a KeyUpdate could go out. It can wait for data: RFC 8446 4.6.3. */
    if (buffer_size(out) == 0 && unread_bytes(edge, connection) > 0)
        return true;
    sent = send_bytes(edge, connection, buffer_bytes(out));
    buffer_clear(out, edge->env->heap);
    return sent;
}

static bool send_close_frame(struct edge *edge, struct connection *connection, enum edge_cause cause)
{
    uint8_t memory[WEBSOCKET_MAX_HEADER_SIZE + sizeof(uint16_t)];
    struct writer frame = writer_of(memory, sizeof memory);

    websocket_write_header(&frame, WEBSOCKET_CLOSE, sizeof(uint16_t));
    write_be16(&frame, cause == EDGE_BAD_WEBSOCKET ? WEBSOCKET_PROTOCOL_ERROR : WEBSOCKET_NORMAL_CLOSURE);
    return send_bytes(edge, connection, BYTES(memory, frame.size));
}

bool outbound_send_farewell(struct edge *edge, struct connection *connection, enum edge_cause cause)
{
    struct stream_sink out = outbound_sink(edge, connection);

    if (cause != EDGE_BAD_RECORD) {
        if (connection->traffic && !outbound_send(edge, connection))
            return false;
        if (connection->speaks_websocket && !send_close_frame(edge, connection, cause))
            return false;
    }
    if (connection->tls)
        tls_write_close(edge->tls, connection->tls, &out.sink);
    return true;
}

/* The send queue counts the framing too, so this errs on the side of too little. */
bool outbound_give_credit(struct edge *edge, struct connection *connection)
{
    uint32_t credit;

    if (!outbound_owes_credit(connection))
        return true;
    credit = connection->owed - (uint32_t)MIN(unread_bytes(edge, connection), (size_t)connection->owed);
    if (credit == 0)
        return true;
    if (!channel_send(edge->to_broker, NOTE_CREDIT, connection_handle(connection), BYTES(&credit, sizeof credit)))
        return false;
    connection->owed -= credit;
    return true;
}
