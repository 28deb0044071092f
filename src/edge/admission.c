/* Overload is a plateau: a bounded number of clients arrive at once, and the SYNs of the rest go
 * unanswered, so that their own back-off spreads them out.
 *
 * A bound alone would let silent peers hold every place until they time out. So an arrival that
 * keeps us waiting is *stalled*: it gives up its place, but may still finish, as a slow
 * microcontroller will. Only when the stalled are too many is the oldest of them closed.
 */
#include "edge/internal.h"

#define STALL_AFTER_MS     1000
#define STALLED_PER_ACTIVE 4
#define HANDSHAKE_MEMORY   (64 * KIB)

static size_t party_bucket(const struct edge *edge, const struct address *peer)
{
    return gate_hash_party(edge->gate, peer) % PARTY_BUCKETS;
}

/* Arrivals that have a place may not have taken their memory yet. */
static bool has_memory_for_one_more(const struct edge *edge)
{
    return heap_can_spare(edge->env->heap, (edge->admission.active + 1) * HANDSHAKE_MEMORY);
}

/* Why the peer must wait, or NULL. */
static const char *find_shortage(const struct edge *edge, const struct address *peer, bool is_proxy)
{
    const struct config_limits *limits = &edge->config->limits;

    if (!is_proxy && edge->admission.active_by_party[party_bucket(edge, peer)] >= limits->handshakes_per_address)
        return "its SYN was not answered: its address is at limits.handshakes_per_address";
    if (edge->admission.active >= limits->handshakes_per_core)
        return "its SYN was not answered: the core is at limits.handshakes_per_core";
    if (gate_is_full(edge->gate))
        return "its SYN was not answered: the broker is at limits.connections";
    return has_memory_for_one_more(edge) ? NULL : "its SYN was not answered: memory is short";
}

enum admission admission_decide(struct edge *edge, uint16_t port, const struct endpoint *peer)
{
    const struct config_listener *listener = gate_find_listener(edge->gate, port);
    bool is_proxy = gate_is_proxy(edge->gate, &peer->address);
    const char *shortage;

    if (!listener || edge->gate->is_closed)
        return ADMISSION_NO_LISTENER;

    /* A proxy speaks for many, and whom it speaks for is checked when its header comes. */
    if (!is_proxy && !gate_allows(edge->gate, listener, &peer->address)) {
        inspect_unanswered(edge, peer, "its SYN was not answered: its address is not in plain.allow_from");
        return ADMISSION_IGNORE;
    }
    shortage = find_shortage(edge, &peer->address, is_proxy);
    if (!shortage)
        return ADMISSION_ACCEPT;
    inspect_unanswered(edge, peer, shortage);
    return ADMISSION_BUSY;
}

void admission_enter(struct edge *edge, struct arrival *arrival)
{
    edge->admission.active++;
    if (!gate_is_proxy(edge->gate, &arrival->peer.address)) {
        arrival->party_count = &edge->admission.active_by_party[party_bucket(edge, &arrival->peer.address)];
        ++*arrival->party_count;
    }
    admission_note_progress(edge, arrival);
}

void admission_leave(struct edge *edge, struct arrival *arrival)
{
    if (link_is_listed(&arrival->stalled_link)) {
        link_remove(&arrival->stalled_link);
        edge->admission.stalled_count--;
        return;
    }
    edge->admission.active--;
    if (arrival->party_count)
        --*arrival->party_count;
}

/* Progress is something that we sent, so a peer cannot keep its place by trickling bytes. */
void admission_note_progress(struct edge *edge, struct arrival *arrival)
{
    if (!link_is_listed(&arrival->stalled_link))
        arrival->stalls_at = instant_plus_ms(edge->env->now, STALL_AFTER_MS);
}

static bool must_displace(const struct edge *edge)
{
    return edge->admission.stalled_count > STALLED_PER_ACTIVE * edge->config->limits.handshakes_per_core ||
           (edge->admission.stalled_count > 1 && !has_memory_for_one_more(edge));
}

void admission_check_stall(struct edge *edge, struct arrival *arrival)
{
    if (!instant_reached(arrival->stalls_at, edge->env->now))
        return;

    admission_leave(edge, arrival);
    arrival->stalls_at = NEVER;
    list_append(&edge->admission.stalled, &arrival->stalled_link);
    edge->admission.stalled_count++;

    if (must_displace(edge)) {
        struct arrival *oldest = CONTAINER_OF(list_first(&edge->admission.stalled), struct arrival, stalled_link);

        connection_refuse(edge, oldest->connection, EDGE_DISPLACED, "it was silent while others wanted to connect");
    }
}
