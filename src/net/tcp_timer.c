/* A connection with traffic has one timer. What it is for is not stored: `next_timeout` works it out
 * from the state, both to set the timer and when it expires, so the two cannot disagree. */
#include "net/tcp_connection.h"

#define INITIAL_RTO_US    US_PER_S /* RFC 6298 2.1 */
#define MAX_RTO_US        (UINT64_C(60) * US_PER_S)
#define PEER_DELAY_US     (200 * US_PER_MS) /* the longest that a peer is expected to hold an ACK */
#define MIN_PROBE_US      (10 * US_PER_MS)
#define MAX_LINGER_US     ((uint64_t)US_PER_S)
#define MAX_BACKOFF       16
#define GIVE_UP_S         100 /* RFC 9293 3.8.3 */
#define MIN_TIMEOUTS      3
#define KEEP_ALIVE_S      7200 /* RFC 9293 3.8.4 */
#define KEEP_ALIVE_GAP_S  15
#define MAX_PROBES        9
#define GAP_TIMEOUT_S     120
#define TIME_WAIT_S       (2 * TCP_COOKIE_PERIOD_S + 1) /* it outlives its cookie */
#define DEVICE_RETRY_US   100
#define TIMEOUTS_PER_TURN 256

/* RFC 4821 7.7: after this many timeouts in a row, suspect a path that drops large packets and says nothing. */
#define BLACK_HOLE_TIMEOUTS      2
#define DEEP_BLACK_HOLE_TIMEOUTS 4

struct timeout {
    struct instant at;
    void (*expire)(struct tcp *tcp, struct tcp_connection *connection);
};

/* RFC 6298 2.3. Its floor of 1 s is replaced, as in Linux, by a floor under the variation. */
static uint64_t retransmission_timeout_us(const struct tcp_traffic *traffic)
{
    uint64_t timeout_us = INITIAL_RTO_US;

    if (traffic->smoothed_rtt_us > 0)
        timeout_us = traffic->smoothed_rtt_us + MAX(4 * traffic->rtt_variation_us, PEER_DELAY_US);
    return MIN(timeout_us << traffic->backoff, MAX_RTO_US);
}

static void back_off(struct tcp *tcp, struct tcp_traffic *traffic)
{
    traffic->backoff += traffic->backoff < MAX_BACKOFF;
    traffic->timer_start = tcp->env->now;
}

static void give_up(struct tcp *tcp, struct tcp_connection *connection)
{
    tcp_send_reset(tcp, connection);
    tcp_fail(tcp, connection, STREAM_TIMED_OUT);
}

static void suspect_black_hole(struct tcp *tcp, struct tcp_connection *connection)
{
    const struct tcp_traffic *traffic = connection->traffic;
    uint32_t mtu = traffic->timeouts >= DEEP_BLACK_HOLE_TIMEOUTS ? IPV4_MIN_MTU : IPV6_MIN_MTU;

    if (traffic->timeouts >= BLACK_HOLE_TIMEOUTS && connection->peer_window > 0 &&
        traffic->send_next - connection->unacknowledged > IPV4_MIN_MTU - IPV4_HEADER_SIZE - TCP_MAX_HEADER_SIZE)
        tcp_lower_mss(tcp, connection, mtu);
}

static void retransmit(struct tcp *tcp, struct tcp_connection *connection)
{
    struct tcp_traffic *traffic = connection->traffic;

    /* Counted in timeouts too, so that a machine which was stopped for a while gives its peers a chance. */
    if (traffic->timeouts >= MIN_TIMEOUTS &&
        instant_reached(instant_plus_s(traffic->last_progress, GIVE_UP_S), tcp->env->now)) {
        give_up(tcp, connection);
        return;
    }
    tcp->net->counters.retransmission_timeouts++;
    suspect_black_hole(tcp, connection);
    tcp_recover_from_timeout(tcp, connection);
    back_off(tcp, traffic);
    traffic->timeouts++;
}

static void probe_tail(struct tcp *tcp, struct tcp_connection *connection)
{
    tcp_send_tail_probe(tcp, connection);
    connection->traffic->timer_start = tcp->env->now;
}

static void probe_peer(struct tcp *tcp, struct tcp_connection *connection)
{
    if (connection->traffic->unanswered_probes++ == MAX_PROBES) {
        give_up(tcp, connection);
        return;
    }
    connection->traffic->timer_start = tcp->env->now;
    tcp_send_probe(tcp, connection);
}

/* RFC 9293 3.8.6.1 */
static void probe_window(struct tcp *tcp, struct tcp_connection *connection)
{
    if (tcp_force_new(tcp, connection) == TCP_SENT)
        return;
    back_off(tcp, connection->traffic);
    probe_peer(tcp, connection);
}

/* RFC 8985 7.2 */
static struct instant tail_probe_time(const struct tcp_connection *connection)
{
    const struct tcp_traffic *traffic = connection->traffic;
    struct instant start = {MAX(traffic->timer_start.us, traffic->last_sent.us)};
    uint32_t wait_us = MAX(2 * traffic->smoothed_rtt_us, MIN_PROBE_US);

    if (!connection->terms.sack || traffic->smoothed_rtt_us == 0 || traffic->recovery.probe_out ||
        traffic->recovery.mode != TCP_NOT_RECOVERING || traffic->scoreboard.sacked_count > 0)
        return NEVER;
    if (traffic->send_next - connection->unacknowledged <= connection->mss)
        wait_us += PEER_DELAY_US;
    return instant_plus_us(start, wait_us);
}

static struct timeout earlier(struct timeout a, struct timeout b)
{
    return b.at.us < a.at.us ? b : a;
}

static struct timeout next_timeout(const struct tcp_connection *connection)
{
    const struct tcp_traffic *traffic = connection->traffic;
    uint64_t timeout_us = retransmission_timeout_us(traffic);
    struct instant overdue = instant_plus_us(traffic->timer_start, timeout_us);
    struct timeout next = {traffic->close_deadline, give_up};

    if (traffic->scoreboard.count > 0) {
        struct instant probe_at = tail_probe_time(connection);

        next = earlier(next, (struct timeout){traffic->recovery.reordering_deadline, tcp_recover_overdue});
        if (probe_at.us != NEVER.us)
            return earlier(next, (struct timeout){instant_earlier(probe_at, overdue), probe_tail});
        return earlier(next, (struct timeout){overdue, retransmit});
    }
    if (tcp_unsent(connection) > 0)
        return earlier(next, (struct timeout){overdue, probe_window});
    if (connection->phase == TCP_CLOSING)
        return next;
    if (traffic->keeping_alive)
        return (struct timeout){instant_plus_s(traffic->timer_start, KEEP_ALIVE_GAP_S), probe_peer};
    if (!reassembly_is_empty(&traffic->reassembly)) /* a live peer would be filling the gap */
        return (struct timeout){instant_plus_s(traffic->last_busy, GAP_TIMEOUT_S), give_up};
    if (traffic->ack_due || link_is_listed(&traffic->in_delayed_acks))
        return next; /* it will be scheduled again */
    return (struct timeout){instant_plus_us(traffic->last_busy, MIN(timeout_us, MAX_LINGER_US)), tcp_rest};
}

void tcp_set_timer(struct tcp *tcp, struct tcp_connection *connection)
{
    timer_set(&tcp->timers, &connection->traffic->timer, next_timeout(connection).at);
}

/* Each of the next five does one thing that is due, and returns false if there is none. */

static bool expire_timer(struct tcp *tcp)
{
    struct timer *timer = timer_wheel_take_expired(&tcp->timers, tcp->env->now);
    struct tcp_connection *connection;
    struct timeout timeout;

    if (!timer)
        return false;
    connection = CONTAINER_OF(timer, struct tcp_traffic, timer)->connection;
    timeout = next_timeout(connection);
    tcp_schedule(tcp, connection);
    if (instant_reached(timeout.at, tcp->env->now))
        timeout.expire(tcp, connection);
    return true;
}

static struct instant ack_deadline(const struct tcp *tcp)
{
    struct link *first = list_first(&tcp->delayed_acks);

    return first ? CONTAINER_OF(first, struct tcp_traffic, in_delayed_acks)->ack_deadline : NEVER;
}

static bool expire_delayed_ack(struct tcp *tcp)
{
    struct tcp_traffic *traffic;

    if (!instant_reached(ack_deadline(tcp), tcp->env->now))
        return false;
    traffic = CONTAINER_OF(list_take_first(&tcp->delayed_acks), struct tcp_traffic, in_delayed_acks);
    traffic->ack_due = true;
    tcp_schedule(tcp, traffic->connection);
    return true;
}

static struct tcp_connection *first_of(const struct list *list)
{
    return CONTAINER_OF(list_first(list), struct tcp_connection, in_list);
}

static struct instant list_deadline(const struct tcp *tcp, const struct list *list, uint32_t timeout_s)
{
    uint16_t waited_s;

    if (list_is_empty(list))
        return NEVER;
    waited_s = (uint16_t)(tcp_now_s(tcp) - first_of(list)->listed_s);
    return (struct instant){((uint64_t)tcp_now_s(tcp) - waited_s + timeout_s) * US_PER_S};
}

static bool expire_idle(struct tcp *tcp)
{
    struct tcp_connection *connection;

    if (!instant_reached(list_deadline(tcp, &tcp->idle, KEEP_ALIVE_S), tcp->env->now))
        return false;
    connection = first_of(&tcp->idle);
    if (tcp_wake(tcp, connection)) {
        connection->traffic->keeping_alive = true;
        probe_peer(tcp, connection);
    } else {
        tcp_rest(tcp, connection);
    }
    return true;
}

static struct instant ended_deadline(const struct tcp *tcp)
{
    return list_deadline(tcp, &tcp->ended, tcp->ended_count > tcp->ended_limit ? 0 : TIME_WAIT_S);
}

static bool expire_ended(struct tcp *tcp)
{
    if (!instant_reached(ended_deadline(tcp), tcp->env->now))
        return false;
    tcp_destroy(tcp, first_of(&tcp->ended));
    return true;
}

/* The handler's limits no longer count these, and a stranger who is turned away can leave one behind. */
static bool expire_closing(struct tcp *tcp)
{
    if (tcp->closing_count <= tcp->closing_limit)
        return false;
    give_up(tcp, first_of(&tcp->closing));
    return true;
}

void tcp_run_timers(struct tcp *tcp)
{
    bool busy = true;

    tcp_dials_run_timers(tcp);
    for (unsigned i = 0; i < TIMEOUTS_PER_TURN && busy; i++) {
        busy = expire_delayed_ack(tcp);
        busy |= expire_timer(tcp);
        busy |= expire_idle(tcp);
        busy |= expire_closing(tcp);
        busy |= expire_ended(tcp);
    }
}

struct instant tcp_deadline(const struct tcp *tcp)
{
    struct instant deadline = instant_earlier(timer_wheel_next(&tcp->timers), ack_deadline(tcp));

    deadline = instant_earlier(deadline, list_deadline(tcp, &tcp->idle, KEEP_ALIVE_S));
    deadline = instant_earlier(deadline, ended_deadline(tcp));
    deadline = instant_earlier(deadline, tcp_dials_deadline(tcp));
    if (tcp->closing_count > tcp->closing_limit)
        return tcp->env->now;
    if (!list_is_empty(&tcp->scheduled))
        deadline = instant_earlier(deadline, instant_plus_us(tcp->env->now, tcp->device_full ? DEVICE_RETRY_US : 0));
    return deadline;
}
