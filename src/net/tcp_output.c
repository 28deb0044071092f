#include "net/tcp_connection.h"

#define MAX_RECEIVE_WINDOW (512 * KIB)
#define MIN_RECEIVE_WINDOW (8 * KIB)
#define WINDOWS_IN_HEAP    64 /* a window is at most this share of the free memory */
#define SEGMENTS_PER_SHARE 32
#define SHARES_PER_TURN    256

bool tcp_transmit(struct tcp *tcp, const struct tcp_flow *flow, struct tcp_segment *segment,
                  const struct bytes payload[2])
{
    uint8_t header[TCP_MAX_HEADER_SIZE];
    struct ip_outgoing packet = {
        .source = interface_address_of(&tcp->net->interface, flow->local_tag),
        .destination = &flow->peer,
        .protocol = IP_TCP,
        .checksum_offset = TCP_CHECKSUM_OFFSET,
        .segment_size = segment->cut_size,
    };

    if (!packet.source) { /* the connection times out, unless the address comes back */
        net_drop(tcp->net, NET_DROP_NO_ROUTE);
        return true;
    }
    segment->source_port = flow->local_port;
    segment->destination_port = flow->peer_port;
    packet.header = tcp_segment_write_header(segment, header);
    if (payload)
        memcpy(packet.payload, payload, sizeof packet.payload);
    return ip_send(tcp->net, &packet);
}

static size_t affordable_window(struct tcp *tcp)
{
    struct heap *heap = tcp->env->heap;

    if (tcp->receive_window == 0)
        tcp->receive_window = MAX(heap->available(heap) / WINDOWS_IN_HEAP, MIN_RECEIVE_WINDOW);
    return tcp->receive_window;
}

/* Moves the right edge on, if that is allowed and worth a segment (RFC 9293 3.8.6.2.2). The field is
 * rounded down, so a peer that believes it never passes the edge. */
static uint16_t offer_window(struct tcp *tcp, struct tcp_connection *connection)
{
    unsigned shift = connection->terms.window_shift == TCP_NO_SHIFT ? 0 : TCP_WINDOW_SHIFT;
    size_t offered = connection->receive_edge - connection->receive_next;

    if (connection->refuses_input) /* A sender must cope with a window that shrinks: RFC 9293 3.8.6. */
        return 0;
    if (!connection->paused) {
        size_t window = MIN(affordable_window(tcp), shift > 0 ? MAX_RECEIVE_WINDOW : UINT16_MAX);

        if (window >= offered + connection->mss)
            offered = window;
    }
    connection->receive_edge = connection->receive_next + (uint32_t)offered;
    return (uint16_t)(offered >> shift);
}

static struct tcp_segment start_segment(struct tcp *tcp, struct tcp_connection *connection, uint32_t sequence)
{
    return (struct tcp_segment){
        .sequence = sequence,
        .acknowledgement = connection->receive_next,
        .flags = TCP_ACK,
        .window = offer_window(tcp, connection),
        .has_timestamps = connection->timestamps,
        .timestamp = tcp_own_timestamp(tcp, connection),
        .timestamp_echo = connection->peer_timestamp,
    };
}

static bool send_segment(struct tcp *tcp, struct tcp_connection *connection, struct tcp_segment *segment,
                         const struct bytes payload[2])
{
    struct tcp_traffic *traffic = connection->traffic;

    if (!tcp_transmit(tcp, &connection->flow, segment, payload))
        return false;
    if (traffic) {
        traffic->acknowledged = connection->receive_next;
        traffic->ack_due = false;
        link_remove(&traffic->in_delayed_acks);
    }
    return true;
}

/* The next number to send; but if the peer has shrunk its window, the last that it would accept. */
static uint32_t acceptable_sequence(const struct tcp_connection *connection)
{
    uint32_t outstanding = connection->traffic ? connection->traffic->send_next - connection->unacknowledged : 0;

    return connection->unacknowledged + MIN(outstanding, tcp_peer_window(connection));
}

/* Only segments without data carry SACK blocks, so a full segment always has the same size. */
static void add_sacks(struct tcp_traffic *traffic, struct tcp_segment *segment)
{
    unsigned limit = TCP_MAX_SACKS - segment->has_timestamps;
    unsigned count = 0;

    if (traffic->duplicate.start != traffic->duplicate.end)
        segment->sacks[count++] = traffic->duplicate;
    traffic->duplicate = (struct sequence_range){0};
    segment->sack_count = count + reassembly_report(&traffic->reassembly, segment->sacks + count, limit - count);
}

bool tcp_send_ack(struct tcp *tcp, struct tcp_connection *connection)
{
    struct tcp_segment segment = start_segment(tcp, connection, acceptable_sequence(connection));

    if (connection->traffic && connection->terms.sack)
        add_sacks(connection->traffic, &segment);
    return send_segment(tcp, connection, &segment, NULL);
}

void tcp_send_reset(struct tcp *tcp, struct tcp_connection *connection)
{
    struct tcp_segment segment = start_segment(tcp, connection, acceptable_sequence(connection));

    segment.flags |= TCP_RST;
    send_segment(tcp, connection, &segment, NULL);
}

/* A number that the peer has already seen makes it answer, with its window (RFC 9293 3.8.4). */
void tcp_send_probe(struct tcp *tcp, struct tcp_connection *connection)
{
    struct tcp_segment segment = start_segment(tcp, connection, connection->unacknowledged - 1);

    send_segment(tcp, connection, &segment, NULL);
}

/* How many sequence numbers one segment can carry from `sequence` on: up to `limit` bytes, and the FIN. */
static uint32_t reach(struct tcp_connection *connection, uint32_t sequence, uint32_t limit)
{
    struct send_queue *queue = &connection->traffic->queue;
    uint32_t offset = sequence - connection->unacknowledged;
    struct bytes pieces[2];
    uint32_t size = send_queue_peek(queue, offset, limit, pieces);

    return size + (connection->phase == TCP_CLOSING && offset + size == queue->size);
}

static bool send_range(struct tcp *tcp, struct tcp_connection *connection, uint32_t sequence, uint32_t size)
{
    struct tcp_traffic *traffic = connection->traffic;
    struct tcp_segment segment = start_segment(tcp, connection, sequence);
    uint32_t offset = sequence - connection->unacknowledged;
    struct bytes pieces[2];
    uint32_t data_size = send_queue_peek(&traffic->queue, offset, size, pieces);

    if (data_size < size)
        segment.flags |= TCP_FIN;
    if (data_size > 0 && offset + data_size == traffic->queue.size)
        segment.flags |= TCP_PSH;
    if (data_size > connection->mss)
        segment.cut_size = connection->mss;
    if (!send_segment(tcp, connection, &segment, pieces))
        return false;
    traffic->recovery.sent += size;
    return true;
}

/* Notes when it does not, since only a window that is used up may grow. */
static bool congestion_allows(struct tcp_connection *connection, uint32_t size)
{
    struct tcp_traffic *traffic = connection->traffic;
    uint32_t in_flight = tcp_in_flight(connection);

    if (in_flight == 0 || in_flight + size <= traffic->cubic.window)
        return true;
    traffic->limited_until = traffic->send_next;
    return false;
}

static enum tcp_progress resend(struct tcp *tcp, struct tcp_connection *connection, uint32_t index, bool forced)
{
    struct scoreboard *board = &connection->traffic->scoreboard;
    uint32_t sequence = board->segments[index].sequence;
    uint32_t size = scoreboard_gather(board, tcp->env->heap, index, reach(connection, sequence, connection->mss));

    if (size == 0 || !(forced || congestion_allows(connection, size)))
        return TCP_NOTHING_TO_SEND;
    if (!send_range(tcp, connection, sequence, size))
        return TCP_DEVICE_FULL;
    scoreboard_resent(board, index, size, tcp_now_us(tcp));
    if (index == 0) /* the timeout is for the first segment, and that has only now left */
        connection->traffic->timer_start = tcp->env->now;
    tcp->net->counters.retransmissions++;
    return TCP_SENT;
}

static uint32_t usable_window(const struct tcp_connection *connection)
{
    uint32_t outstanding = connection->traffic->send_next - connection->unacknowledged;
    uint32_t window = tcp_peer_window(connection);

    return window - MIN(window, outstanding);
}

/* RFC 9293 3.8.6.2.1: wait rather than fill a sliver of window. The timer ends the wait. */
static bool window_is_silly(const struct tcp_connection *connection)
{
    uint32_t usable = usable_window(connection);
    uint32_t unsent_data = tcp_unsent(connection) - (connection->phase == TCP_CLOSING);

    return usable < connection->mss && usable < unsent_data && usable < connection->traffic->max_peer_window / 2;
}

/* How many segments the next frame may stand for. During a recovery each goes alone, so that they are paced. */
static uint32_t burst_segments(struct tcp *tcp, struct tcp_connection *connection)
{
    struct tcp_traffic *traffic = connection->traffic;
    uint32_t most = tcp->net->options.nic->segmented_max;
    uint32_t mss = connection->mss;
    uint32_t unsent = tcp_unsent(connection);
    uint32_t ready;

    if (most == 0 || unsent <= mss + 1 || traffic->recovery.mode != TCP_NOT_RECOVERING)
        return 1;
    most = MIN(most, traffic->cubic.window - MIN(traffic->cubic.window, tcp_in_flight(connection)));
    ready = reach(connection, traffic->send_next, MIN(most, usable_window(connection)));

    /* Only the end of the queue may be a short segment. */
    ready = ready == unsent ? ready - (connection->phase == TCP_CLOSING) + mss - 1 : ready;
    return MAX(ready / mss, 1u);
}

/* The last may have a FIN beside a full segment of data. */
static void note_sent(struct tcp *tcp, struct tcp_connection *connection, uint32_t size, uint32_t segments)
{
    struct tcp_traffic *traffic = connection->traffic;

    for (; size > 0; segments--) {
        uint32_t part = segments > 1 ? MIN(size, (uint32_t)connection->mss) : size;

        scoreboard_add(&traffic->scoreboard, traffic->send_next, part, tcp_now_us(tcp));
        traffic->send_next += part;
        size -= part;
    }
    traffic->last_sent = tcp->env->now;
}

static enum tcp_progress send_new(struct tcp *tcp, struct tcp_connection *connection, bool forced)
{
    struct tcp_traffic *traffic = connection->traffic;
    uint32_t segments, size;

    if (tcp_unsent(connection) == 0 || (!forced && window_is_silly(connection)))
        return TCP_NOTHING_TO_SEND;
    segments = scoreboard_reserve(&traffic->scoreboard, tcp->env->heap, forced ? 1 : burst_segments(tcp, connection));
    size = reach(connection, traffic->send_next, MIN(usable_window(connection), segments * connection->mss));
    if (segments == 0 || size == 0 || !(forced || congestion_allows(connection, size)))
        return TCP_NOTHING_TO_SEND;
    if (!send_range(tcp, connection, traffic->send_next, size))
        return TCP_DEVICE_FULL;

    if (traffic->scoreboard.count == 0) { /* RFC 6298 5.1 */
        traffic->timer_start = tcp->env->now;
        traffic->last_progress = tcp->env->now;
    }
    note_sent(tcp, connection, size, segments);
    return TCP_SENT;
}

enum tcp_progress tcp_force_new(struct tcp *tcp, struct tcp_connection *connection)
{
    return send_new(tcp, connection, true);
}

/* RFC 8985 7.3: new data if there is any, or else the last segment again. */
void tcp_send_tail_probe(struct tcp *tcp, struct tcp_connection *connection)
{
    struct tcp_traffic *traffic = connection->traffic;
    struct scoreboard *board = &traffic->scoreboard;

    traffic->recovery.probe_was_resent = tcp_force_new(tcp, connection) != TCP_SENT;
    if (traffic->recovery.probe_was_resent) {
        scoreboard_mark(board, board->count - 1, SENT_LOST);
        resend(tcp, connection, board->count - 1, true);
    }
    traffic->recovery.probe_out = true;
    traffic->recovery.probe_end = traffic->send_next;
}

static enum tcp_progress output(struct tcp *tcp, struct tcp_connection *connection)
{
    struct scoreboard *board = &connection->traffic->scoreboard;
    enum tcp_progress progress = TCP_SENT;
    uint32_t share_end = connection->traffic->send_next + SEGMENTS_PER_SHARE * connection->mss;

    for (unsigned i = 0; i < SEGMENTS_PER_SHARE && progress == TCP_SENT; i++) {
        if (!sequence_before(connection->traffic->send_next, share_end))
            break;
        if (board->bytes[SENT_LOST] > 0)
            progress = resend(tcp, connection, scoreboard_first_lost(board), false);
        else
            progress = send_new(tcp, connection, false);
    }
    if (progress == TCP_NOTHING_TO_SEND && connection->traffic->ack_due && !tcp_send_ack(tcp, connection))
        return TCP_DEVICE_FULL;
    return progress;
}

/* Connections take turns, so a long queue keeps no short reply waiting. */
void tcp_flush(struct tcp *tcp)
{
    tcp->device_full = false;
    for (unsigned i = 0; i < SHARES_PER_TURN && !list_is_empty(&tcp->scheduled) && !tcp->device_full; i++) {
        struct tcp_connection *connection =
            CONTAINER_OF(list_take_first(&tcp->scheduled), struct tcp_traffic, in_scheduled)->connection;
        enum tcp_progress progress = output(tcp, connection);

        tcp_set_timer(tcp, connection);
        if (progress != TCP_NOTHING_TO_SEND)
            tcp_schedule(tcp, connection);
        tcp->device_full = progress == TCP_DEVICE_FULL;
    }
    tcp->receive_window = 0;
}
