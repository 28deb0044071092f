#include "net/steering.h"
#include "net/tcp_connection.h"

#define CLOSE_TIMEOUT_S  60
#define MSS_RETRY_MIN    10 /* RFC 1191 6.3 */
#define FLOW_HASHED_SIZE offsetof(struct tcp_flow, local_tag)

/* Of a core's part of the memory: one in this many bytes. */
#define REASSEMBLY_SHARE 16
#define ENDED_SHARE      64
#define MAX_ENDED        8192
#define CLOSING_SHARE    16
#define MAX_CLOSING      16384
#define CLOSING_SIZE     KIB /* with its traffic block, and a few last bytes */

/* The low half finds the bucket, and the high half the core. */
static uint64_t hash_flow(const struct tcp *tcp, const struct tcp_flow *flow)
{
    return hash_bytes(&tcp->net->options.steering_key, BYTES(flow, FLOW_HASHED_SIZE));
}

static uint32_t hash_member(const struct table *table, const struct table_link *link)
{
    return (uint32_t)hash_flow(CONTAINER_OF(table, struct tcp, connections),
                               &CONTAINER_OF(link, struct tcp_connection, in_table)->flow);
}

static struct tcp_connection *find(const struct tcp *tcp, const struct tcp_flow *flow, uint64_t hash)
{
    for (struct table_link *link = table_chain(&tcp->connections, (uint32_t)hash); link; link = link->next) {
        struct tcp_connection *connection = CONTAINER_OF(link, struct tcp_connection, in_table);

        if (memcmp(&connection->flow, flow, FLOW_HASHED_SIZE) == 0 && connection->flow.local_tag == flow->local_tag)
            return connection;
    }
    return NULL;
}

static uint16_t mss_for_mtu(const struct tcp_connection *connection, uint32_t mtu)
{
    uint32_t mss = mtu - ip_header_size(&connection->flow.peer) - TCP_HEADER_SIZE;

    mss = MIN(mss, (uint32_t)tcp_terms_mss(connection->terms));
    return (uint16_t)(mss - (connection->timestamps ? TCP_TIMESTAMPS_SIZE : 0));
}

static uint16_t link_mss(const struct tcp *tcp, const struct tcp_connection *connection)
{
    return mss_for_mtu(connection, interface_mtu(&tcp->net->interface, &connection->flow.peer));
}

static uint8_t now_min(const struct tcp *tcp)
{
    return (uint8_t)(tcp_now_s(tcp) / 60);
}

bool tcp_lower_mss(struct tcp *tcp, struct tcp_connection *connection, uint32_t mtu)
{
    uint32_t min_mtu = address_is_ipv4(&connection->flow.peer) ? IPV4_MIN_MTU : IPV6_MIN_MTU;
    uint16_t mss = mss_for_mtu(connection, MAX(mtu, min_mtu));

    if (mss >= connection->mss)
        return false;
    connection->mss = mss;
    connection->mss_lowered_min = now_min(tcp);
    return true;
}

/* The path may have become wider, or the link narrower. */
static void review_mss(const struct tcp *tcp, struct tcp_connection *connection)
{
    uint16_t mss = link_mss(tcp, connection);

    if (mss < connection->mss || (uint8_t)(now_min(tcp) - connection->mss_lowered_min) > MSS_RETRY_MIN)
        connection->mss = mss;
}

static void join_list(struct tcp *tcp, struct tcp_connection *connection, struct list *list)
{
    link_remove(&connection->in_list);
    list_append(list, &connection->in_list);
    connection->listed_s = (uint16_t)tcp_now_s(tcp);
}

struct tcp_connection *tcp_create(struct tcp *tcp, const struct tcp_connection *initial)
{
    struct tcp_connection *connection = heap_alloc(tcp->env->heap, sizeof *connection);

    if (!connection)
        return NULL;
    *connection = *initial;
    connection->mss = link_mss(tcp, connection);
    table_insert(&tcp->connections, &connection->in_table, (uint32_t)hash_flow(tcp, &connection->flow));
    join_list(tcp, connection, &tcp->idle);
    return connection;
}

static bool borrow_traffic(struct tcp *tcp, struct tcp_connection *connection)
{
    struct tcp_traffic *traffic = HEAP_NEW(tcp->env->heap, struct tcp_traffic);

    if (!traffic)
        return false;
    link_remove(&connection->in_list);
    connection->traffic = traffic;
    review_mss(tcp, connection);

    traffic->connection = connection;
    traffic->close_deadline = NEVER;
    if (connection->timestamps)
        traffic->timestamp_offset = tcp_timestamp_offset(&tcp->cookies.key, &connection->flow);
    traffic->send_next = connection->unacknowledged;
    traffic->limited_until = connection->unacknowledged;
    traffic->window_sequence = connection->receive_next;
    traffic->max_peer_window = tcp_peer_window(connection);
    traffic->smoothed_rtt_us = connection->rtt_ms * US_PER_MS;
    traffic->rtt_variation_us = traffic->smoothed_rtt_us / 2;
    traffic->timer_start = tcp->env->now;
    traffic->acknowledged = connection->receive_next;
    traffic->recovery.reordering_deadline = NEVER;
    cubic_init(&traffic->cubic, connection->mss); /* RFC 5681 4.1: after a silence, start again */
    scoreboard_init(&traffic->scoreboard, connection->unacknowledged);
    return true;
}

static void return_traffic(struct tcp *tcp, struct tcp_connection *connection)
{
    struct tcp_traffic *traffic = connection->traffic;
    struct heap *heap = tcp->env->heap;

    if (!traffic)
        return;
    link_remove(&traffic->in_scheduled);
    link_remove(&traffic->in_delayed_acks);
    timer_cancel(&traffic->timer);
    send_queue_consume(&traffic->queue, heap, traffic->queue.size);
    scoreboard_clear(&traffic->scoreboard, heap);
    reassembly_clear(&traffic->reassembly, &tcp->reassembly_pool);
    heap_free(heap, traffic);
    connection->traffic = NULL;
}

void tcp_schedule(struct tcp *tcp, struct tcp_connection *connection)
{
    if (!link_is_listed(&connection->traffic->in_scheduled))
        list_append(&tcp->scheduled, &connection->traffic->in_scheduled);
}

bool tcp_wake(struct tcp *tcp, struct tcp_connection *connection)
{
    if (!connection->traffic && !borrow_traffic(tcp, connection))
        return false;
    connection->traffic->last_busy = tcp->env->now;
    tcp_schedule(tcp, connection);
    return true;
}

void tcp_rest(struct tcp *tcp, struct tcp_connection *connection)
{
    if (connection->traffic) {
        uint32_t rtt_ms = (connection->traffic->smoothed_rtt_us + US_PER_MS - 1) / US_PER_MS;

        connection->rtt_ms = (uint16_t)MIN(rtt_ms, (uint32_t)INT16_MAX);
    }
    return_traffic(tcp, connection);
    join_list(tcp, connection, &tcp->idle);
}

static void uncount(struct tcp *tcp, const struct tcp_connection *connection)
{
    tcp->closing_count -= connection->phase == TCP_CLOSING;
    tcp->ended_count -= tcp_has_ended(connection);
}

void tcp_end(struct tcp *tcp, struct tcp_connection *connection, enum tcp_phase phase)
{
    uncount(tcp, connection);
    return_traffic(tcp, connection);
    connection->phase = phase;
    join_list(tcp, connection, &tcp->ended);
    tcp->ended_count++;
}

void tcp_fail(struct tcp *tcp, struct tcp_connection *connection, enum stream_end why)
{
    bool in_use = connection->phase == TCP_OPEN;

    tcp_end(tcp, connection, TCP_CLOSED);
    if (in_use)
        tcp->handler->ended(tcp->handler, &connection->stream, why);
}

void tcp_destroy(struct tcp *tcp, struct tcp_connection *connection)
{
    uncount(tcp, connection);
    return_traffic(tcp, connection);
    link_remove(&connection->in_list);
    table_remove(&tcp->connections, &connection->in_table, (uint32_t)hash_flow(tcp, &connection->flow));
    heap_free(tcp->env->heap, connection);
}

bool tcp_may_take_flow(const struct tcp *tcp, const struct tcp_flow *flow, const struct address *local)
{
    uint64_t hash = hash_flow(tcp, flow);

    return !find(tcp, flow, hash) && steering_core_of(tcp->net, flow, local, hash) == tcp->net->options.core;
}

/* True if the flow is another core's, which then gets the frame. */
static bool steer(struct tcp *tcp, const struct tcp_flow *flow, const struct address *local, uint64_t hash,
                  const struct nic_received *frame)
{
    unsigned core = steering_core_of(tcp->net, flow, local, hash);

    if (core == tcp->net->options.core)
        return false;
    net_hand_over(tcp->net, core, frame);
    return true;
}

void tcp_receive(struct tcp *tcp, const struct ip_packet *packet)
{
    struct reader in = reader_of(packet->payload);
    struct tcp_flow flow = {.peer = packet->source, .local_tag = packet->local_tag};
    struct tcp_connection *connection;
    struct tcp_segment segment;
    uint64_t hash;

    if (packet->local_tag == NO_ADDRESS_TAG) {
        net_drop(tcp->net, NET_DROP_NOT_FOR_US);
        return;
    }
    flow.peer_port = read_be16(&in);
    flow.local_port = read_be16(&in);
    hash = hash_flow(tcp, &flow);
    connection = find(tcp, &flow, hash);
    if ((!connection && steer(tcp, &flow, &packet->destination, hash, packet->frame)) ||
        !ip_verify_checksum(tcp->net, packet))
        return;
    if (!tcp_segment_parse(packet->payload, &segment) || flow.peer_port == 0) {
        net_drop(tcp->net, NET_DROP_MALFORMED);
        return;
    }

    if (!connection && tcp_take_answer(tcp, &flow, &segment))
        return;
    if (!connection || tcp_has_ended(connection))
        connection = tcp_listen(tcp, &flow, &segment, connection);
    if (connection && !tcp_has_ended(connection))
        tcp_input(tcp, connection, &segment);
}

void tcp_take_too_big(struct tcp *tcp, const struct ip_packet *quoted, uint32_t mtu)
{
    struct reader in = reader_of(quoted->payload);
    struct tcp_flow flow = {.peer = quoted->destination, .local_tag = quoted->local_tag};
    struct tcp_connection *connection;
    uint32_t sequence;
    uint64_t hash;

    flow.local_port = read_be16(&in);
    flow.peer_port = read_be16(&in);
    sequence = read_be32(&in);
    hash = hash_flow(tcp, &flow);
    if (steer(tcp, &flow, &quoted->source, hash, quoted->frame))
        return;

    /* RFC 5927 4.1: only someone on the path knows a number that is in flight. */
    connection = find(tcp, &flow, hash);
    if (in.failed || !connection || !connection->traffic ||
        sequence - connection->unacknowledged >= connection->traffic->send_next - connection->unacknowledged) {
        net_drop(tcp->net, NET_DROP_STRAY_ICMP);
    } else if (tcp_lower_mss(tcp, connection, mtu)) {
        tcp_resend_all(connection);
        tcp_schedule(tcp, connection);
    }
}

static struct tcp *tcp_of(struct transport *transport)
{
    return CONTAINER_OF(transport, struct tcp, transport);
}

static struct tcp_connection *connection_of(struct stream *stream)
{
    struct tcp_connection *connection = CONTAINER_OF(stream, struct tcp_connection, stream);

    ASSERT(connection->phase == TCP_OPEN);
    return connection;
}

/* With nothing to send so far, the wait for an open window begins now. */
static bool wake_to_send(struct tcp *tcp, struct tcp_connection *connection)
{
    if (!tcp_wake(tcp, connection))
        return false;
    if (connection->traffic->queue.size == 0) {
        connection->traffic->timer_start = tcp->env->now;
        review_mss(tcp, connection);
    }
    return true;
}

static uint8_t *stream_extend(struct transport *transport, struct stream *stream, size_t size)
{
    struct tcp *tcp = tcp_of(transport);
    struct tcp_connection *connection = connection_of(stream);

    if (!wake_to_send(tcp, connection))
        return NULL;
    return send_queue_extend(&connection->traffic->queue, tcp->env->heap, (uint32_t)size);
}

static size_t stream_queued(struct transport *transport, struct stream *stream)
{
    const struct tcp_traffic *traffic = connection_of(stream)->traffic;

    (void)transport;
    return traffic ? traffic->queue.size : 0;
}

static struct endpoint stream_peer(struct transport *transport, struct stream *stream)
{
    const struct tcp_flow *flow = &CONTAINER_OF(stream, struct tcp_connection, stream)->flow;

    (void)transport;
    return (struct endpoint){flow->peer, flow->peer_port};
}

static uint32_t stream_round_trip_us(struct transport *transport, struct stream *stream)
{
    const struct tcp_connection *connection = connection_of(stream);

    (void)transport;
    return connection->traffic ? connection->traffic->smoothed_rtt_us : connection->rtt_ms * US_PER_MS;
}

static void stream_set_paused(struct transport *transport, struct stream *stream, bool paused)
{
    struct tcp_connection *connection = connection_of(stream);
    bool resumed = connection->paused && !paused;

    connection->paused = paused;
    connection->refuses_input &= paused;
    if (resumed && tcp_wake(tcp_of(transport), connection))
        connection->traffic->ack_due = true;
    else if (resumed)
        tcp_send_ack(tcp_of(transport), connection);
}

static void stream_refuse_input(struct transport *transport, struct stream *stream)
{
    (void)transport;
    connection_of(stream)->refuses_input = true;
}

static void stream_abort(struct transport *transport, struct stream *stream)
{
    struct tcp_connection *connection = connection_of(stream);

    tcp_send_reset(tcp_of(transport), connection);
    tcp_end(tcp_of(transport), connection, TCP_CLOSED);
}

/* Further input is acknowledged and thrown away. A reset in answer to it could make the peer discard
 * our last bytes unread (RFC 2525 2.17), and a shut window could keep it from ever reading them. */
static void stream_close(struct transport *transport, struct stream *stream)
{
    struct tcp *tcp = tcp_of(transport);
    struct tcp_connection *connection = connection_of(stream);

    if (!wake_to_send(tcp, connection)) {
        stream_abort(transport, stream);
        return;
    }
    stream_set_paused(transport, stream, false);
    connection->phase = TCP_CLOSING;
    connection->closed_first = !connection->fin_received;
    connection->traffic->close_deadline = instant_plus_s(tcp->env->now, CLOSE_TIMEOUT_S);
    join_list(tcp, connection, &tcp->closing);
    tcp->closing_count++;
}

void tcp_init(struct tcp *tcp, struct net *net)
{
    size_t share = net->env->heap->capacity / net->options.core_count;

    tcp->transport = (struct transport){
        .dial = tcp_dial,
        .hang_up = tcp_hang_up,
        .extend = stream_extend,
        .queued = stream_queued,
        .peer = stream_peer,
        .round_trip_us = stream_round_trip_us,
        .set_paused = stream_set_paused,
        .refuse_input = stream_refuse_input,
        .close = stream_close,
        .abort = stream_abort,
    };
    tcp->net = net;
    tcp->env = net->env;
    tcp->handler = net->options.handler;
    tcp->reassembly_pool = (struct reassembly_pool){tcp->env->heap, share / REASSEMBLY_SHARE};
    tcp->ended_limit = MIN(share / ENDED_SHARE / sizeof(struct tcp_connection), (size_t)MAX_ENDED);
    tcp->closing_limit = MIN(share / CLOSING_SHARE / CLOSING_SIZE, (size_t)MAX_CLOSING);
    random_fill(tcp->env->random, &tcp->cookies.key, sizeof tcp->cookies.key);
    table_init(&tcp->connections, tcp->env->heap, hash_member);
    list_init(&tcp->dials);
    list_init(&tcp->idle);
    list_init(&tcp->ended);
    list_init(&tcp->closing);
    list_init(&tcp->scheduled);
    list_init(&tcp->delayed_acks);
    timer_wheel_init(&tcp->timers, tcp->env->now);
}

void tcp_clear(struct tcp *tcp)
{
    for (struct table_link *link = table_take_all(&tcp->connections), *next; link; link = next) {
        struct tcp_connection *connection = CONTAINER_OF(link, struct tcp_connection, in_table);

        next = link->next;
        return_traffic(tcp, connection);
        heap_free(tcp->env->heap, connection);
    }
    tcp_dials_clear(tcp);
    wipe(&tcp->cookies.key, sizeof tcp->cookies.key);
}
