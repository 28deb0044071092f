#include "tests/unit/net/peer.h"

#define RETRY_MS      200u
#define MAX_BACKOFF   3u
#define WINDOW_SHIFT  1
#define MAX_IN_FLIGHT 32768u
#define MAX_UNREAD    (PEER_BUFFER_SIZE - 2) /* fits the window field, and is even */

void peer_init(struct peer *peer, const struct peer_options *options)
{
    uint32_t first = options->first_sequence + 1;

    memset(peer, 0, sizeof *peer);
    peer->options = *options;
    peer->options.mss = options->mss > 0 ? options->mss : 1460;
    peer->server.address = options->server;
    peer->unacknowledged = peer->send_next = peer->highest_sent = peer->send_edge = peer->written = first;
}

/* How many of `size` bytes from `sequence` on lie before the end of a buffer. */
static size_t before_wrap(uint32_t sequence, size_t size)
{
    return MIN(size, (size_t)PEER_BUFFER_SIZE - sequence % PEER_BUFFER_SIZE);
}

static void copy_in(uint8_t *ring, uint32_t sequence, struct bytes data)
{
    size_t first = before_wrap(sequence, data.size);

    bytes_copy(ring + sequence % PEER_BUFFER_SIZE, bytes_first(data, first));
    bytes_copy(ring, bytes_after(data, first));
}

static void copy_out(uint8_t *to, const uint8_t *ring, uint32_t sequence, size_t size)
{
    size_t first = before_wrap(sequence, size);

    bytes_copy(to, BYTES(ring + sequence % PEER_BUFFER_SIZE, first));
    bytes_copy(to + first, BYTES(ring, size - first));
}

static void mark(struct peer *peer, uint32_t sequence, size_t size, bool has_arrived)
{
    size_t first = before_wrap(sequence, size);

    memset(peer->arrived + sequence % PEER_BUFFER_SIZE, has_arrived, first);
    memset(peer->arrived, has_arrived, size - first);
}

/* The first number from `sequence` on whose mark differs from `has_arrived`, or else the end of what was received. */
static uint32_t end_of_run(const struct peer *peer, uint32_t sequence, bool has_arrived)
{
    while (sequence_before(sequence, peer->highest_received)) {
        const bool *start = peer->arrived + sequence % PEER_BUFFER_SIZE;
        size_t size = before_wrap(sequence, peer->highest_received - sequence);
        const bool *other = memchr(start, !has_arrived, size);

        if (other)
            return sequence + (uint32_t)(other - start);
        sequence += (uint32_t)size;
    }
    return sequence;
}

size_t peer_write(struct peer *peer, struct bytes data)
{
    size_t size = peer->closing ? 0 : MIN(data.size, (size_t)PEER_BUFFER_SIZE - (peer->written - peer->unacknowledged));

    if (size > 0)
        copy_in(peer->outgoing, peer->written, bytes_first(data, size));
    peer->written += (uint32_t)size;
    return size;
}

size_t peer_read(struct peer *peer, uint8_t *to, size_t size)
{
    uint32_t waiting = peer->receive_next - peer->unread;

    size = MIN(size, (size_t)waiting);
    copy_out(to, peer->incoming, peer->unread, size);
    peer->unread += (uint32_t)size;
    peer->ack_due |= size > 0 && waiting > MAX_UNREAD / 2;
    return size;
}

void peer_close(struct peer *peer)
{
    peer->closing = true;
}

void peer_abort(struct peer *peer)
{
    peer->reset_due = peer->connected && !peer->was_reset;
    peer->was_reset = true;
    peer->retry_at = NEVER;
}

static void take_syn_ack(struct peer *peer, const struct tcp_segment *segment)
{
    peer->connected = true;
    peer->unread = peer->receive_next = peer->highest_received = segment->sequence + 1;
    peer->server_mss = MIN(segment->mss, peer->options.mss) - (peer->options.bare ? 0 : TCP_TIMESTAMPS_SIZE);
    peer->server_shift = segment->window_shift;
    peer->server_timestamp = segment->timestamp;
    peer->send_edge = segment->acknowledgement + segment->window;
    peer->ack_due = true;
    peer->backoff = 0;
    peer->retry_at = NEVER;
}

static void take_acknowledgement(struct peer *peer, const struct tcp_segment *segment)
{
    uint32_t edge = segment->acknowledgement + ((uint32_t)segment->window << peer->server_shift);

    if (sequence_after(edge, peer->send_edge))
        peer->send_edge = edge;
    if (sequence_after(segment->acknowledgement, peer->unacknowledged)) {
        peer->unacknowledged = segment->acknowledgement;
        peer->fin_acknowledged = peer->unacknowledged == peer->written + 1;
        if (sequence_before(peer->send_next, peer->unacknowledged))
            peer->send_next = peer->unacknowledged;
        peer->resend_due = peer->duplicate_acks >= 3; /* the next gap */
        peer->duplicate_acks = 0;
        peer->backoff = 0;
        peer->retry_at = NEVER;
    } else if (segment->acknowledgement == peer->unacknowledged && segment->data.size == 0) {
        peer->resend_due |= ++peer->duplicate_acks == 3;
    }
}

static void take_data(struct peer *peer, const struct tcp_segment *segment)
{
    uint32_t end = segment->sequence + (uint32_t)segment->data.size;
    uint32_t from = sequence_before(segment->sequence, peer->receive_next) ? peer->receive_next : segment->sequence;
    uint32_t to = sequence_before(end, peer->unread + MAX_UNREAD) ? end : peer->unread + MAX_UNREAD;
    uint32_t whole_up_to;

    if (sequence_before(from, to)) {
        copy_in(peer->incoming, from, BYTES(segment->data.data + (from - segment->sequence), to - from));
        mark(peer, from, to - from, true);
        peer->latest_received = to - 1;
        if (sequence_after(to, peer->highest_received))
            peer->highest_received = to;
    }
    whole_up_to = end_of_run(peer, peer->receive_next, true);
    mark(peer, peer->receive_next, whole_up_to - peer->receive_next, false);
    peer->receive_next = whole_up_to;
    peer->fin_received |= (segment->flags & TCP_FIN) && end == peer->receive_next;
}

static void take_segment(struct peer *peer, const struct tcp_segment *segment)
{
    uint32_t expected = peer->receive_next + peer->fin_received;

    if (!peer->connected) {
        if (segment->acknowledgement != peer->unacknowledged)
            return;
        if (segment->flags & TCP_RST)
            peer_abort(peer);
        else if (segment->flags & TCP_SYN)
            take_syn_ack(peer, segment);
    } else if (segment->flags & TCP_RST) {
        if (segment->sequence - expected < PEER_BUFFER_SIZE) {
            peer->was_reset = true;
            peer->retry_at = NEVER;
        }
    } else if (!(segment->flags & TCP_SYN)) {
        if (!sequence_after(segment->sequence, expected) && sequence_after(segment->timestamp, peer->server_timestamp))
            peer->server_timestamp = segment->timestamp;
        peer->ack_due |= tcp_segment_end(segment) != segment->sequence || sequence_before(segment->sequence, expected);
        take_acknowledgement(peer, segment);
        take_data(peer, segment);
    }
}

void peer_input(struct peer *peer, struct instant now, struct bytes frame)
{
    const struct peer_options *options = &peer->options;
    struct reader in = reader_of(frame);
    struct mac to = read_mac(&in);
    struct wire_view view;

    if (!mac_is_group(to) && !mac_equal(to, options->host.mac))
        return;
    ASSERT(wire_parse(frame, &view));
    if (view.type == ETHERTYPE_ARP && address_equal(&view.arp.target, &options->host.address)) {
        if (!peer->server_known && !peer->was_reset)
            peer->retry_at = now;
        peer->server.mac = view.from;
        peer->server_known = true;
        peer->arp_reply_due |= view.arp.is_request;
    } else if (view.ip.protocol == IP_TCP && view.tcp.destination_port == options->port && !peer->was_reset) {
        take_segment(peer, &view.tcp);
    }
}

/* The run that changed last, then the lowest ones. */
static void add_sacks(const struct peer *peer, struct tcp_segment *segment)
{
    for (uint32_t sequence = peer->receive_next; sequence_before(sequence, peer->highest_received);) {
        struct sequence_range run = {.start = end_of_run(peer, sequence, false)};

        run.end = end_of_run(peer, run.start, true);
        if (segment->sack_count < TCP_MAX_SACKS - 1)
            segment->sacks[segment->sack_count++] = run;
        if (sequence_within(peer->latest_received, run.start, run.end)) {
            segment->sacks[segment->sack_count - 1] = segment->sacks[0];
            segment->sacks[0] = run;
        }
        sequence = run.end;
    }
}

static struct tcp_segment start_segment(const struct peer *peer, struct instant now, uint8_t flags, uint32_t sequence)
{
    return (struct tcp_segment){
        .source_port = peer->options.port,
        .destination_port = peer->options.server_port,
        .sequence = sequence,
        .acknowledgement = peer->receive_next + peer->fin_received,
        .flags = flags,
        .window =
            (uint16_t)((MAX_UNREAD - (peer->receive_next - peer->unread)) >> (peer->options.bare ? 0 : WINDOW_SHIFT)),
        .has_timestamps = !peer->options.bare,
        .timestamp = (uint32_t)(now.us / US_PER_MS),
        .timestamp_echo = peer->server_timestamp,
    };
}

static struct wire_frame make_syn(const struct peer *peer, struct instant now)
{
    struct tcp_segment syn = start_segment(peer, now, TCP_SYN, peer->options.first_sequence);

    syn.mss = peer->options.mss;
    syn.has_window_shift = syn.sack_permitted = !peer->options.bare;
    syn.window_shift = WINDOW_SHIFT;
    return wire_tcp(&peer->options.host, &peer->server, &syn);
}

/* With `probing`, a shut window still gets one byte. Returns the number after what was sent. */
static uint32_t make_data(struct peer *peer, struct instant now, uint32_t sequence, bool probing,
                          struct wire_frame *frame)
{
    struct tcp_segment segment = start_segment(peer, now, TCP_ACK, sequence);
    uint32_t room = sequence_before(sequence, peer->send_edge) ? peer->send_edge - sequence : probing;
    uint8_t data[WIRE_MAX_FRAME];

    if (sequence_after(sequence, peer->written) || sequence - peer->unacknowledged >= MAX_IN_FLIGHT)
        return sequence;
    segment.data = BYTES(data, MIN(MIN(peer->written - sequence, room), (uint32_t)peer->server_mss));
    copy_out(data, peer->outgoing, sequence, segment.data.size);
    if (peer->closing && tcp_segment_end(&segment) == peer->written)
        segment.flags |= TCP_FIN;
    if (tcp_segment_end(&segment) == sequence)
        return sequence;

    *frame = wire_tcp(&peer->options.host, &peer->server, &segment);
    if (sequence_before(sequence, peer->send_edge) || (segment.flags & TCP_FIN)) {
        if (sequence_after(tcp_segment_end(&segment), peer->send_next))
            peer->send_next = tcp_segment_end(&segment);
        if (sequence_after(peer->send_next, peer->highest_sent))
            peer->highest_sent = peer->send_next;
    }
    return tcp_segment_end(&segment);
}

static bool make_segment(struct peer *peer, struct instant now, bool timed_out, struct wire_frame *frame)
{
    uint32_t from;

    if (timed_out)
        peer->send_next = peer->unacknowledged;
    if (peer->ack_due && !timed_out) {
        struct tcp_segment ack = start_segment(peer, now, TCP_ACK, peer->highest_sent);

        if (!peer->options.bare)
            add_sacks(peer, &ack);
        *frame = wire_tcp(&peer->options.host, &peer->server, &ack);
        peer->ack_due = false;
        return true;
    }
    from = peer->resend_due ? peer->unacknowledged : peer->send_next;
    peer->resend_due = false;
    return make_data(peer, now, from, timed_out, frame) != from;
}

bool peer_output(struct peer *peer, struct instant now, struct wire_frame *frame)
{
    bool waiting = !peer->connected || peer->unacknowledged != peer->written + peer->closing;
    bool timed_out = instant_reached(peer->retry_at, now);

    if (peer->arp_reply_due) {
        peer->arp_reply_due = false;
        *frame = wire_arp(&peer->options.host, &peer->server, false);
        return true;
    }
    if (peer->reset_due) {
        struct tcp_segment reset = start_segment(peer, now, TCP_RST, peer->highest_sent);

        peer->reset_due = false;
        *frame = wire_tcp(&peer->options.host, &peer->server, &reset);
        return true;
    }
    if (peer->was_reset)
        return false;

    if (timed_out || peer->retry_at.us == NEVER.us)
        peer->retry_at = waiting ? instant_plus_ms(now, RETRY_MS << MIN(peer->backoff++, MAX_BACKOFF)) : NEVER;
    if (peer->connected)
        return make_segment(peer, now, timed_out && waiting, frame);
    if (timed_out)
        *frame = peer->server_known ? make_syn(peer, now) : wire_arp(&peer->options.host, &peer->server, true);
    return timed_out;
}
