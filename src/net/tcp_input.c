#include "net/tcp_connection.h"

/* Long enough for a reply to come back from the broker's core and carry the ACK. Short enough that a
 * client which holds its next write for that ACK (Nagle's algorithm) does not notice. */
#define ACK_DELAY_US 250

#define CHALLENGES_PER_S   10
#define CHALLENGE_BURST    2
#define FIN_WAIT_TIMEOUT_S 20

/* RFC 5961 7. The limit is each connection's own: a shared one would let a stranger count our ACKs
 * to others, and so guess their sequence numbers. */
static void challenge(struct tcp *tcp, struct tcp_connection *connection, enum net_drop why)
{
    net_drop(tcp->net, why);
    if (rate_limit_allows(&connection->traffic->challenge_limit, tcp->env->now, CHALLENGES_PER_S, CHALLENGE_BURST))
        connection->traffic->ack_due = true;
}

/* At once and one for each segment: the peer counts these, and needs every SACK block soon. */
static void acknowledge_now(struct tcp *tcp, struct tcp_connection *connection)
{
    if (!tcp_send_ack(tcp, connection))
        connection->traffic->ack_due = true;
}

static void acknowledge_soon(struct tcp *tcp, struct tcp_connection *connection)
{
    struct tcp_traffic *traffic = connection->traffic;

    if (connection->receive_next - traffic->acknowledged > connection->mss) { /* RFC 5681 4.2 */
        traffic->ack_due = true;
    } else if (!link_is_listed(&traffic->in_delayed_acks)) {
        traffic->ack_deadline = instant_plus_us(tcp->env->now, ACK_DELAY_US);
        list_append(&tcp->delayed_acks, &traffic->in_delayed_acks);
    }
}

static void report_duplicate(struct tcp *tcp, struct tcp_connection *connection, uint32_t sequence, size_t size)
{
    connection->traffic->duplicate = (struct sequence_range){sequence, sequence + (uint32_t)size};
    acknowledge_now(tcp, connection);
}

/* RFC 5961 3.2. Some peers follow their FIN with a reset that has the same number. */
static void take_reset(struct tcp *tcp, struct tcp_connection *connection, const struct tcp_segment *segment)
{
    if (segment->sequence == connection->receive_next ||
        (connection->fin_received && segment->sequence == connection->receive_next - 1))
        tcp_fail(tcp, connection, STREAM_RESET);
    else if (sequence_within(segment->sequence, connection->receive_next, connection->receive_edge) &&
             tcp_wake(tcp, connection))
        challenge(tcp, connection, NET_DROP_OUT_OF_WINDOW);
    else
        net_drop(tcp->net, NET_DROP_OUT_OF_WINDOW);
}

/* RFC 9293 3.10.7.4. Touching the window is enough, so that ACKs get through when it is shut. A peer
 * that has probed it with a byte may number its ACKs after that byte. */
static bool touches_window(const struct tcp_connection *connection, const struct tcp_segment *segment)
{
    bool is_empty = tcp_segment_end(segment) == segment->sequence;

    return sequence_within(segment->sequence, connection->receive_next, connection->receive_edge + is_empty) ||
           sequence_within(connection->receive_next, segment->sequence, tcp_segment_end(segment));
}

/* Answers a segment that does not pass. */
static bool passes_checks(struct tcp *tcp, struct tcp_connection *connection, const struct tcp_segment *segment)
{
    const struct tcp_traffic *traffic = connection->traffic;
    uint32_t oldest_acknowledgement = connection->unacknowledged - MAX(traffic->max_peer_window, (uint32_t)UINT16_MAX);
    bool in_window = touches_window(connection, segment);

    /* RFC 5961 4.2 and 5.2 */
    bool plausible = (segment->flags & (TCP_SYN | TCP_ACK)) == TCP_ACK &&
                     sequence_within(segment->acknowledgement, oldest_acknowledgement, traffic->send_next);

    if (plausible && connection->timestamps && segment->has_timestamps &&
        sequence_before(segment->timestamp, connection->peer_timestamp))
        challenge(tcp, connection, NET_DROP_OLD_TIMESTAMP); /* RFC 7323 5.3 */
    else if (plausible && in_window)
        return true;
    else if (plausible && segment->data.size > 0 && sequence_before(segment->sequence, connection->receive_next))
        report_duplicate(tcp, connection, segment->sequence, segment->data.size);
    else
        challenge(tcp, connection, NET_DROP_OUT_OF_WINDOW);
    return false;
}

/* Passes on whatever of `data` is new. It starts at or before the next byte that we expect. */
static void deliver(struct tcp *tcp, struct tcp_connection *connection, uint32_t sequence, struct bytes data)
{
    data = bytes_after(data, connection->receive_next - sequence);
    connection->receive_next += (uint32_t)data.size;
    if (data.size > 0 && connection->phase == TCP_OPEN)
        tcp->handler->received(tcp->handler, &connection->stream, (uint8_t *)data.data, data.size);
}

static void take_in_order(struct tcp *tcp, struct tcp_connection *connection, uint32_t sequence, struct bytes data)
{
    struct tcp_traffic *traffic = connection->traffic;
    bool fills_gap = !reassembly_is_empty(&traffic->reassembly);

    deliver(tcp, connection, sequence, data);
    while (!tcp_has_ended(connection)) {
        struct reassembly_piece *piece =
            reassembly_take(&traffic->reassembly, &tcp->reassembly_pool, connection->receive_next);

        if (!piece)
            break;
        deliver(tcp, connection, piece->sequence, BYTES(piece->data, piece->size));
        heap_free(tcp->env->heap, piece);
    }
    if (tcp_has_ended(connection))
        return;
    if (fills_gap)
        acknowledge_now(tcp, connection);
    else
        acknowledge_soon(tcp, connection);
}

static void take_out_of_order(struct tcp *tcp, struct tcp_connection *connection, uint32_t sequence, struct bytes data)
{
    enum reassembly_result result =
        reassembly_add(&connection->traffic->reassembly, &tcp->reassembly_pool, sequence, data);

    if (result == REASSEMBLY_FULL)
        net_drop(tcp->net, NET_DROP_REASSEMBLY_FULL);
    report_duplicate(tcp, connection, sequence, result == REASSEMBLY_DUPLICATE ? data.size : 0);
}

static void take_data(struct tcp *tcp, struct tcp_connection *connection, const struct tcp_segment *segment)
{
    uint32_t sequence = segment->sequence;
    struct bytes data = bytes_first(segment->data, connection->receive_edge - sequence);

    if (data.size == 0 || connection->fin_received || connection->refuses_input) {
        net_drop(tcp->net, NET_DROP_OUT_OF_WINDOW);
        connection->traffic->ack_due = true;
    } else if (sequence_after(sequence, connection->receive_next)) {
        take_out_of_order(tcp, connection, sequence, data);
    } else if (sequence_after(sequence + (uint32_t)data.size, connection->receive_next)) {
        take_in_order(tcp, connection, sequence, data);
    } else {
        report_duplicate(tcp, connection, sequence, data.size);
    }
}

/* A FIN needs no room in the window, and one that comes ahead of a gap is remembered. */
static void take_fin(struct tcp *tcp, struct tcp_connection *connection, const struct tcp_segment *segment)
{
    struct tcp_traffic *traffic = connection->traffic;

    if (segment->flags & TCP_FIN) {
        traffic->fin_seen = true;
        traffic->fin_sequence = tcp_segment_end(segment) - 1;
        traffic->ack_due = true;
    }
    if (connection->fin_received || !traffic->fin_seen || traffic->fin_sequence != connection->receive_next)
        return;
    connection->fin_received = true;
    connection->receive_next++;
    if (sequence_before(connection->receive_edge, connection->receive_next))
        connection->receive_edge = connection->receive_next;
    reassembly_clear(&traffic->reassembly, &tcp->reassembly_pool);
    traffic->ack_due = true;
    if (connection->phase == TCP_OPEN)
        tcp->handler->ended(tcp->handler, &connection->stream, STREAM_END_OF_INPUT);
}

static void finish_closing(struct tcp *tcp, struct tcp_connection *connection)
{
    struct tcp_traffic *traffic = connection->traffic;

    if (!connection->fin_received) {
        traffic->close_deadline =
            instant_earlier(traffic->close_deadline, instant_plus_s(tcp->env->now, FIN_WAIT_TIMEOUT_S));
        return;
    }
    if (traffic->ack_due)
        tcp_send_ack(tcp, connection);
    tcp_end(tcp, connection, connection->closed_first ? TCP_TIME_WAIT : TCP_CLOSED);
}

void tcp_input(struct tcp *tcp, struct tcp_connection *connection, const struct tcp_segment *segment)
{
    bool drained;

    if (segment->flags & TCP_RST) {
        take_reset(tcp, connection, segment);
        return;
    }
    if (!tcp_wake(tcp, connection)) {
        net_drop(tcp->net, NET_DROP_NO_MEMORY);
        return;
    }
    if (!passes_checks(tcp, connection, segment))
        return;
    if (segment->has_timestamps && !sequence_after(segment->sequence, connection->traffic->acknowledged))
        connection->peer_timestamp = segment->timestamp; /* RFC 7323 4.3 */

    drained = tcp_take_acknowledgement(tcp, connection, segment);
    if (drained && connection->phase == TCP_OPEN)
        tcp->handler->drained(tcp->handler, &connection->stream);
    if (!tcp_has_ended(connection) && segment->data.size > 0)
        take_data(tcp, connection, segment);
    if (!tcp_has_ended(connection))
        take_fin(tcp, connection, segment);
    if (!tcp_has_ended(connection) && connection->fin_acknowledged)
        finish_closing(tcp, connection);
}
