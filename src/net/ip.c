#include "net/checksum.h"
#include "net/icmp.h"
#include "net/stack.h"

#define DEFAULT_HOP_LIMIT     64
#define IPV4_DONT_FRAGMENT    0x4000
#define IPV4_FRAGMENT_BITS    0x3fff /* "more fragments", and the offset */
#define IPV4_CHECKSUM_OFFSET  10
#define MAX_EXTENSION_HEADERS 4
#define ROUTER_ALERT_SIZE     8u
#define MAX_HEADERS_SIZE      (ETHERNET_HEADER_SIZE + IPV6_HEADER_SIZE + ROUTER_ALERT_SIZE + TCP_MAX_HEADER_SIZE)

enum extension_header {
    EXTENSION_HOP_BY_HOP = 0,
    EXTENSION_FRAGMENT = 44,
    EXTENSION_DESTINATION = 60,
};

enum extension_option {
    EXTENSION_PAD1 = 0,
    EXTENSION_PADN = 1,
    EXTENSION_ROUTER_ALERT = 5,
    EXTENSION_MUST_UNDERSTAND = 0xc0, /* RFC 8200 4.2: the two bits of a type that forbid skipping it */
};

/* The link may have padded the packet, and an ICMP error may have cut it. */
static void take_payload(struct reader *in, const uint8_t *start, size_t size, struct ip_packet *out)
{
    size_t header_size = (size_t)(in->next - start);

    out->payload = bytes_first(read_rest(in), size);
    out->missing = size - out->payload.size;
    out->whole = BYTES(start, header_size + out->payload.size);
}

static bool parse_ipv4(struct reader *in, struct ip_packet *out)
{
    const uint8_t *start = in->next;
    uint8_t version_and_length = read_u8(in);
    size_t header_size = (version_and_length & 0xfu) * 4;
    size_t total_size;

    read_skip(in, 1); /* type of service */
    total_size = read_be16(in);
    read_skip(in, 2); /* identification */
    out->fragment = read_be16(in) & IPV4_FRAGMENT_BITS;
    out->hop_limit = read_u8(in);
    out->protocol = read_u8(in);
    read_skip(in, 2); /* checksum */
    out->source = read_ipv4(in);
    out->destination = read_ipv4(in);
    if (version_and_length >> 4 != 4 || header_size < IPV4_HEADER_SIZE || total_size < header_size)
        return false;
    read_skip(in, header_size - IPV4_HEADER_SIZE);
    take_payload(in, start, total_size - header_size, out);
    return !in->failed;
}

static bool can_skip_options(struct bytes options)
{
    struct reader in = reader_of(options);

    while (in.left > 0) {
        uint8_t type = read_u8(&in);

        if (type & EXTENSION_MUST_UNDERSTAND)
            return false;
        if (type != EXTENSION_PAD1)
            read_prefixed8(&in);
    }
    return !in.failed;
}

/* Any other header, a routing header for one, is left as the protocol, and so is not supported. */
static bool skip_extension_headers(struct ip_packet *packet)
{
    struct reader in = reader_of(packet->payload);

    for (unsigned i = 0; i < MAX_EXTENSION_HEADERS; i++) {
        if (packet->protocol != EXTENSION_DESTINATION && (packet->protocol != EXTENSION_HOP_BY_HOP || i > 0))
            break;
        packet->protocol = read_u8(&in);
        if (!can_skip_options(read_bytes(&in, read_u8(&in) * 8u + 6)))
            return false;
    }
    packet->fragment = packet->protocol == EXTENSION_FRAGMENT;
    packet->payload = read_rest(&in);
    return !in.failed;
}

static bool parse_ipv6(struct reader *in, struct ip_packet *out)
{
    const uint8_t *start = in->next;
    uint32_t version = read_be32(in) >> 28;
    size_t payload_size = read_be16(in);

    out->protocol = read_u8(in);
    out->hop_limit = read_u8(in);
    out->source = read_ipv6(in);
    out->destination = read_ipv6(in);
    take_payload(in, start, payload_size, out);

    /* A mapped address on the wire would pass for IPv4 in everything above, allow-lists included. */
    if (in->failed || version != 6 || address_is_ipv4(&out->source) || address_is_ipv4(&out->destination))
        return false;
    return skip_extension_headers(out);
}

bool ip_parse(struct reader *in, enum ethertype type, struct ip_packet *out)
{
    return type == ETHERTYPE_IPV4 ? parse_ipv4(in, out) : parse_ipv6(in, out);
}

static bool header_is_intact(const struct ip_packet *packet)
{
    return !address_is_ipv4(&packet->source) ||
           checksum_of(bytes_first(packet->whole, packet->whole.size - packet->payload.size)) == 0;
}

static bool source_is_possible(const struct net *net, const struct ip_packet *packet)
{
    if (address_is_none(&packet->source)) /* a host that is still checking its address */
        return packet->protocol == IP_ICMP6 && address_is_multicast6(&packet->destination);
    return address_is_unicast(&packet->source) && !interface_is_broadcast(&net->interface, &packet->source) &&
           interface_tag_of(&net->interface, &packet->source) == NO_ADDRESS_TAG;
}

static void deliver(struct net *net, const struct ip_packet *packet)
{
    if (packet->protocol == IP_TCP)
        tcp_receive(&net->tcp, packet);
    else if (packet->protocol == (address_is_ipv4(&packet->source) ? IP_ICMP : IP_ICMP6))
        icmp_receive(net, packet);
    else if (packet->protocol != IP_UDP)
        net_drop(net, NET_DROP_UNSUPPORTED);
    else if (net_is_control_core(net))
        udp_receive(net, packet);
    else
        net_hand_over(net, CONTROL_CORE, packet->frame);
}

void ip_receive(struct net *net, const struct nic_received *frame, enum ethertype type, struct reader *in)
{
    struct ip_packet packet = {.frame = frame};

    if (!ip_parse(in, type, &packet) || packet.missing > 0) {
        net_drop(net, NET_DROP_MALFORMED);
    } else if (!header_is_intact(&packet)) {
        net_drop(net, NET_DROP_CHECKSUM);
    } else if (packet.fragment) {
        net_drop(net, NET_DROP_FRAGMENT);
    } else if (!source_is_possible(net, &packet)) {
        net_drop(net, NET_DROP_BAD_SOURCE);
    } else {
        packet.local_tag = interface_tag_of(&net->interface, &packet.destination);
        deliver(net, &packet);
    }
}

static bool device_can_sum(uint8_t protocol)
{
    return protocol == IP_TCP || protocol == IP_UDP;
}

static struct checksum start_checksum(const struct address *source, const struct address *destination, uint8_t protocol,
                                      size_t size)
{
    return protocol == IP_ICMP ? (struct checksum){0} : checksum_pseudo_header(source, destination, protocol, size);
}

bool ip_verify_checksum(struct net *net, const struct ip_packet *packet)
{
    struct checksum start;

    if (packet->frame->checksum_verified && device_can_sum(packet->protocol))
        return true;
    start = start_checksum(&packet->source, &packet->destination, packet->protocol, packet->payload.size);
    if (checksum_finish(start, packet->payload) == 0)
        return true;
    net_drop(net, NET_DROP_CHECKSUM);
    return false;
}

static uint8_t hop_limit_of(const struct ip_outgoing *packet)
{
    return packet->hop_limit > 0 ? packet->hop_limit : DEFAULT_HOP_LIMIT;
}

static void write_ipv4_header(struct writer *out, const struct ip_outgoing *packet, size_t size)
{
    uint8_t *header = out->data + out->size;

    write_u8(out, 4 << 4 | IPV4_HEADER_SIZE / 4);
    write_u8(out, 0);
    write_be16(out, (uint16_t)(IPV4_HEADER_SIZE + size));
    write_be16(out, 0); /* RFC 6864 4.1: what cannot be fragmented needs no identification */
    write_be16(out, IPV4_DONT_FRAGMENT);
    write_u8(out, hop_limit_of(packet));
    write_u8(out, packet->protocol);
    write_be16(out, 0);
    write_be32(out, address_ipv4(packet->source));
    write_be32(out, address_ipv4(packet->destination));
    store_le16(header + IPV4_CHECKSUM_OFFSET, checksum_of(BYTES(header, IPV4_HEADER_SIZE)));
}

static void write_ipv6_header(struct writer *out, const struct ip_outgoing *packet, size_t size)
{
    write_be32(out, UINT32_C(6) << 28);
    write_be16(out, (uint16_t)(size + (packet->router_alert ? ROUTER_ALERT_SIZE : 0)));
    write_u8(out, packet->router_alert ? EXTENSION_HOP_BY_HOP : packet->protocol);
    write_u8(out, hop_limit_of(packet));
    write_ipv6(out, packet->source);
    write_ipv6(out, packet->destination);
    if (packet->router_alert) { /* RFC 2711: its value 0 means MLD */
        uint8_t header[ROUTER_ALERT_SIZE] = {packet->protocol, 0, EXTENSION_ROUTER_ALERT, 2, 0, 0, EXTENSION_PADN, 0};

        write_bytes(out, BYTES(header, sizeof header));
    }
}

static void write_protocol_header(const struct net *net, struct writer *out, const struct ip_outgoing *packet,
                                  size_t size, struct nic_outgoing *frame)
{
    struct checksum checksum = start_checksum(packet->source, packet->destination, packet->protocol, size);
    uint8_t *field = out->data + out->size + packet->checksum_offset;
    uint16_t value;

    if (net->options.nic->checksum_offload && device_can_sum(packet->protocol)) {
        frame->checksum_start = (uint16_t)out->size;
        frame->checksum_offset = packet->checksum_offset;
        value = checksum_fold(checksum);
    } else {
        checksum_add(&checksum, packet->header);
        checksum_add(&checksum, packet->payload[0]);
        value = checksum_finish(checksum, packet->payload[1]);
        if (value == 0 && packet->protocol == IP_UDP) /* RFC 768: there, zero means none */
            value = UINT16_MAX;
    }
    write_bytes(out, packet->header);
    ASSERT(!out->failed);
    store_le16(field, value);
}

/* Returns false if the destination is one host. */
static bool find_group_mac(const struct address *destination, struct mac *mac)
{
    const uint8_t *bytes = destination->bytes;

    if (address_is_multicast6(destination)) /* RFC 2464 7 */
        *mac = (struct mac){{0x33, 0x33, bytes[12], bytes[13], bytes[14], bytes[15]}};
    else if (address_is_ipv4(destination) && address_ipv4(destination) == UINT32_MAX)
        *mac = MAC_BROADCAST;
    else
        return false;
    return true;
}

static bool route_frame(struct net *net, const struct ip_outgoing *packet, const struct nic_outgoing *frame,
                        uint8_t *mac_field)
{
    const struct mac *mac = packet->to;
    struct mac group;

    if (!mac && find_group_mac(packet->destination, &group))
        mac = &group;
    if (!mac) {
        const struct address *next_hop = interface_next_hop(&net->interface, packet->destination);

        if (!next_hop) {
            net_drop(net, NET_DROP_NO_ROUTE);
            return true;
        }
        mac = neighbour_resolve(net, next_hop);
        if (!mac) {
            neighbour_hold(net, next_hop, frame);
            return true;
        }
    }
    memcpy(mac_field, mac->bytes, MAC_SIZE);
    return ethernet_transmit(net, frame);
}

bool ip_send(struct net *net, const struct ip_outgoing *packet)
{
    size_t size = packet->header.size + packet->payload[0].size + packet->payload[1].size;
    struct nic_outgoing frame = {.payload = {packet->payload[0], packet->payload[1]}};
    uint8_t headers[MAX_HEADERS_SIZE];
    struct writer out = writer_of(headers, sizeof headers);
    size_t largest = packet->segment_size > 0 ? packet->header.size + packet->segment_size : size;

    if (ip_header_size(packet->destination) + largest > net->interface.mtu) {
        net_drop(net, NET_DROP_FRAGMENT);
        return true;
    }
    if (address_is_ipv4(packet->destination)) {
        ethernet_write_header(net, &out, (struct mac){0}, ETHERTYPE_IPV4);
        write_ipv4_header(&out, packet, size);
    } else {
        ethernet_write_header(net, &out, (struct mac){0}, ETHERTYPE_IPV6);
        write_ipv6_header(&out, packet, size);
    }
    write_protocol_header(net, &out, packet, size, &frame);
    frame.headers = writer_bytes(&out);
    frame.segmentation =
        (struct nic_segmentation){packet->segment_size, (uint16_t)out.size, !address_is_ipv4(packet->destination)};
    return route_frame(net, packet, &frame, headers);
}
