/* A TCP connection, and what the files that work on it share.
 *
 *     tcp.c           the table, a connection's life, and the transport's operations
 *     tcp_listen.c    segments without a connection: the handshake, resets, TIME-WAIT
 *     tcp_dial.c      connections that we open
 *     tcp_input.c     segments of a connection: checks, then data
 *     tcp_recovery.c  acknowledgements: round trips, loss, and how much may be in flight
 *     tcp_output.c    what is sent
 *     tcp_timer.c     every deadline
 *
 * Most connections are idle, so `struct tcp_connection` is all that stays. The rest is in `struct
 * tcp_traffic`, which is borrowed when a segment or a write comes, and returned soon after the last.
 *
 * The handler may end a connection from any callback. That frees the traffic block at once, but never
 * the connection: so after a callback, look at `tcp_has_ended` before anything else.
 */
#pragma once

#include "net/cubic.h"
#include "net/reassembly.h"
#include "net/scoreboard.h"
#include "net/send_queue.h"
#include "net/stack.h"

#define TCP_WINDOW_SHIFT 4

/* With `fin_received` and `fin_acknowledged`, these make up the states of RFC 9293. */
enum tcp_phase {
    TCP_OPEN,    /* the handler's: ESTABLISHED, CLOSE-WAIT */
    TCP_CLOSING, /* a FIN follows the queue: FIN-WAIT-1 and -2, CLOSING, LAST-ACK */
    TCP_TIME_WAIT,
    TCP_CLOSED, /* remembered only so that a late copy of its first segment cannot open it again */
};

struct tcp_connection {
    struct stream stream;
    struct table_link in_table;
    struct link in_list;         /* `closing`; or without traffic, `idle` or `ended` */
    struct tcp_traffic *traffic; /* or NULL */
    struct tcp_flow flow;
    uint8_t mss_lowered_min; /* when the path last lowered `mss`; wraps */
    uint16_t peer_window;    /* as it was sent, before scaling */
    uint32_t unacknowledged; /* SND.UNA */
    uint32_t receive_next;   /* RCV.NXT */
    uint32_t receive_edge;   /* RCV.NXT + RCV.WND, which never moves back */
    uint32_t peer_timestamp; /* TS.Recent */
    uint16_t listed_s;       /* when it joined that list; wraps */
    uint16_t mss;            /* data in a full segment: less the timestamps, and as the path allows */
    uint16_t rtt_ms : 15;    /* from the last traffic; 0 if unknown */
    uint16_t refuses_input : 1;
    struct tcp_terms terms;
    uint8_t phase : 2; /* enum tcp_phase */
    uint8_t timestamps : 1;
    uint8_t paused : 1;
    uint8_t fin_received : 1;
    uint8_t fin_acknowledged : 1;
    uint8_t closed_first : 1;
    uint8_t reopening : 1; /* it has ended, and the numbers and terms are those of a new handshake */
};

_Static_assert(sizeof(struct tcp_connection) <= 88, "an idle connection has 400 bytes, for all layers together");

enum tcp_recovery_mode {
    TCP_NOT_RECOVERING,
    TCP_FAST_RECOVERY,
    TCP_RESENDING, /* all that was in flight: after a timeout, or for a smaller MTU */
};

struct tcp_recovery {
    enum tcp_recovery_mode mode;
    uint32_t end; /* it is over when this is acknowledged */

    /* Proportional rate reduction (RFC 6937). */
    uint32_t initial_flight;
    uint32_t delivered;
    uint32_t sent;

    /* To take a needless reduction back (RFC 3522). */
    bool can_undo;
    uint32_t began_timestamp;
    uint32_t prior_threshold;

    uint32_t duplicate_acks;   /* without SACK: each stands for a segment that has left the network */
    uint32_t reordering_steps; /* widen RACK's window */
    uint32_t widened_until;
    struct instant reordering_deadline;

    /* The tail loss probe (RFC 8985 7). */
    bool probe_out;
    bool probe_was_resent;
    uint32_t probe_end;
};

struct tcp_traffic {
    struct tcp_connection *connection;
    struct link in_scheduled;
    struct timer timer;
    struct instant last_busy;
    struct instant close_deadline;
    uint32_t timestamp_offset;

    /* Sending. */
    struct send_queue queue;  /* starts at SND.UNA */
    uint32_t send_next;       /* SND.NXT */
    uint32_t window_sequence; /* SND.WL1 */
    uint32_t max_peer_window;
    uint32_t limited_until; /* the congestion window was full when this was next to send */
    uint32_t smoothed_rtt_us;
    uint32_t rtt_variation_us;
    struct instant timer_start; /* of the wait for a retransmission or a probe */
    struct instant last_sent;
    struct instant last_progress;
    uint8_t backoff;  /* doublings of the timeout */
    uint8_t timeouts; /* since the last progress */
    uint8_t unanswered_probes;
    bool keeping_alive;
    struct cubic cubic;
    struct tcp_recovery recovery;
    struct scoreboard scoreboard;

    /* Receiving. */
    struct reassembly reassembly;
    struct sequence_range duplicate; /* to report once (RFC 2883); or empty */
    uint32_t acknowledged;           /* Last.ACK.sent */
    uint32_t fin_sequence;
    bool fin_seen;
    bool ack_due; /* at the end of this turn */
    struct link in_delayed_acks;
    struct instant ack_deadline;
    struct rate_limit challenge_limit;
};

static inline bool tcp_has_ended(const struct tcp_connection *connection)
{
    return connection->phase >= TCP_TIME_WAIT;
}

static inline uint32_t tcp_now_us(const struct tcp *tcp)
{
    return (uint32_t)tcp->env->now.us;
}

static inline uint32_t tcp_now_s(const struct tcp *tcp)
{
    return (uint32_t)(tcp->env->now.us / US_PER_S);
}

static inline uint32_t tcp_timestamp(const struct tcp *tcp, uint32_t offset)
{
    return (uint32_t)(tcp->env->now.us / US_PER_MS) + offset;
}

/* Its offset follows from the flow, so a connection at rest need not keep it. */
static inline uint32_t tcp_own_timestamp(const struct tcp *tcp, const struct tcp_connection *connection)
{
    if (!connection->timestamps)
        return 0;
    return tcp_timestamp(tcp, connection->traffic ? connection->traffic->timestamp_offset
                                                  : tcp_timestamp_offset(&tcp->cookies.key, &connection->flow));
}

static inline uint32_t tcp_peer_window(const struct tcp_connection *connection)
{
    unsigned shift = connection->terms.window_shift;

    return (uint32_t)connection->peer_window << (shift == TCP_NO_SHIFT ? 0 : shift);
}

/* Sequence numbers that were never sent, the FIN's included. */
static inline uint32_t tcp_unsent(const struct tcp_connection *connection)
{
    const struct tcp_traffic *traffic = connection->traffic;
    bool fin = connection->phase == TCP_CLOSING && !connection->fin_acknowledged;

    return connection->unacknowledged + traffic->queue.size + fin - traffic->send_next;
}

/* tcp.c */

/* NULL without memory. */
struct tcp_connection *tcp_create(struct tcp *tcp, const struct tcp_connection *initial);
void tcp_destroy(struct tcp *tcp, struct tcp_connection *connection);

/* Sees that it has a traffic block, and gets its turn in `tcp_flush`. False without memory. */
MUST_USE bool tcp_wake(struct tcp *tcp, struct tcp_connection *connection);
void tcp_schedule(struct tcp *tcp, struct tcp_connection *connection);
void tcp_rest(struct tcp *tcp, struct tcp_connection *connection);
void tcp_end(struct tcp *tcp, struct tcp_connection *connection, enum tcp_phase phase);

/* Ends it, and tells the handler if that still has the stream. */
void tcp_fail(struct tcp *tcp, struct tcp_connection *connection, enum stream_end why);

/* Never raises it, and never goes below what every path of the family carries. True if it changed. */
bool tcp_lower_mss(struct tcp *tcp, struct tcp_connection *connection, uint32_t mtu);

/* Whether the flow is unused, and this core's. */
bool tcp_may_take_flow(const struct tcp *tcp, const struct tcp_flow *flow, const struct address *local);

/* tcp_dial.c */

bool tcp_dial(struct transport *transport, struct dial *dial);
void tcp_hang_up(struct transport *transport, struct dial *dial);
void tcp_dials_clear(struct tcp *tcp);
void tcp_dials_run_timers(struct tcp *tcp);
struct instant tcp_dials_deadline(const struct tcp *tcp);

/* For a segment without a connection. False unless it answers one of our SYNs. */
bool tcp_take_answer(struct tcp *tcp, const struct tcp_flow *flow, const struct tcp_segment *segment);

/* tcp_listen.c */

/* `ended` is the flow's last connection, or NULL. Returns the new one, if the segment has opened it. */
struct tcp_connection *tcp_listen(struct tcp *tcp, const struct tcp_flow *flow, const struct tcp_segment *segment,
                                  struct tcp_connection *ended);

/* tcp_input.c */

/* The segment's data may be overwritten. */
void tcp_input(struct tcp *tcp, struct tcp_connection *connection, const struct tcp_segment *segment);

/* tcp_recovery.c */

/* True if the send queue has become shorter. */
bool tcp_take_acknowledgement(struct tcp *tcp, struct tcp_connection *connection, const struct tcp_segment *segment);
uint32_t tcp_in_flight(const struct tcp_connection *connection);
void tcp_recover_overdue(struct tcp *tcp, struct tcp_connection *connection);
void tcp_recover_from_timeout(struct tcp *tcp, struct tcp_connection *connection);
void tcp_resend_all(struct tcp_connection *connection);

/* tcp_output.c */

enum tcp_progress {
    TCP_SENT,
    TCP_NOTHING_TO_SEND,
    TCP_DEVICE_FULL,
};

/* Fills in the ports; `payload` may be NULL. False while the device's queue is full. */
bool tcp_transmit(struct tcp *tcp, const struct tcp_flow *flow, struct tcp_segment *segment,
                  const struct bytes payload[2]);

/* These three also work without a traffic block. */
bool tcp_send_ack(struct tcp *tcp, struct tcp_connection *connection);
void tcp_send_reset(struct tcp *tcp, struct tcp_connection *connection);
void tcp_send_probe(struct tcp *tcp, struct tcp_connection *connection);

/* Sends one segment, heeding only the peer's window. */
enum tcp_progress tcp_force_new(struct tcp *tcp, struct tcp_connection *connection);
void tcp_send_tail_probe(struct tcp *tcp, struct tcp_connection *connection);

/* tcp_timer.c */

void tcp_set_timer(struct tcp *tcp, struct tcp_connection *connection);
