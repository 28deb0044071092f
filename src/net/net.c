#include "net/stack.h"

#define FRAMES_PER_TURN 64
#define RELAY_RETRY_MS  1

struct net *net_create(struct env *env, const struct net_options *options)
{
    struct net *net = HEAP_NEW(env->heap, struct net);

    if (!net)
        return NULL;
    net->env = env;
    net->options = *options;
    list_init(&net->udp_sockets);
    neighbours_init(net);
    tcp_init(&net->tcp, net);
    if (net_is_control_core(net)) {
        net->mld.report_at = NEVER;
        dhcp_start(net);
        autoconf_start(net);
    }
    return net;
}

void net_destroy(struct net *net)
{
    tcp_clear(&net->tcp);
    neighbours_clear(net);
    heap_free(net->env->heap, net);
}

struct transport *net_transport(struct net *net)
{
    return &net->tcp.transport;
}

const struct net_counters *net_counters(const struct net *net)
{
    return &net->counters;
}

size_t net_name_servers(const struct net *net, const struct address **servers)
{
    *servers = net->dhcp.leased.name_servers;
    return net->dhcp.leased.name_server_count;
}

bool net_is_up(const struct net *net)
{
    return interface_is_up(&net->interface);
}

struct address net_address(const struct net *net, bool ipv6)
{
    for (unsigned slot = ipv6 ? SLOT_GLOBAL6 : SLOT_IPV4; slot < (ipv6 ? SLOT_COUNT : SLOT_IPV4 + 1); slot++) {
        if (net->interface.addresses[slot].usable)
            return net->interface.addresses[slot].prefix.address;
    }
    return (struct address){0};
}

bool net_relay(struct net *net, unsigned to_core, enum relay_kind kind, struct bytes body)
{
    uint8_t *room = net->options.relay->add(net->options.relay, to_core, 1 + body.size);

    if (!room)
        return false;
    room[0] = (uint8_t)kind;
    bytes_copy(room + 1, body);
    return true;
}

/* Done before each hand-over too, so that no frame overtakes the address that it is for. */
static void inform_cores(struct net *net)
{
    for (uint64_t left = net->uninformed_cores; left != 0; left &= left - 1) {
        unsigned core = (unsigned)__builtin_ctzll(left);

        if (net_relay(net, core, RELAY_INTERFACE, BYTES(&net->interface, sizeof net->interface)))
            net->uninformed_cores &= ~(UINT64_C(1) << core);
    }
}

void net_hand_over(struct net *net, unsigned to_core, const struct nic_received *frame)
{
    unsigned next_core = net_is_control_core(net) ? to_core : CONTROL_CORE;
    enum relay_kind kind = frame->checksum_verified ? RELAY_VERIFIED_FRAME : RELAY_FRAME;

    inform_cores(net);
    if (net_relay(net, next_core, kind, BYTES(frame->data, frame->size)))
        net->counters.frames_relayed++;
    else
        net_drop(net, NET_DROP_RELAY_FULL);
}

void net_take_relayed(struct net *net, unsigned from_core, uint8_t *data, size_t size)
{
    struct reader in = reader_of(BYTES(data, size));
    enum relay_kind kind = read_u8(&in);
    struct neighbour_answer answer;
    struct address address;

    switch (kind) {
    case RELAY_FRAME:
    case RELAY_VERIFIED_FRAME:
        ethernet_receive(net, &(struct nic_received){data + 1, in.left, kind == RELAY_VERIFIED_FRAME});
        break;
    case RELAY_INTERFACE:
        read_copy(&in, &net->interface, sizeof net->interface);
        break;
    case RELAY_QUESTION:
        read_copy(&in, &address, sizeof address);
        neighbour_take_question(net, from_core, &address);
        break;
    case RELAY_ANSWER:
        read_copy(&in, &answer, sizeof answer);
        neighbour_take_answer(net, &answer);
        break;
    }
    ASSERT(!in.failed);
}

/* Frames come before timers: after a stall, the acknowledgements that waited prevent false timeouts. */
bool net_poll(struct net *net)
{
    struct nic *nic = net->options.nic;
    struct nic_received frame;
    unsigned count = 0;

    for (; count < FRAMES_PER_TURN && nic->receive(nic, &frame); count++)
        ethernet_receive(net, &frame);
    net->counters.frames_received += count;

    if (net_is_control_core(net)) {
        dhcp_run_timers(net);
        autoconf_run_timers(net);
        mld_run_timer(net);
    }
    neighbours_run_timers(net);
    tcp_run_timers(&net->tcp);
    return count > 0;
}

void net_flush(struct net *net)
{
    inform_cores(net);
    tcp_flush(&net->tcp);
    net->options.nic->flush(net->options.nic);
}

struct instant net_deadline(const struct net *net)
{
    struct instant deadline = instant_earlier(tcp_deadline(&net->tcp), neighbours_deadline(net));

    if (!net_is_control_core(net))
        return deadline;
    if (net->uninformed_cores != 0)
        deadline = instant_earlier(deadline, instant_plus_ms(net->env->now, RELAY_RETRY_MS));
    deadline = instant_earlier(deadline, instant_earlier(net->autoconf.deadline, net->mld.report_at));
    return instant_earlier(deadline, dhcp_deadline(&net->dhcp));
}
