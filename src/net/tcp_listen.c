#include "net/tcp_connection.h"

#define RESETS_PER_S         10000
#define RESET_BURST          1000
#define SYN_ACK_WINDOW       UINT16_MAX
#define MAX_HANDSHAKE_RTT_MS 1000 /* a longer one probably includes a retransmission */

static bool is_syn(const struct tcp_segment *segment)
{
    return (segment->flags & (TCP_SYN | TCP_ACK | TCP_RST | TCP_FIN)) == TCP_SYN;
}

/* RFC 9293 3.10.7.1 */
static void refuse(struct tcp *tcp, const struct tcp_flow *flow, const struct tcp_segment *cause, enum net_drop why)
{
    struct tcp_segment reset = {.flags = TCP_RST};

    net_drop(tcp->net, why);
    if ((cause->flags & TCP_RST) || !rate_limit_allows(&tcp->reset_limit, tcp->env->now, RESETS_PER_S, RESET_BURST))
        return;
    if (cause->flags & TCP_ACK) {
        reset.sequence = cause->acknowledgement;
    } else {
        reset.flags |= TCP_ACK;
        reset.acknowledgement = tcp_segment_end(cause);
    }
    tcp_transmit(tcp, flow, &reset, NULL);
}

/* Nothing is kept, so nothing is sent again: if this is lost, the peer repeats its SYN.
 * Data in the SYN is not acknowledged, and comes again too. */
static void answer_syn(struct tcp *tcp, const struct tcp_flow *flow, const struct tcp_segment *syn)
{
    uint32_t mtu = interface_mtu(&tcp->net->interface, &flow->peer);
    struct tcp_segment answer = {
        .sequence = tcp_cookie_make(&tcp->cookie_key, tcp->env->now, flow, syn),
        .acknowledgement = syn->sequence + 1,
        .flags = TCP_SYN | TCP_ACK,
        .window = SYN_ACK_WINDOW,
        .mss = (uint16_t)(mtu - ip_header_size(&flow->peer) - TCP_HEADER_SIZE),
        .has_window_shift = syn->has_window_shift,
        .window_shift = TCP_WINDOW_SHIFT,
        .sack_permitted = syn->sack_permitted,
        .has_timestamps = syn->has_timestamps,
        .timestamp_echo = syn->timestamp,
    };

    if (syn->has_timestamps)
        answer.timestamp = tcp_timestamp(tcp, tcp_timestamp_offset(&tcp->cookie_key, flow));
    tcp_transmit(tcp, flow, &answer, NULL);
}

static struct tcp_connection *open_connection(struct tcp *tcp, const struct tcp_flow *flow,
                                              const struct tcp_segment *segment, struct tcp_terms terms)
{
    struct endpoint peer = {flow->peer, flow->peer_port};
    struct tcp_connection *connection;
    struct tcp_connection initial = {
        .flow = *flow,
        .terms = terms,
        .peer_window = segment->window,
        .unacknowledged = segment->acknowledgement,
        .receive_next = segment->sequence,
        .receive_edge = segment->sequence + SYN_ACK_WINDOW,
        .timestamps = segment->has_timestamps, /* RFC 7323 3.2: once agreed, they are in every segment */
        .peer_timestamp = segment->timestamp,
    };

    if (segment->has_timestamps) {
        uint32_t rtt_ms;

        initial.timestamp_offset = tcp_timestamp_offset(&tcp->cookie_key, flow);
        rtt_ms = tcp_timestamp(tcp, initial.timestamp_offset) - segment->timestamp_echo;
        initial.rtt_ms = rtt_ms < MAX_HANDSHAKE_RTT_MS ? (uint16_t)MAX(rtt_ms, 1u) : 0;
    }
    connection = tcp_create(tcp, &initial);
    if (connection && tcp->handler->opened(tcp->handler, &connection->stream, flow->local_port, &peer)) {
        tcp->net->counters.connections_opened++;
        return connection;
    }
    if (connection)
        tcp_destroy(tcp, connection);
    net_drop(tcp->net, NET_DROP_NO_MEMORY);
    return NULL;
}

/* If the handshake's ACK is lost, the peer's first data carries the same cookie. */
static struct tcp_connection *redeem_cookie(struct tcp *tcp, const struct tcp_flow *flow,
                                            const struct tcp_segment *segment)
{
    struct tcp_terms terms;

    switch (tcp_cookie_check(&tcp->cookie_key, tcp->env->now, flow, segment, &terms)) {
    case TCP_COOKIE_VALID:
        return open_connection(tcp, flow, segment, terms);
    case TCP_COOKIE_AHEAD:
        net_drop(tcp->net, NET_DROP_AHEAD_OF_HANDSHAKE);
        break;
    case TCP_COOKIE_INVALID:
        refuse(tcp, flow, segment, NET_DROP_NO_CONNECTION);
        break;
    }
    return NULL;
}

struct tcp_connection *tcp_listen(struct tcp *tcp, const struct tcp_flow *flow, const struct tcp_segment *segment)
{
    struct endpoint peer = {flow->peer, flow->peer_port};
    enum admission admission = tcp->handler->admit(tcp->handler, flow->local_port, &peer);

    /* Asked first, so that whoever is ignored costs no cookie, and gets no reset for anything. */
    if (admission == ADMISSION_IGNORE || admission == ADMISSION_BUSY)
        net_drop(tcp->net, NET_DROP_NOT_ADMITTED);
    else if (admission == ADMISSION_NO_LISTENER)
        refuse(tcp, flow, segment, NET_DROP_NO_LISTENER);
    else if (is_syn(segment))
        answer_syn(tcp, flow, segment);
    else if ((segment->flags & (TCP_SYN | TCP_ACK | TCP_RST)) == TCP_ACK)
        return redeem_cookie(tcp, flow, segment);
    else if (segment->flags & TCP_ACK)
        refuse(tcp, flow, segment, NET_DROP_NO_CONNECTION);
    else
        net_drop(tcp->net, NET_DROP_NO_CONNECTION);
    return NULL;
}

/* RFC 6191 2 */
static bool is_new_incarnation(const struct tcp_connection *connection, const struct tcp_segment *syn)
{
    if (connection->timestamps && syn->has_timestamps && syn->timestamp != connection->peer_timestamp)
        return sequence_after(syn->timestamp, connection->peer_timestamp);
    return !sequence_before(syn->sequence, connection->receive_next);
}

void tcp_input_after_end(struct tcp *tcp, struct tcp_connection *connection, const struct tcp_segment *segment)
{
    struct tcp_flow flow = connection->flow;

    if (is_syn(segment) && (connection->phase == TCP_CLOSED || is_new_incarnation(connection, segment))) {
        tcp_destroy(tcp, connection);
        tcp_listen(tcp, &flow, segment);
    } else if (connection->phase == TCP_CLOSED) {
        refuse(tcp, &flow, segment, NET_DROP_NO_CONNECTION);
    } else if (segment->flags & TCP_RST) {
        /* RFC 1337 has resets ignored here. The exception is a peer that has restarted, and so answers
         * our ACK of its SYN with one. */
        if (connection->syn_challenged && segment->sequence == connection->receive_next)
            connection->phase = TCP_CLOSED;
    } else if (tcp_segment_end(segment) != segment->sequence) { /* never an ACK for an ACK */
        connection->syn_challenged |= is_syn(segment);
        tcp_send_ack(tcp, connection);
    }
}
