#include "tests/unit/net/wire.h"

/* Long runs take this many times, so the sanitizers are kept out of it. */
__attribute__((no_sanitize("address", "undefined"))) static uint32_t sum_pairs(struct bytes bytes)
{
    uint32_t sum = 0;

    for (size_t i = 0; i + 1 < bytes.size; i += 2)
        sum += (uint32_t)bytes.data[i] << 8 | bytes.data[i + 1];
    return bytes.size % 2 ? sum + ((uint32_t)bytes.data[bytes.size - 1] << 8) : sum;
}

uint16_t wire_checksum(struct bytes first, struct bytes second)
{
    uint32_t sum = sum_pairs(first) + sum_pairs(second);

    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    return (uint16_t)~sum;
}

static void write_address(struct writer *out, const struct address *address)
{
    write_bytes(out, bytes_after(BYTES(address, sizeof *address), address_is_ipv4(address) ? 12 : 0));
}

static uint16_t payload_checksum(const struct address *from, const struct address *to, uint8_t protocol,
                                 struct bytes payload)
{
    uint8_t pseudo_header[IPV6_HEADER_SIZE];
    struct writer out = writer_of(pseudo_header, sizeof pseudo_header);

    if (protocol != IP_ICMP) {
        write_address(&out, from);
        write_address(&out, to);
        write_be16(&out, protocol);
        write_be16(&out, (uint16_t)payload.size);
    }
    return wire_checksum(writer_bytes(&out), payload);
}

static struct writer start_frame(struct wire_frame *frame, struct mac from, struct mac to, enum ethertype type)
{
    struct writer out = writer_of(frame->data, sizeof frame->data);

    write_mac(&out, to);
    write_mac(&out, from);
    write_be16(&out, (uint16_t)type);
    return out;
}

struct wire_frame wire_arp(const struct wire_host *from, const struct wire_host *to, bool is_request)
{
    struct wire_frame frame;
    struct writer out = start_frame(&frame, from->mac, is_request ? MAC_BROADCAST : to->mac, ETHERTYPE_ARP);

    write_bytes(&out, BYTES_OF("\x00\x01\x08\x00\x06\x04"));
    write_be16(&out, is_request ? 1 : 2);
    write_mac(&out, from->mac);
    write_address(&out, &from->address);
    write_mac(&out, is_request ? (struct mac){0} : to->mac);
    write_address(&out, &to->address);
    frame.size = out.size;
    return frame;
}

struct wire_frame wire_ip(const struct wire_host *from, const struct wire_host *to, uint8_t protocol,
                          struct bytes payload)
{
    bool ipv4 = address_is_ipv4(&to->address);
    size_t checksum_offset = protocol == IP_TCP ? TCP_CHECKSUM_OFFSET : protocol == IP_UDP ? 6 : 2;
    struct wire_frame frame;
    struct writer out = start_frame(&frame, from->mac, to->mac, ipv4 ? ETHERTYPE_IPV4 : ETHERTYPE_IPV6);
    uint8_t *header = frame.data + out.size;

    if (ipv4) {
        write_be32(&out, 0x45000000 + IPV4_HEADER_SIZE + (uint32_t)payload.size);
        write_be32(&out, 0);
        write_be32(&out, (uint32_t)IP_MAX_HOP_LIMIT << 24 | (uint32_t)protocol << 16);
    } else {
        write_be32(&out, 0x60000000);
        write_be32(&out, (uint32_t)payload.size << 16 | (uint32_t)protocol << 8 | IP_MAX_HOP_LIMIT);
    }
    write_address(&out, &from->address);
    write_address(&out, &to->address);
    if (ipv4)
        store_be16(header + 10, wire_checksum(BYTES(header, IPV4_HEADER_SIZE), NO_BYTES));
    write_bytes(&out, payload);
    ASSERT(!out.failed);
    if (payload.size >= checksum_offset + 2)
        store_be16(frame.data + out.size - payload.size + checksum_offset,
                   payload_checksum(&from->address, &to->address, protocol, payload));
    frame.size = out.size;
    return frame;
}

struct wire_frame wire_tcp(const struct wire_host *from, const struct wire_host *to, const struct tcp_segment *segment)
{
    uint8_t payload[WIRE_MAX_FRAME];
    size_t header_size = tcp_segment_write_header(segment, payload).size;

    bytes_copy(payload + header_size, segment->data);
    return wire_ip(from, to, IP_TCP, BYTES(payload, header_size + segment->data.size));
}

bool wire_parse(struct bytes frame, struct wire_view *view)
{
    struct reader in = reader_of(frame);
    struct ip_packet *ip = &view->ip;

    *view = (struct wire_view){0};
    view->to = read_mac(&in);
    view->from = read_mac(&in);
    view->type = read_be16(&in);
    if (view->type == ETHERTYPE_ARP) {
        read_skip(&in, 6);
        view->arp.is_request = read_be16(&in) == 1;
        read_skip(&in, MAC_SIZE);
        view->arp.sender = read_ipv4(&in);
        read_skip(&in, MAC_SIZE);
        view->arp.target = read_ipv4(&in);
        return !in.failed;
    }
    if (in.failed || !ip_parse(&in, view->type, ip) || ip->missing > 0)
        return false;
    if (view->type == ETHERTYPE_IPV4 && wire_checksum(bytes_first(ip->whole, IPV4_HEADER_SIZE), NO_BYTES) != 0)
        return false;
    if (payload_checksum(&ip->source, &ip->destination, ip->protocol, ip->payload) != 0)
        return false;
    return ip->protocol != IP_TCP || tcp_segment_parse(ip->payload, &view->tcp);
}

static struct wire_frame flatten(const struct nic_outgoing *outgoing)
{
    struct wire_frame frame;
    struct writer out = writer_of(frame.data, sizeof frame.data);

    write_bytes(&out, outgoing->headers);
    write_bytes(&out, outgoing->payload[0]);
    write_bytes(&out, outgoing->payload[1]);
    ASSERT(!out.failed);
    frame.size = out.size;
    if (outgoing->checksum_start > 0)
        store_be16(frame.data + outgoing->checksum_start + outgoing->checksum_offset,
                   wire_checksum(bytes_after(wire_bytes(&frame), outgoing->checksum_start), NO_BYTES));
    return frame;
}

unsigned wire_frame_count(const struct nic_outgoing *outgoing)
{
    size_t size = outgoing->headers.size + outgoing->payload[0].size + outgoing->payload[1].size;
    struct nic_segmentation cut = outgoing->segmentation;

    return cut.segment_size > 0 ? (unsigned)((size - cut.headers_size - 1) / cut.segment_size + 1) : 1;
}

static void shorten_headers(uint8_t *ip, uint8_t *tcp, bool is_ipv6, uint16_t by)
{
    uint8_t *length = ip + (is_ipv6 ? 4 : 2);
    uint32_t sum = load_be16(tcp + TCP_CHECKSUM_OFFSET) + (uint16_t)~by; /* the pseudo-header's: RFC 1624 */

    store_be16(length, load_be16(length) - by);
    store_be16(tcp + TCP_CHECKSUM_OFFSET, (uint16_t)(sum + (sum >> 16)));
    if (!is_ipv6) {
        store_be16(ip + 10, 0);
        store_be16(ip + 10, wire_checksum(BYTES(ip, IPV4_HEADER_SIZE), NO_BYTES));
    }
}

struct wire_frame wire_frame_at(const struct nic_outgoing *outgoing, unsigned index)
{
    static uint8_t whole[UINT16_MAX];
    struct writer out = writer_of(whole, sizeof whole);
    struct nic_segmentation cut = outgoing->segmentation;
    struct nic_outgoing part = *outgoing;
    uint8_t *tcp = whole + outgoing->checksum_start;
    uint32_t offset = index * cut.segment_size;
    struct bytes data;

    if (cut.segment_size == 0)
        return flatten(outgoing);
    write_bytes(&out, outgoing->headers);
    write_bytes(&out, outgoing->payload[0]);
    write_bytes(&out, outgoing->payload[1]);
    ASSERT(!out.failed && outgoing->checksum_start > 0);

    data = bytes_after(writer_bytes(&out), cut.headers_size);
    part.headers = BYTES(whole, cut.headers_size);
    part.payload[0] = bytes_first(bytes_after(data, offset), cut.segment_size);
    part.payload[1] = NO_BYTES;
    shorten_headers(whole + 14, tcp, cut.is_ipv6, (uint16_t)(data.size - part.payload[0].size));
    store_be32(tcp + 4, load_be32(tcp + 4) + offset);
    if (index + 1 < wire_frame_count(outgoing))
        tcp[13] &= (uint8_t)~(TCP_FIN | TCP_PSH);
    return flatten(&part);
}
