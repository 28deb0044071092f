#include "tests/sim/allocations/neighbours.h"

#include "net/dhcp_message.h"
#include "net/dns_message.h"
#include "tests/unit/support/test.h"

#define DNS_SERVER_PORT 53
#define UDP_HEAD_SIZE   8
#define NTP_EPOCH_S     UINT64_C(2208988800)

struct neighbours neighbours;

static struct wire_host host_at(struct address address)
{
    return (struct wire_host){{{0x02, 0, 0, 0, 2, address.bytes[15]}}, address};
}

static struct wire_host node_host(void)
{
    struct wire_host node = {.address = fleet.world.config.network.address.address};

    memcpy(node.mac.bytes, fleet.world.cores[0].nic.mac, MAC_SIZE);
    return node;
}

static void send(struct wire_frame frame)
{
    link_queue_send(&fleet.world.to_node, &frame);
}

/* RFC 2131 2. Our client's first option is the type. */
static void answer_dhcp(struct writer *out, struct bytes request)
{
    struct wire_host node = node_host();
    struct address server = NEIGHBOUR_SERVER;

    write_bytes(out, BYTES_OF("\x02\x01\x06\x00"));
    write_bytes(out, BYTES(request.data + 4, 4));
    write_zeros(out, 8);
    write_be32(out, address_ipv4(&node.address));
    write_zeros(out, 8);
    write_mac(out, node.mac);
    write_zeros(out, 10 + 64 + 128);
    write_bytes(out, BYTES_OF("\x63\x82\x53\x63\x35\x01"));
    write_u8(out, request.data[out->size - UDP_HEAD_SIZE] == DHCP_DISCOVER ? DHCP_OFFER : DHCP_ACK);
    write_bytes(out, BYTES_OF("\x01\x04\xff\xff\xff\x00\x33\x04\x00\x00\x00\x78\x36\x04"));
    write_be32(out, address_ipv4(&server));
    write_bytes(out, BYTES_OF("\x06\x04"));
    write_be32(out, address_ipv4(&server));
    write_u8(out, 0xff);
}

/* RFC 1035 4.1. There are no AAAA records. */
static void answer_dns(struct writer *out, struct bytes query)
{
    struct bytes question = bytes_after(query, 12);
    struct address mirror = NEIGHBOUR_MIRROR;
    size_t name_size;
    bool has_answer;

    require(question.data);
    name_size = strlen((const char *)question.data) + 1;
    has_answer = load_be16(question.data + name_size) == DNS_A;
    write_bytes(out, bytes_first(query, 2));
    write_bytes(out, BYTES_OF("\x81\x80\x00\x01"));
    write_be16(out, has_answer);
    write_be32(out, 0);
    write_bytes(out, bytes_first(question, name_size + 4));
    if (!has_answer)
        return;
    write_bytes(out, BYTES_OF("\xc0\x0c\x00\x01\x00\x01\x00\x00\x00\x01\x00\x04"));
    write_be32(out, address_ipv4(&mirror));
}

/* RFC 5905 7.3 */
static void answer_time(struct writer *out, struct bytes request)
{
    uint64_t us = (uint64_t)(world_date_us(&fleet.world) - fleet.world.date_offset_us + neighbours.date_ahead_us);
    uint64_t stamp = (us / US_PER_S + NTP_EPOCH_S) << 32 | (us % US_PER_S << 32) / US_PER_S;

    write_bytes(out, BYTES_OF("\x24\x02"));
    write_zeros(out, 22);
    write_bytes(out, BYTES(request.data + 40, 8));
    write_be64(out, stamp);
    write_be64(out, stamp);
}

static void serve(struct bytes datagram)
{
    const struct config *config = &fleet.world.config;
    struct wire_host server = host_at(NEIGHBOUR_SERVER);
    struct wire_host node = node_host();
    struct bytes request = bytes_after(datagram, UDP_HEAD_SIZE);
    uint16_t port = load_be16(datagram.data + 2);
    uint8_t memory[600];
    struct writer out = writer_of(memory, sizeof memory);

    require(request.data);
    write_be16(&out, port);
    write_bytes(&out, bytes_first(datagram, 2));
    write_be32(&out, 0);
    if (port == DHCP_SERVER_PORT)
        answer_dhcp(&out, request);
    else if (port == DNS_SERVER_PORT)
        answer_dns(&out, request);
    else if (port == config->time.port)
        answer_time(&out, request);
    neighbours.syslog_datagrams += port == config->syslog.port;
    neighbours.statsd_datagrams += port == config->statsd.port;

    store_be16(memory + 4, (uint16_t)out.size);
    if (out.size > UDP_HEAD_SIZE)
        send(wire_ip(&server, &node, IP_UDP, writer_bytes(&out)));
}

/* A peer can only dial. So each end is told that the other has accepted. */
static void accept_connection(const struct tcp_segment *syn)
{
    struct sim_socket *socket = &neighbours.socket;
    struct wire_host server = host_at(NEIGHBOUR_SERVER);
    struct wire_host node = node_host();
    struct tcp_segment answer = {.flags = TCP_SYN | TCP_ACK, .window = UINT16_MAX, .mss = syn->mss};
    struct wire_frame frame = wire_arp(&node, &server, false);

    socket->options = (struct peer_options){
        .host = server,
        .port = syn->destination_port - 1, /* opening takes the next */
        .server = node.address,
        .server_port = syn->source_port,
        .bare = true,
    };
    sim_socket_open(socket);
    sim_socket_take_frame(socket, &frame);
    neighbours.connections++;

    answer.source_port = syn->destination_port;
    answer.destination_port = syn->source_port;
    answer.sequence = socket->options.first_sequence;
    answer.acknowledgement = syn->sequence + 1;
    send(wire_tcp(&server, &node, &answer));

    answer.source_port = syn->source_port;
    answer.destination_port = syn->destination_port;
    answer.sequence = syn->sequence;
    answer.acknowledgement = socket->options.first_sequence + 1;
    frame = wire_tcp(&node, &server, &answer);
    sim_socket_take_frame(socket, &frame);
}

static void take_segment(const struct wire_frame *frame, const struct tcp_segment *segment)
{
    if (segment->flags & TCP_SYN)
        accept_connection(segment);
    else if (segment->source_port == neighbours.socket.options.server_port)
        sim_socket_take_frame(&neighbours.socket, frame);
}

static void overhear(const struct wire_frame *frame)
{
    struct wire_host server = host_at(NEIGHBOUR_SERVER);
    struct wire_host mirror = host_at(NEIGHBOUR_MIRROR);
    struct wire_host node = node_host();
    struct wire_view view;

    require(wire_parse(wire_bytes(frame), &view));
    if (view.type == ETHERTYPE_ARP) {
        if (view.arp.is_request && address_equal(&view.arp.target, &server.address))
            send(wire_arp(&server, &node, false));
        if (view.arp.is_request && address_equal(&view.arp.target, &mirror.address))
            send(wire_arp(&mirror, &node, false));
    } else if (view.ip.protocol == IP_UDP) {
        serve(view.ip.payload);
    } else if (view.ip.protocol == IP_TCP && address_equal(&view.ip.destination, &mirror.address)) {
        send(wire_tcp(&mirror, &node, &view.tcp));
    } else if (view.ip.protocol == IP_TCP && address_equal(&view.ip.destination, &server.address)) {
        take_segment(frame, &view.tcp);
    }
}

void neighbours_start(void)
{
    memset(&neighbours, 0, sizeof neighbours);
    neighbours.socket.world = &fleet.world;
    fleet.overhear = overhear;
}
