/* SYN-SENT (RFC 9293 3.10.7.3). There are only a few of these, so they are a list beside the table.
 * A simultaneous open is answered with a reset. */
#include "net/tcp_connection.h"

#define FIRST_DYNAMIC_PORT 0xc000 /* RFC 6335 6 */
#define PORT_TRIES         4096
#define SYN_WINDOW         UINT16_MAX
#define FIRST_WAIT_MS      1000 /* RFC 6298 2.1 */
#define MAX_DOUBLINGS      6

struct tcp_dial {
    struct link link;
    struct dial *dial;
    struct tcp_flow flow;
    uint32_t sequence;
    unsigned sent_count;
    struct instant sent_at;
};

static struct tcp_dial *dial_of(struct link *link)
{
    return CONTAINER_OF(link, struct tcp_dial, link);
}

static struct tcp_dial *find_dial(const struct tcp *tcp, const struct tcp_flow *flow)
{
    LIST_FOR_EACH (link, &tcp->dials) {
        const struct tcp_flow *own = &dial_of(link)->flow;

        if (own->local_port == flow->local_port && own->peer_port == flow->peer_port &&
            address_equal(&own->peer, &flow->peer) && own->local_tag == flow->local_tag)
            return dial_of(link);
    }
    return NULL;
}

/* A random one (RFC 6056), among those whose answers come to this core. */
static bool choose_port(struct tcp *tcp, struct tcp_flow *flow, const struct address *local)
{
    for (unsigned i = 0; i < PORT_TRIES; i++) {
        flow->local_port = (uint16_t)(random_u32(tcp->env->random) | FIRST_DYNAMIC_PORT);
        if (tcp_may_take_flow(tcp, flow, local) && !find_dial(tcp, flow))
            return true;
    }
    return false;
}

static void send_syn(struct tcp *tcp, struct tcp_dial *attempt)
{
    const struct address *peer = &attempt->flow.peer;
    struct tcp_segment syn = {
        .sequence = attempt->sequence,
        .flags = TCP_SYN,
        .window = SYN_WINDOW,
        .mss = (uint16_t)(interface_mtu(&tcp->net->interface, peer) - ip_header_size(peer) - TCP_HEADER_SIZE),
        .has_window_shift = true,
        .window_shift = TCP_WINDOW_SHIFT,
        .sack_permitted = true,
        .has_timestamps = true,
        .timestamp = tcp_timestamp(tcp, tcp_timestamp_offset(&tcp->cookies.key, &attempt->flow)),
    };

    attempt->sent_count++;
    attempt->sent_at = tcp->env->now;
    tcp_transmit(tcp, &attempt->flow, &syn, NULL);
}

bool tcp_dial(struct transport *transport, struct dial *dial)
{
    struct tcp *tcp = CONTAINER_OF(transport, struct tcp, transport);
    const struct interface *interface = &tcp->net->interface;
    const struct address *local = interface_source(interface, &dial->peer.address);
    struct tcp_flow flow = {.peer = dial->peer.address, .peer_port = dial->peer.port};
    struct tcp_dial *attempt;

    if (!local || !address_is_unicast(&flow.peer) || !interface_next_hop(interface, &flow.peer))
        return false;
    flow.local_tag = interface_tag_of(interface, local);
    attempt = choose_port(tcp, &flow, local) ? HEAP_NEW(tcp->env->heap, struct tcp_dial) : NULL;
    if (!attempt)
        return false;
    attempt->dial = dial;
    attempt->flow = flow;
    attempt->sequence = random_u32(tcp->env->random);
    dial->attempt = attempt;
    list_append(&tcp->dials, &attempt->link);
    send_syn(tcp, attempt);
    return true;
}

static struct dial *forget(struct tcp *tcp, struct tcp_dial *attempt)
{
    struct dial *dial = attempt->dial;

    link_remove(&attempt->link);
    heap_free(tcp->env->heap, attempt);
    return dial;
}

void tcp_hang_up(struct transport *transport, struct dial *dial)
{
    forget(CONTAINER_OF(transport, struct tcp, transport), dial->attempt);
}

void tcp_dials_clear(struct tcp *tcp)
{
    LIST_FOR_EACH_SAFE (link, &tcp->dials)
        forget(tcp, dial_of(link));
}

/* Data in the answer is not acknowledged, and comes again. */
static struct tcp_connection *establish(struct tcp *tcp, const struct tcp_dial *attempt,
                                        const struct tcp_segment *answer)
{
    uint64_t rtt_ms = instant_us_between(attempt->sent_at, tcp->env->now) / US_PER_MS + 1;
    struct tcp_connection initial = {
        .flow = attempt->flow,
        .terms = tcp_terms_of(&attempt->flow, answer),
        .peer_window = answer->window >> (answer->has_window_shift ? answer->window_shift : 0), /* RFC 7323 2.2 */
        .unacknowledged = answer->acknowledgement,
        .receive_next = answer->sequence + 1,
        .receive_edge = answer->sequence + 1 + SYN_WINDOW,
        .timestamps = answer->has_timestamps,
        .peer_timestamp = answer->timestamp,
        .rtt_ms = attempt->sent_count == 1 ? (uint16_t)MIN(rtt_ms, (uint64_t)INT16_MAX) : 0, /* RFC 6298 3 */
    };

    return tcp_create(tcp, &initial);
}

bool tcp_take_answer(struct tcp *tcp, const struct tcp_flow *flow, const struct tcp_segment *segment)
{
    struct tcp_dial *attempt = find_dial(tcp, flow);
    struct tcp_connection *connection = NULL;
    struct dial *dial;

    if (!attempt || !(segment->flags & TCP_ACK) || segment->acknowledgement != attempt->sequence + 1)
        return false;
    if (!(segment->flags & TCP_RST)) {
        connection = segment->flags & TCP_SYN ? establish(tcp, attempt, segment) : NULL;
        if (!connection)
            return true; /* Our SYN is sent again, and so is the answer. */
        tcp_send_ack(tcp, connection);
    }
    dial = forget(tcp, attempt);
    dial->answered(dial, connection ? &connection->stream : NULL);
    return true;
}

static struct instant resend_time(const struct tcp_dial *attempt)
{
    return instant_plus_ms(attempt->sent_at,
                           (uint64_t)FIRST_WAIT_MS << MIN(attempt->sent_count - 1, (unsigned)MAX_DOUBLINGS));
}

void tcp_dials_run_timers(struct tcp *tcp)
{
    LIST_FOR_EACH (link, &tcp->dials) {
        if (instant_reached(resend_time(dial_of(link)), tcp->env->now))
            send_syn(tcp, dial_of(link));
    }
}

struct instant tcp_dials_deadline(const struct tcp *tcp)
{
    struct instant deadline = NEVER;

    LIST_FOR_EACH (link, &tcp->dials)
        deadline = instant_earlier(deadline, resend_time(dial_of(link)));
    return deadline;
}
