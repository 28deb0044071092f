/* Each device has an address of its own, behind one router. Its TCP sends within the window and acknowledges, and
 * needs nothing else on a link that loses nothing. Checksums of TCP are offloaded, as with virtio. */
#include "bench/in_memory/stand.h"
#include "net/checksum.h"
#include "net/ip.h"
#include "net/tcp_segment.h"

#define FIRST_DEVICE  0x0b000000u
#define DEVICE_PORT   40000
#define MTU           1500
#define MSS           (MTU - IPV4_HEADER_SIZE - TCP_HEADER_SIZE)
#define WINDOW_SHIFT  7
#define ARP_HEAD_SIZE 6 /* the kinds and sizes of its addresses */
#define ARP_REPLY     2
#define IPV4_PLAIN    0x45
#define IPV4_SUM_AT   10
#define HOP_LIMIT     64

static const struct mac router_mac = {{0x02, 0, 0, 0, 0, 2}};

static bool nic_receive(struct nic *nic, struct nic_received *frame)
{
    struct stand *stand = CONTAINER_OF(nic, struct stand, nic);
    uint8_t *next = stand->inward.data + stand->inward_taken;

    if (stand->inward_taken == stand->inward.size)
        return false;
    *frame = (struct nic_received){next + sizeof(uint16_t), load_be16(next), .checksum_verified = true};
    stand->inward_taken += sizeof(uint16_t) + frame->size;
    return true;
}

static bool nic_transmit(struct nic *nic, const struct nic_outgoing *frame)
{
    struct writer *out = &CONTAINER_OF(nic, struct stand, nic)->outward;

    write_be32(out, (uint32_t)(frame->headers.size + frame->payload[0].size + frame->payload[1].size));
    write_bytes(out, frame->headers);
    write_bytes(out, frame->payload[0]);
    write_bytes(out, frame->payload[1]);
    ASSERT(!out->failed);
    return true;
}

static void nic_flush(struct nic *nic)
{
    (void)nic;
}

void wire_open(struct stand *stand)
{
    stand->nic = (struct nic){
        .mac = {0x02, 0, 0, 0, 0, 1},
        .mtu = MTU,
        .checksum_offload = true,
        .receive = nic_receive,
        .transmit = nic_transmit,
        .flush = nic_flush,
    };
}

static struct writer add_frame(struct stand *stand, enum ethertype type, size_t size)
{
    struct writer frame;

    size += ETHERNET_HEADER_SIZE;
    write_be16(&stand->inward, (uint16_t)size);
    frame = writer_of(write_room(&stand->inward, size), size);
    ASSERT(frame.data);
    write_bytes(&frame, BYTES(stand->nic.mac, MAC_SIZE));
    write_mac(&frame, router_mac);
    write_be16(&frame, type);
    return frame;
}

static void send_segment(struct stand *stand, struct device *device, uint8_t flags, struct bytes data)
{
    struct tcp_segment segment = {
        .source_port = DEVICE_PORT,
        .destination_port = (uint16_t)(stand->stage == STAGE_TLS ? stand->config.tls.port : stand->config.plain.port),
        .sequence = device->send_next,
        .acknowledgement = device->receive_next,
        .flags = flags,
        .window = UINT16_MAX,
        .mss = flags & TCP_SYN ? MSS : 0,
        .has_window_shift = flags & TCP_SYN,
        .window_shift = WINDOW_SHIFT,
    };
    uint8_t header_memory[TCP_MAX_HEADER_SIZE];
    struct bytes header = tcp_segment_write_header(&segment, header_memory);
    size_t size = IPV4_HEADER_SIZE + header.size + data.size;
    struct writer out = add_frame(stand, ETHERTYPE_IPV4, size);
    uint8_t *ip = out.data + out.size;

    write_be16(&out, IPV4_PLAIN << 8);
    write_be16(&out, (uint16_t)size);
    write_be32(&out, 0); /* no fragment */
    write_u8(&out, HOP_LIMIT);
    write_u8(&out, IP_TCP);
    write_be16(&out, 0);
    write_be32(&out, FIRST_DEVICE + (uint32_t)(device - stand->devices));
    write_be32(&out, address_ipv4(&stand->config.network.address.address));
    store_le16(ip + IPV4_SUM_AT, checksum_of(BYTES(ip, IPV4_HEADER_SIZE)));
    write_bytes(&out, header);
    write_bytes(&out, data);
    device->send_next = tcp_segment_end(&segment) + (uint32_t)data.size;
    device->owes_acknowledgement = false;
}

void wire_dial(struct stand *stand, struct device *device)
{
    send_segment(stand, device, TCP_SYN, NO_BYTES);
    device->send_edge = device->send_next;
}

void wire_reset(struct stand *stand, struct device *device)
{
    send_segment(stand, device, TCP_RST, NO_BYTES);
}

static void answer_arp(struct stand *stand, struct reader *in)
{
    struct bytes head = read_bytes(in, ARP_HEAD_SIZE);
    struct bytes asker = bytes_after(read_bytes(in, sizeof(uint16_t) + MAC_SIZE + IPV4_ADDRESS_SIZE), sizeof(uint16_t));
    struct writer out = add_frame(stand, ETHERTYPE_ARP, head.size + sizeof(uint16_t) + 2 * asker.size);

    write_bytes(&out, head);
    write_be16(&out, ARP_REPLY);
    write_mac(&out, router_mac);
    write_be32(&out, address_ipv4(&stand->config.network.gateway));
    write_bytes(&out, asker);
}

static void take_packet(struct stand *stand, struct reader *in)
{
    struct ip_packet packet;
    struct tcp_segment segment;
    struct device *device;

    ASSERT(ip_parse(in, ETHERTYPE_IPV4, &packet) && tcp_segment_parse(packet.payload, &segment));
    ASSERT(!(segment.flags & (TCP_RST | TCP_FIN)));
    device = &stand->devices[address_ipv4(&packet.destination) - FIRST_DEVICE];
    ASSERT(segment.sequence == device->receive_next || (segment.flags & TCP_SYN));

    device->window_shift = segment.flags & TCP_SYN ? segment.window_shift : device->window_shift;
    device->send_edge =
        segment.acknowledgement + ((uint32_t)segment.window << (segment.flags & TCP_SYN ? 0 : device->window_shift));
    device->receive_next = tcp_segment_end(&segment);
    device->owes_acknowledgement |= device->receive_next != segment.sequence;
    stand_wake_device(stand, device);
    if (segment.data.size > 0)
        stand_take_stream(stand, device, segment.data);
}

static void send_all(struct stand *stand, struct device *device)
{
    while (buffer_size(&device->unsent) > 0 && sequence_before(device->send_next, device->send_edge)) {
        struct bytes data = bytes_first(buffer_bytes(&device->unsent), MIN(device->send_edge - device->send_next, MSS));

        send_segment(stand, device, TCP_ACK, data);
        buffer_consume(&device->unsent, stand->outside->heap, data.size);
    }
    if (device->owes_acknowledgement)
        send_segment(stand, device, TCP_ACK, NO_BYTES);
}

bool wire_exchange(struct stand *stand)
{
    struct reader frames = reader_of(writer_bytes(&stand->outward));

    if (stand->inward_taken == stand->inward.size)
        stand->inward_taken = stand->inward.size = 0;
    while (frames.left > 0) {
        struct reader in = reader_of(bytes_after(read_prefixed32(&frames), 2 * MAC_SIZE));

        if (read_be16(&in) == ETHERTYPE_ARP)
            answer_arp(stand, &in);
        else
            take_packet(stand, &in);
    }
    stand->outward.size = 0;
    for (struct link *link; (link = list_take_first(&stand->busy_devices));)
        send_all(stand, CONTAINER_OF(link, struct device, link));
    return stand->inward.size > 0;
}
