#include "net/tcp_connection.h"

#define RESETS_PER_S         10000
#define RESET_BURST          1000
#define SYN_ACK_WINDOW       UINT16_MAX
#define MAX_HANDSHAKE_RTT_MS 1000 /* a longer one probably includes a retransmission */

static bool is_syn(const struct tcp_segment *segment)
{
    return (segment->flags & (TCP_SYN | TCP_ACK | TCP_RST | TCP_FIN)) == TCP_SYN;
}

static bool may_reset(struct tcp *tcp)
{
    return rate_limit_allows(&tcp->reset_limit, tcp->env->now, RESETS_PER_S, RESET_BURST);
}

/* RFC 9293 3.10.7.1 */
static void refuse(struct tcp *tcp, const struct tcp_flow *flow, const struct tcp_segment *cause, enum net_drop why)
{
    struct tcp_segment reset = {.flags = TCP_RST};

    net_drop(tcp->net, why);
    if ((cause->flags & TCP_RST) || !may_reset(tcp))
        return;
    if (cause->flags & TCP_ACK) {
        reset.sequence = cause->acknowledgement;
    } else {
        reset.flags |= TCP_ACK;
        reset.acknowledgement = tcp_segment_end(cause);
    }
    tcp_transmit(tcp, flow, &reset, NULL);
}

/* While a flow's last connection is remembered, its record holds the next handshake. A cookie would not
 * do, since late copies of the old SYN and first segment would pass. A number of our own choice keeps
 * those out (RFC 1122 4.2.2.13), so any SYN is welcome at once, whichever host a NAT has given the port. */
static uint32_t reopen(struct tcp *tcp, struct tcp_connection *ended, const struct tcp_segment *syn)
{
    if (!ended->reopening || ended->receive_next != syn->sequence + 1)
        ended->unacknowledged += MAX(random_u32(tcp->env->random) / 2, 2u);
    ended->reopening = true;
    ended->receive_next = syn->sequence + 1;
    ended->terms = tcp_terms_of(&ended->flow, syn);
    tcp_end(tcp, ended, TCP_CLOSED);
    return ended->unacknowledged - 1;
}

/* This is never sent again: if it is lost, the peer repeats its SYN.
 * Data in the SYN is not acknowledged, and comes again too. */
static void answer_syn(struct tcp *tcp, const struct tcp_flow *flow, const struct tcp_segment *syn,
                       struct tcp_connection *ended)
{
    uint32_t mtu = interface_mtu(&tcp->net->interface, &flow->peer);
    struct tcp_segment answer = {
        .sequence = ended ? reopen(tcp, ended, syn) : tcp_cookie_make(&tcp->cookies, tcp->env->now, flow, syn),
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
        answer.timestamp = tcp_timestamp(tcp, tcp_timestamp_offset(&tcp->cookies.key, flow));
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
        uint32_t rtt_ms = tcp_own_timestamp(tcp, &initial) - segment->timestamp_echo;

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

static enum tcp_cookie_verdict check_handshake(struct tcp *tcp, const struct tcp_flow *flow,
                                               const struct tcp_segment *segment, const struct tcp_connection *ended,
                                               struct tcp_terms *terms)
{
    if (!ended)
        return tcp_cookie_check(&tcp->cookies, tcp->env->now, flow, segment, terms);
    *terms = ended->terms;
    if (segment->acknowledgement != ended->unacknowledged)
        return TCP_COOKIE_INVALID;
    return tcp_verdict_at(segment->sequence - ended->receive_next);
}

/* If the handshake's ACK is lost, the peer's first data acknowledges the same number. */
static struct tcp_connection *finish_handshake(struct tcp *tcp, const struct tcp_flow *flow,
                                               const struct tcp_segment *segment, struct tcp_connection *ended)
{
    struct tcp_connection *connection = NULL;
    struct tcp_terms terms;
    enum tcp_cookie_verdict verdict = check_handshake(tcp, flow, segment, ended, &terms);

    if (verdict == TCP_COOKIE_VALID) {
        connection = open_connection(tcp, flow, segment, terms);
    } else if (verdict == TCP_COOKIE_INVALID) {
        refuse(tcp, flow, segment, NET_DROP_NO_CONNECTION);
    } else {
        net_drop(tcp->net, verdict == TCP_COOKIE_AHEAD ? NET_DROP_AHEAD_OF_HANDSHAKE : NET_DROP_RATE_LIMITED);
        may_reset(tcp); /* or a forger could count the resets that are left, and so home in on a cookie */
    }
    if (connection && ended)
        tcp_destroy(tcp, ended);
    return connection;
}

/* RFC 1337 has resets ignored in TIME-WAIT, and there is never an ACK for an ACK. */
static void answer_late_segment(struct tcp *tcp, struct tcp_connection *ended, const struct tcp_segment *segment)
{
    if (ended->phase == TCP_CLOSED)
        refuse(tcp, &ended->flow, segment, NET_DROP_NO_CONNECTION);
    else if (!(segment->flags & TCP_RST) && tcp_segment_end(segment) != segment->sequence)
        tcp_send_ack(tcp, ended);
}

struct tcp_connection *tcp_listen(struct tcp *tcp, const struct tcp_flow *flow, const struct tcp_segment *segment,
                                  struct tcp_connection *ended)
{
    struct endpoint peer = {flow->peer, flow->peer_port};
    enum admission admission;

    if (ended && !ended->reopening && !is_syn(segment)) {
        answer_late_segment(tcp, ended, segment);
        return NULL;
    }

    /* Asked first, so that whoever is ignored costs no cookie, and gets no reset for anything. */
    admission = tcp->handler->admit(tcp->handler, flow->local_port, &peer);
    if (admission == ADMISSION_IGNORE || admission == ADMISSION_BUSY)
        net_drop(tcp->net, NET_DROP_NOT_ADMITTED);
    else if (admission == ADMISSION_NO_LISTENER)
        refuse(tcp, flow, segment, NET_DROP_NO_LISTENER);
    else if (is_syn(segment))
        answer_syn(tcp, flow, segment, ended);
    else if ((segment->flags & (TCP_SYN | TCP_ACK | TCP_RST)) == TCP_ACK)
        return finish_handshake(tcp, flow, segment, ended);
    else if (segment->flags & TCP_ACK)
        refuse(tcp, flow, segment, NET_DROP_NO_CONNECTION);
    else
        net_drop(tcp->net, NET_DROP_NO_CONNECTION);
    return NULL;
}
