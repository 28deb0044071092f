/* With SACK, RACK finds what is lost (RFC 8985); without it, duplicate ACKs do (NewReno, RFC 6582).
 * Either way the loss is marked on the scoreboard, and proportional rate reduction sets the pace. */
#include "net/tcp_connection.h"

#define DUPLICATE_THRESHOLD  3
#define MAX_REORDERING_STEPS 16u
#define MAX_RTT_US           (60 * US_PER_S)

/* RFC 6298 5 keeps a doubled timeout until there is a sample. Without timestamps and with much loss that
 * can take long, and the doublings would pile up although the peer keeps answering. */
#define MAX_KEPT_BACKOFF 3

uint32_t tcp_in_flight(const struct tcp_connection *connection)
{
    const struct tcp_traffic *traffic = connection->traffic;
    uint32_t bytes = traffic->scoreboard.bytes[SENT_IN_FLIGHT];

    return bytes - MIN(bytes, traffic->recovery.duplicate_acks * connection->mss);
}

/* RFC 6298 2 */
static void take_rtt_sample(struct tcp_traffic *traffic, uint32_t rtt_us)
{
    uint32_t smoothed_us = traffic->smoothed_rtt_us;

    rtt_us = MIN(rtt_us, MAX_RTT_US);
    if (smoothed_us == 0) {
        traffic->smoothed_rtt_us = rtt_us;
        traffic->rtt_variation_us = rtt_us / 2;
    } else {
        uint32_t error_us = MAX(smoothed_us, rtt_us) - MIN(smoothed_us, rtt_us);

        traffic->rtt_variation_us = (3 * traffic->rtt_variation_us + error_us) / 4;
        traffic->smoothed_rtt_us = (7 * smoothed_us + rtt_us) / 8;
    }
    traffic->backoff = 0;
}

/* For what was sent twice, only the echoed timestamp says which copy arrived (RFC 7323 4.1). */
static uint32_t echoed_rtt_us(const struct tcp *tcp, const struct tcp_connection *connection,
                              const struct tcp_segment *segment)
{
    uint32_t rtt_ms = tcp_own_timestamp(tcp, connection) - segment->timestamp_echo;

    if (!connection->timestamps || !segment->has_timestamps || rtt_ms > MAX_RTT_US / US_PER_MS)
        return 0;
    return MAX(rtt_ms, 1u) * US_PER_MS;
}

static void begin_recovery(struct tcp *tcp, struct tcp_connection *connection, enum tcp_recovery_mode mode)
{
    struct tcp_traffic *traffic = connection->traffic;
    struct tcp_recovery *recovery = &traffic->recovery;

    recovery->mode = mode;
    recovery->end = traffic->send_next;
    recovery->initial_flight = traffic->send_next - connection->unacknowledged;
    recovery->delivered = 0;
    recovery->sent = 0;
    recovery->can_undo = connection->timestamps && !recovery->probe_out;
    recovery->began_timestamp = tcp_own_timestamp(tcp, connection);
    recovery->prior_threshold = traffic->cubic.threshold;
    recovery->probe_out = false;
    cubic_reduce(&traffic->cubic, connection->mss);
}

/* RFC 3522: if the first ACK that moves on echoes a time before the retransmission, the original arrived. */
static void undo_if_needless(struct tcp_connection *connection, const struct tcp_segment *segment)
{
    struct tcp_traffic *traffic = connection->traffic;
    struct tcp_recovery *recovery = &traffic->recovery;

    if (recovery->can_undo && segment->has_timestamps &&
        sequence_before(segment->timestamp_echo, recovery->began_timestamp)) {
        cubic_undo(&traffic->cubic, recovery->prior_threshold);
        scoreboard_mark_all(&traffic->scoreboard, SENT_LOST, SENT_IN_FLIGHT);
        traffic->scoreboard.reordering_seen |= recovery->mode == TCP_FAST_RECOVERY;
        recovery->mode = TCP_NOT_RECOVERING;
    }
    recovery->can_undo = false;
}

/* RFC 6937 3. Below the threshold it catches up as slow start would, unless more is being lost. */
static void reduce_proportionally(struct tcp_connection *connection, uint32_t delivered, bool going_well)
{
    struct tcp_traffic *traffic = connection->traffic;
    struct tcp_recovery *recovery = &traffic->recovery;
    uint32_t threshold = traffic->cubic.threshold;
    uint32_t in_flight = tcp_in_flight(connection);
    uint32_t allowed;

    recovery->delivered += delivered;
    if (in_flight > threshold) {
        uint32_t share = (uint32_t)((uint64_t)recovery->delivered * threshold / recovery->initial_flight);

        allowed = share - MIN(share, recovery->sent);
    } else {
        allowed = MAX(recovery->delivered - MIN(recovery->delivered, recovery->sent), delivered);
        allowed = MIN(allowed + (going_well ? connection->mss : 0), threshold - in_flight);
    }
    if (recovery->sent == 0 || in_flight == 0)
        allowed = MAX(allowed, (uint32_t)connection->mss);
    traffic->cubic.window = in_flight + allowed;
}

/* RFC 8985 6.2, step 4. */
static uint32_t reordering_window_us(const struct tcp_traffic *traffic)
{
    const struct scoreboard *board = &traffic->scoreboard;

    if (!board->reordering_seen &&
        (traffic->recovery.mode != TCP_NOT_RECOVERING || board->sacked_count >= DUPLICATE_THRESHOLD))
        return 0;
    return MIN(board->min_rtt_us / 4 * (1 + traffic->recovery.reordering_steps), traffic->smoothed_rtt_us);
}

static void detect_loss_by_time(struct tcp *tcp, struct tcp_traffic *traffic)
{
    uint32_t wait_us = scoreboard_detect_loss(&traffic->scoreboard, tcp_now_us(tcp), reordering_window_us(traffic));

    traffic->recovery.reordering_deadline = wait_us > 0 ? instant_plus_us(tcp->env->now, wait_us) : NEVER;
}

/* Does what SACK would have: says which bytes were delivered now, and that the first segment is lost. */
static void detect_loss_by_count(struct tcp_connection *connection, bool advanced, bool duplicate,
                                 struct delivery *delivery)
{
    struct tcp_recovery *recovery = &connection->traffic->recovery;
    struct scoreboard *board = &connection->traffic->scoreboard;
    bool lost = false;

    if (advanced && recovery->mode == TCP_FAST_RECOVERY) { /* RFC 6582 3.2: a partial acknowledgement */
        uint32_t counted = MIN(recovery->duplicate_acks, (delivery->bytes - 1) / connection->mss);

        recovery->duplicate_acks -= counted;
        delivery->bytes -= counted * connection->mss;
        lost = true;
    } else if (advanced) {
        recovery->duplicate_acks = 0;
    } else if (duplicate && recovery->mode != TCP_RESENDING && recovery->duplicate_acks < board->count) {
        recovery->duplicate_acks++;
        delivery->bytes = connection->mss;
        lost = recovery->mode == TCP_NOT_RECOVERING && recovery->duplicate_acks == DUPLICATE_THRESHOLD;
    }
    if (lost)
        scoreboard_mark(board, 0, SENT_LOST);
}

/* RFC 2883 5: a first block below the acknowledgement, or within the second block, reports a duplicate. */
static bool reports_duplicate(const struct tcp_segment *segment)
{
    const struct sequence_range *sacks = segment->sacks;

    if (segment->sack_count > 0 && sequence_before(sacks[0].start, segment->acknowledgement))
        return true;
    return segment->sack_count > 1 && !sequence_before(sacks[0].start, sacks[1].start) &&
           !sequence_after(sacks[0].end, sacks[1].end);
}

static void take_sacks(struct tcp_connection *connection, const struct tcp_segment *segment, struct delivery *delivery)
{
    struct tcp_traffic *traffic = connection->traffic;
    struct tcp_recovery *recovery = &traffic->recovery;

    for (unsigned i = 0; i < segment->sack_count; i++) {
        struct sequence_range range = segment->sacks[i];

        if (sequence_within(range.start, connection->unacknowledged, traffic->send_next) &&
            sequence_within(range.end, range.start, traffic->send_next))
            scoreboard_sack(&traffic->scoreboard, range, delivery);
    }
    if (!reports_duplicate(segment))
        return;
    if (recovery->probe_out && segment->sacks[0].end == recovery->probe_end) {
        recovery->probe_out = false; /* nothing was lost */
    } else if (recovery->reordering_steps == 0 || sequence_after(connection->unacknowledged, recovery->widened_until)) {
        recovery->reordering_steps = MIN(recovery->reordering_steps + 1, MAX_REORDERING_STEPS);
        recovery->widened_until = traffic->send_next; /* once in a round trip */
    }
}

/* RFC 8985 7.4.2: a probe that is not reported as a duplicate has repaired a loss. */
static void judge_probe(struct tcp_connection *connection, bool duplicate)
{
    struct tcp_traffic *traffic = connection->traffic;
    struct tcp_recovery *recovery = &traffic->recovery;

    if (!recovery->probe_out || sequence_before(connection->unacknowledged, recovery->probe_end))
        return;
    if (!recovery->probe_was_resent || duplicate) {
        recovery->probe_out = false;
    } else if (connection->unacknowledged != recovery->probe_end) {
        recovery->probe_out = false;
        cubic_reduce(&traffic->cubic, connection->mss);
        traffic->cubic.window = traffic->cubic.threshold;
    }
}

/* RFC 9293 3.10.7.4: an older segment says nothing of the window. */
static void take_window(struct tcp *tcp, struct tcp_connection *connection, const struct tcp_segment *segment)
{
    struct tcp_traffic *traffic = connection->traffic;

    if (segment->acknowledgement == connection->unacknowledged &&
        sequence_before(segment->sequence, traffic->window_sequence))
        return;
    if (connection->peer_window == 0 && segment->window > 0)
        traffic->backoff = 0;
    connection->peer_window = segment->window;
    traffic->window_sequence = segment->sequence;
    traffic->max_peer_window = MAX(traffic->max_peer_window, tcp_peer_window(connection));
    if (segment->window == 0) { /* RFC 1122 4.2.2.17: it is there, so it may keep us waiting */
        traffic->last_progress = tcp->env->now;
        traffic->timeouts = 0;
    }
}

static void advance(struct tcp *tcp, struct tcp_connection *connection, const struct tcp_segment *segment,
                    struct delivery *delivery)
{
    struct tcp_traffic *traffic = connection->traffic;
    struct tcp_recovery *recovery = &traffic->recovery;
    uint32_t size = segment->acknowledgement - connection->unacknowledged;

    connection->fin_acknowledged = size > traffic->queue.size;
    connection->unacknowledged = segment->acknowledgement;
    send_queue_consume(&traffic->queue, tcp->env->heap, MIN(size, traffic->queue.size));
    scoreboard_acknowledge(&traffic->scoreboard, segment->acknowledgement, delivery);
    traffic->timer_start = tcp->env->now; /* RFC 6298 5.3 */
    traffic->last_progress = tcp->env->now;
    traffic->timeouts = 0;
    traffic->backoff = MIN(traffic->backoff, (uint8_t)MAX_KEPT_BACKOFF);
    if (delivery->rtt_us == 0)
        delivery->rtt_us = echoed_rtt_us(tcp, connection, segment);

    undo_if_needless(connection, segment);
    if (recovery->mode != TCP_NOT_RECOVERING && !sequence_before(connection->unacknowledged, recovery->end)) {
        if (recovery->mode == TCP_FAST_RECOVERY) {
            traffic->cubic.window = traffic->cubic.threshold;
            delivery->bytes = MIN(delivery->bytes, (uint32_t)connection->mss);
        }
        recovery->mode = TCP_NOT_RECOVERING;
    }
}

static void adjust_window(struct tcp *tcp, struct tcp_connection *connection, uint32_t delivered, bool going_well)
{
    struct tcp_traffic *traffic = connection->traffic;

    if (traffic->recovery.mode == TCP_NOT_RECOVERING && traffic->scoreboard.bytes[SENT_LOST] > 0)
        begin_recovery(tcp, connection, TCP_FAST_RECOVERY);
    if (traffic->recovery.mode == TCP_FAST_RECOVERY)
        reduce_proportionally(connection, delivered, going_well);
}

/* Only a window that was used up has shown that it can be larger (RFC 7661). */
static void grow_window(struct tcp *tcp, struct tcp_connection *connection, uint32_t from, uint32_t delivered)
{
    struct tcp_traffic *traffic = connection->traffic;

    if (sequence_before(from, traffic->limited_until)) {
        cubic_grow(&traffic->cubic, delivered, connection->mss, tcp->env->now, traffic->smoothed_rtt_us);
    } else {
        cubic_rest(&traffic->cubic);
        traffic->limited_until = connection->unacknowledged; /* or it would come round again */
    }
}

bool tcp_take_acknowledgement(struct tcp *tcp, struct tcp_connection *connection, const struct tcp_segment *segment)
{
    struct tcp_traffic *traffic = connection->traffic;
    struct delivery delivery = {.now_us = tcp_now_us(tcp)};
    uint32_t from = connection->unacknowledged;
    uint32_t lost_before;
    bool advanced = sequence_after(segment->acknowledgement, from);
    bool duplicate = !advanced && tcp_segment_end(segment) == segment->sequence && segment->sack_count == 0 &&
                     segment->window == connection->peer_window; /* RFC 5681 2 */

    traffic->unanswered_probes = 0;
    traffic->keeping_alive = false;
    if (sequence_before(segment->acknowledgement, from))
        return false;
    take_window(tcp, connection, segment);
    if (traffic->scoreboard.count == 0 && !traffic->recovery.probe_out)
        return false;

    if (advanced)
        advance(tcp, connection, segment, &delivery);
    if (connection->terms.sack)
        take_sacks(connection, segment, &delivery);
    if (delivery.rtt_us > 0)
        take_rtt_sample(traffic, delivery.rtt_us);
    judge_probe(connection, duplicate);

    lost_before = traffic->scoreboard.bytes[SENT_LOST];
    if (connection->terms.sack)
        detect_loss_by_time(tcp, traffic);
    else
        detect_loss_by_count(connection, advanced, duplicate, &delivery);
    if (delivery.bytes > 0 || traffic->scoreboard.bytes[SENT_LOST] > lost_before)
        adjust_window(tcp, connection, delivery.bytes, advanced && traffic->scoreboard.bytes[SENT_LOST] == lost_before);
    if (advanced && traffic->recovery.mode != TCP_FAST_RECOVERY)
        grow_window(tcp, connection, from, delivery.bytes);
    return advanced;
}

void tcp_recover_overdue(struct tcp *tcp, struct tcp_connection *connection)
{
    detect_loss_by_time(tcp, connection->traffic);
    adjust_window(tcp, connection, 0, false);
}

void tcp_resend_all(struct tcp_connection *connection)
{
    struct tcp_traffic *traffic = connection->traffic;

    if (traffic->recovery.mode == TCP_FAST_RECOVERY)
        traffic->cubic.window = traffic->cubic.threshold;
    scoreboard_mark_all(&traffic->scoreboard, SENT_IN_FLIGHT, SENT_LOST);
    traffic->recovery.mode = TCP_RESENDING;
    traffic->recovery.end = traffic->send_next;
    traffic->recovery.duplicate_acks = 0;
    traffic->recovery.probe_out = false;
    traffic->recovery.reordering_deadline = NEVER;
}

/* RFC 5681 3.1: the threshold falls once for one loss, however many timeouts that takes. */
void tcp_recover_from_timeout(struct tcp *tcp, struct tcp_connection *connection)
{
    struct tcp_traffic *traffic = connection->traffic;

    if (traffic->recovery.mode == TCP_NOT_RECOVERING)
        begin_recovery(tcp, connection, TCP_RESENDING);

    /* RFC 2018 8: a peer that still waits for what it once reported has thrown it away. */
    if (traffic->scoreboard.segments[0].state == SENT_SACKED)
        scoreboard_mark_all(&traffic->scoreboard, SENT_SACKED, SENT_LOST);
    tcp_resend_all(connection);
    traffic->cubic.window = connection->mss;
    cubic_rest(&traffic->cubic);
}
