#include "net/arp.h"
#include "net/stack.h"

#define FRESH_S           30 /* RFC 4861 10: REACHABLE_TIME */
#define PROBE_INTERVAL_MS 1000
#define UNICAST_PROBES    2 /* to the address that we know, before everyone is asked */
#define MAX_PROBES        5

struct held_frame {
    struct link link;
    size_t size;
    uint16_t checksum_start;
    uint16_t checksum_offset;
    struct nic_segmentation segmentation;
    uint8_t data[];
};

struct neighbour {
    struct table_link in_table;
    struct link in_queue;
    struct link in_probing;
    struct address address;
    struct mac mac;
    bool resolved;
    uint8_t probes;
    uint32_t hash;
    struct instant fresh_until;
    struct instant next_probe;
    uint64_t interested_cores;
    struct list held;
    size_t held_bytes;
};

static uint32_t stored_hash(const struct table *table, const struct table_link *link)
{
    (void)table;
    return CONTAINER_OF(link, struct neighbour, in_table)->hash;
}

static uint32_t hash_address(const struct net *net, const struct address *address)
{
    return (uint32_t)hash_bytes(&net->options.steering_key, BYTES(address, sizeof *address));
}

void neighbours_init(struct net *net)
{
    table_init(&net->neighbours.table, net->env->heap, stored_hash);
    list_init(&net->neighbours.resolved.by_use);
    list_init(&net->neighbours.unresolved.by_use);
    list_init(&net->neighbours.probing);
}

static struct neighbour *find(struct net *net, const struct address *address)
{
    for (struct table_link *link = table_chain(&net->neighbours.table, hash_address(net, address)); link;
         link = link->next) {
        struct neighbour *neighbour = CONTAINER_OF(link, struct neighbour, in_table);

        if (address_equal(&neighbour->address, address))
            return neighbour;
    }
    return NULL;
}

static struct neighbour_queue *queue_of(struct net *net, const struct neighbour *neighbour)
{
    return neighbour->resolved ? &net->neighbours.resolved : &net->neighbours.unresolved;
}

static void dequeue(struct net *net, struct neighbour *neighbour)
{
    link_remove(&neighbour->in_queue);
    queue_of(net, neighbour)->count--;
}

static void forget(struct net *net, struct neighbour *neighbour)
{
    for (struct link *link; (link = list_take_first(&neighbour->held));) {
        net_drop(net, NET_DROP_NO_NEIGHBOUR);
        heap_free(net->env->heap, CONTAINER_OF(link, struct held_frame, link));
    }
    if (net->neighbours.latest == neighbour)
        net->neighbours.latest = NULL;
    dequeue(net, neighbour);
    link_remove(&neighbour->in_probing);
    table_remove(&net->neighbours.table, &neighbour->in_table, neighbour->hash);
    heap_free(net->env->heap, neighbour);
}

static void evict_one(struct net *net, struct neighbour_queue *queue)
{
    LIST_FOR_EACH (link, &queue->by_use) {
        struct neighbour *neighbour = CONTAINER_OF(link, struct neighbour, in_queue);

        if (!interface_is_gateway(&net->interface, &neighbour->address)) {
            forget(net, neighbour);
            return;
        }
    }
}

static void enqueue(struct net *net, struct neighbour *neighbour)
{
    struct neighbour_queue *queue = queue_of(net, neighbour);

    if (queue->count >= (neighbour->resolved ? NEIGHBOURS_MAX : NEIGHBOURS_UNRESOLVED_MAX))
        evict_one(net, queue);
    list_append(&queue->by_use, &neighbour->in_queue);
    queue->count++;
}

void neighbours_clear(struct net *net)
{
    LIST_FOR_EACH_SAFE (link, &net->neighbours.resolved.by_use)
        forget(net, CONTAINER_OF(link, struct neighbour, in_queue));
    LIST_FOR_EACH_SAFE (link, &net->neighbours.unresolved.by_use)
        forget(net, CONTAINER_OF(link, struct neighbour, in_queue));
}

static struct neighbour *create(struct net *net, const struct address *address, bool resolved)
{
    struct neighbour *neighbour = HEAP_NEW(net->env->heap, struct neighbour);

    if (!neighbour)
        return NULL;
    neighbour->address = *address;
    neighbour->resolved = resolved;
    list_init(&neighbour->held);
    neighbour->hash = hash_address(net, address);
    enqueue(net, neighbour);
    table_insert(&net->neighbours.table, &neighbour->in_table, neighbour->hash);
    return neighbour;
}

static void probe(struct net *net, struct neighbour *neighbour)
{
    const struct address *address = &neighbour->address;
    bool unicast = neighbour->resolved && neighbour->probes < UNICAST_PROBES;

    if (!net_is_control_core(net))
        net_relay(net, CONTROL_CORE, RELAY_QUESTION, BYTES(address, sizeof *address));
    else if (address_is_ipv4(address))
        arp_request(net, address, unicast ? neighbour->mac : MAC_BROADCAST);
    else
        ndp_solicit_neighbour(net, address, unicast ? &neighbour->mac : NULL);

    neighbour->probes++;
    neighbour->next_probe = instant_plus_ms(net->env->now, PROBE_INTERVAL_MS);
    link_remove(&neighbour->in_probing);
    list_append(&net->neighbours.probing, &neighbour->in_probing);
}

/* Finds or makes the entry, and sees to it that it is fresh or being checked. */
static struct neighbour *use(struct net *net, const struct address *address)
{
    struct neighbour *neighbour = net->neighbours.latest;

    if (!neighbour || !address_equal(&neighbour->address, address)) {
        neighbour = find(net, address);
        if (neighbour) {
            dequeue(net, neighbour);
            enqueue(net, neighbour);
        } else {
            neighbour = create(net, address, false);
        }
        net->neighbours.latest = neighbour;
    }
    if (neighbour && neighbour->probes == 0 && instant_reached(neighbour->fresh_until, net->env->now))
        probe(net, neighbour);
    return neighbour;
}

const struct mac *neighbour_resolve(struct net *net, const struct address *address)
{
    struct neighbour *neighbour = use(net, address);

    return neighbour && neighbour->resolved ? &neighbour->mac : NULL;
}

void neighbour_hold(struct net *net, const struct address *address, const struct nic_outgoing *frame)
{
    struct neighbour *neighbour = find(net, address);
    size_t size = frame->headers.size + frame->payload[0].size + frame->payload[1].size;
    struct held_frame *held = NULL;
    struct writer out;

    if (neighbour && neighbour->held_bytes + size <= NEIGHBOUR_HELD_BYTES)
        held = heap_alloc(net->env->heap, sizeof *held + size);
    if (!held) {
        net_drop(net, NET_DROP_NO_NEIGHBOUR);
        return;
    }
    *held = (struct held_frame){{0}, size, frame->checksum_start, frame->checksum_offset, frame->segmentation};
    out = writer_of(held->data, size);
    write_bytes(&out, frame->headers);
    write_bytes(&out, frame->payload[0]);
    write_bytes(&out, frame->payload[1]);
    list_append(&neighbour->held, &held->link);
    neighbour->held_bytes += size;
}

static void send_held(struct net *net, struct neighbour *neighbour)
{
    for (struct link *link; (link = list_take_first(&neighbour->held));) {
        struct held_frame *held = CONTAINER_OF(link, struct held_frame, link);
        struct nic_outgoing frame = {
            .headers = BYTES(held->data, held->size),
            .checksum_start = held->checksum_start,
            .checksum_offset = held->checksum_offset,
            .segmentation = held->segmentation,
        };

        memcpy(held->data, neighbour->mac.bytes, MAC_SIZE);
        ethernet_transmit(net, &frame);
        heap_free(net->env->heap, held);
    }
}

/* An answer that finds no room is made up for when that core asks again. */
static void tell_cores(struct net *net, const struct neighbour *neighbour, uint64_t cores)
{
    struct neighbour_answer answer = {neighbour->address, neighbour->mac, neighbour->fresh_until};

    for (; cores != 0; cores &= cores - 1)
        net_relay(net, (unsigned)__builtin_ctzll(cores), RELAY_ANSWER, BYTES(&answer, sizeof answer));
}

static void update(struct net *net, struct neighbour *neighbour, struct mac mac, struct instant fresh_until)
{
    if (!neighbour->resolved) {
        dequeue(net, neighbour);
        neighbour->resolved = true;
        enqueue(net, neighbour);
    }
    neighbour->mac = mac;
    neighbour->fresh_until = fresh_until;
    if (!instant_reached(fresh_until, net->env->now)) {
        neighbour->probes = 0;
        link_remove(&neighbour->in_probing);
    }
    send_held(net, neighbour);
    tell_cores(net, neighbour, neighbour->interested_cores);
}

void neighbour_learn(struct net *net, const struct address *address, struct mac mac, enum neighbour_evidence evidence)
{
    struct neighbour *neighbour = find(net, address);

    if (!neighbour && evidence == NEIGHBOUR_ASKED_US && address_is_unicast(address) &&
        interface_next_hop(&net->interface, address) == address && heap_can_spare(net->env->heap, sizeof *neighbour))
        neighbour = create(net, address, true);
    if (!neighbour)
        return;
    if (evidence == NEIGHBOUR_ANSWERED)
        update(net, neighbour, mac, instant_plus_s(net->env->now, FRESH_S));
    else if (!neighbour->resolved || !mac_equal(neighbour->mac, mac))
        update(net, neighbour, mac, net->env->now); /* usable, but to be checked (RFC 4861 7.3.3) */
}

void neighbour_take_question(struct net *net, unsigned from_core, const struct address *address)
{
    struct neighbour *neighbour = use(net, address);

    if (!neighbour)
        return;
    neighbour->interested_cores |= UINT64_C(1) << from_core;
    if (neighbour->resolved)
        tell_cores(net, neighbour, UINT64_C(1) << from_core);
}

void neighbour_take_answer(struct net *net, const struct neighbour_answer *answer)
{
    struct neighbour *neighbour = find(net, &answer->address);

    if (neighbour)
        update(net, neighbour, answer->mac, answer->fresh_until);
}

struct instant neighbours_deadline(const struct net *net)
{
    struct link *first = list_first(&net->neighbours.probing);

    return first ? CONTAINER_OF(first, struct neighbour, in_probing)->next_probe : NEVER;
}

void neighbours_run_timers(struct net *net)
{
    LIST_FOR_EACH_SAFE (link, &net->neighbours.probing) {
        struct neighbour *neighbour = CONTAINER_OF(link, struct neighbour, in_probing);

        if (!instant_reached(neighbour->next_probe, net->env->now))
            return;
        if (neighbour->probes < MAX_PROBES) {
            probe(net, neighbour);
            continue;
        }
        if (net_is_control_core(net))
            autoconf_take_silence(net, &neighbour->address);
        forget(net, neighbour);
    }
}
