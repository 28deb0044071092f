/* The network stack, from Ethernet to TCP. Whatever it sends must be well-formed, which rig_take checks. */
#include "net/dhcp_message.h"
#include "net/icmp.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/net/samples.h"

#define FRAME_MAX      1514
#define UDP_SIZE       8
#define TRANSACTION_AT (UDP_SIZE + 4)
#define PEER_PORT      1
#define FIRST_SEQUENCE 0xffffff00u

static struct tcp_segment latest; /* to PEER_PORT */
static uint32_t transaction;
static unsigned replies;

static void take_output(void)
{
    for (rig_settle(); rig_waiting() > 0; replies++) {
        struct wire_view view = rig_take();

        if (view.ip.protocol == IP_UDP && view.ip.payload.size == UDP_SIZE + DHCP_REQUEST_SIZE)
            transaction = load_be32(view.ip.payload.data + TRANSACTION_AT);
        if (view.ip.protocol == IP_TCP && (view.tcp.flags & TCP_ACK))
            latest = view.tcp;
    }
}

/* Makes the checksums right, and DHCP's transaction 0 the current one. */
static void mend(struct wire_frame *frame)
{
    uint8_t *header = frame->data + ETHERNET_HEADER_SIZE;
    struct reader in = reader_of(bytes_after(wire_bytes(frame), ETHERNET_HEADER_SIZE - 2));
    uint16_t type = read_be16(&in);
    struct ip_packet packet;

    if (type == ETHERTYPE_IPV4) {
        store_be16(header + 10, 0);
        store_be16(header + 10, wire_checksum(BYTES(header, header[0] % 16 * 4), NO_BYTES));
    }
    if ((type != ETHERTYPE_IPV4 && type != ETHERTYPE_IPV6) || !ip_parse(&in, type, &packet))
        return;

    size_t field = packet.protocol == IP_TCP ? TCP_CHECKSUM_OFFSET : packet.protocol == IP_UDP ? 6 : 2;
    struct wire_host from = {.address = packet.source};
    struct wire_host to = {.address = packet.destination};
    struct wire_frame model;
    uint8_t *payload;

    if (packet.payload.size < field + 2)
        return;
    payload = frame->data + (packet.payload.data - frame->data);
    if (packet.protocol == IP_UDP && packet.payload.size >= TRANSACTION_AT + 4)
        store_be32(payload + TRANSACTION_AT, load_be32(payload + TRANSACTION_AT) ^ transaction);
    store_be16(payload + field, 0);
    model = wire_ip(&from, &to, packet.protocol, packet.payload);
    memcpy(payload + field, model.data + model.size - packet.payload.size + field, 2);
}

/* Each part is a byte that says how long to wait first, and a frame. */
static bool run_frames(struct bytes input)
{
    struct net_settings settings = rig_static_settings();
    unsigned answered = 0;

    settings.use_dhcp = input.size > 0 && input.data[0] % 2;
    settings.dhcp_timeout_s = 15;
    settings.ipv6 = true;
    settings.address6 = rig_prefix("2001:db8::2/64");
    rig_start(1, 1, settings);
    while (input.size > 0) {
        struct reader in = reader_of(fuzz_take_part(&input));
        uint8_t wait = read_u8(&in);
        struct wire_frame frame = {.size = MIN(in.left, (size_t)FRAME_MAX)};

        read_copy(&in, frame.data, frame.size);
        rig_advance_ms((uint64_t)wait * wait);
        take_output();
        mend(&frame);
        replies = 0;
        rig_deliver(frame);
        take_output();
        answered += replies;
    }
    rig_stop();
    return answered > 0;
}

static void add_frame(struct writer *out, uint8_t wait, struct wire_frame frame)
{
    write_u8(out, wait);
    write_bytes(out, wire_bytes(&frame));
    write_bytes(out, BYTES_OF(NEXT));
}

static void add_transports(struct writer *out, const struct wire_host *peer, const struct wire_host *us)
{
    bool is_ipv4 = address_is_ipv4(&us->address);
    uint8_t icmp = is_ipv4 ? IP_ICMP : IP_ICMP6;
    struct tcp_segment syn = {PEER_PORT, RIG_PORT, 0, 0, TCP_SYN, 999, 1400, true, 2, true, .has_timestamps = true};
    struct wire_frame ours = wire_tcp(us, peer, &(struct tcp_segment){RIG_PORT, PEER_PORT, .flags = TCP_ACK});
    uint8_t message[64] = {is_ipv4 ? ICMP_ECHO_REQUEST : ICMP6_ECHO_REQUEST};

    add_frame(out, 0, wire_tcp(peer, us, &syn));
    add_frame(out, 0, wire_ip(peer, us, icmp, BYTES(message, 16)));
    store_be64(message, is_ipv4 ? 0x0304000000000500 : 0x0200000000000500); /* the path takes 1280 bytes */
    bytes_copy(message + 8, bytes_first(bytes_after(wire_bytes(&ours), ETHERNET_HEADER_SIZE), sizeof message - 8));
    add_frame(out, 0, wire_ip(peer, us, icmp, BYTES(message, sizeof message)));
    fuzz_seed(writer_bytes(out));
    out->size = 0;
}

static void sow_frames(void)
{
    struct bytes lease = BYTES_OF("\x33\4\0\0\0\x78\x01\4\xff\xff\xff\0\x03\4\x0a\0\0\1\xff");
    struct writer out = fuzz_writer(FUZZ_INPUT_MAX);
    struct wire_host peer = rig_host("10.0.0.9");
    struct wire_host us = rig_us("10.0.0.2");

    add_frame(&out, 0, wire_arp(&peer, &us, true));
    add_transports(&out, &peer, &us);

    peer = rig_host("2001:db8::9");
    us = rig_us("2001:db8::2");
    add_frame(&out, 60, samples_neighbour(&peer, &us, ICMP6_NEIGHBOUR_SOLICITATION, 0, "2001:db8::2"));
    add_frame(&out, 0, samples_advertisement((struct samples_advertisement){"fe80::1", 9, "2001:db8:3::/64", 9, 1300}));
    add_frame(&out, 0, samples_listener_query(2));
    add_frame(&out, 0, samples_neighbour(&peer, &us, ICMP6_NEIGHBOUR_ADVERTISEMENT, UINT32_MAX, "2001:db8::9"));
    add_transports(&out, &peer, &us);

    add_frame(&out, 45, samples_dhcp(DHCP_OFFER, 0, "10.0.0.2", lease));
    add_frame(&out, 0, samples_dhcp(DHCP_ACK, 0, "10.0.0.2", lease));
    add_frame(&out, 255, samples_dhcp(DHCP_NAK, 0, "10.0.0.2", BYTES_OF("\xff")));
    fuzz_seed(writer_bytes(&out));
}

FUZZ_TARGET(frames, sow_frames, run_frames, 2000)

/* What happens before a segment. Its numbers are counted from those of the stack's latest. */
struct PACKED step {
    uint8_t wait;
    uint8_t hundreds_written;
    uint8_t deed; /* 1 pauses, 2 closes, and above 127 an allocation fails */
    uint8_t flags;
    uint16_t window;
    int16_t sequence;
    int16_t acknowledgement;
    uint8_t tens_sent;
    uint8_t sack_count;
    int16_t sacks[2][2];
};

/* Each byte follows from its sequence number. */
static struct bytes stream_at(uint32_t sequence, size_t size)
{
    struct writer out = fuzz_writer(size);

    while (out.size < size)
        write_u8(&out, (uint8_t)(sequence++ * 2654435761u >> 24));
    return writer_bytes(&out);
}

static struct tcp_segment segment_of(const struct step *step, bool has_timestamps)
{
    uint32_t end = tcp_segment_end(&latest);
    struct tcp_segment segment = {
        PEER_PORT,
        RIG_PORT,
        latest.acknowledgement + (uint32_t)step->sequence,
        end + (uint32_t)step->acknowledgement,
        step->flags,
        step->window,
        .has_timestamps = has_timestamps,
        .timestamp_echo = latest.timestamp,
        .sack_count = step->sack_count % 3,
    };

    segment.data = stream_at(segment.sequence, step->tens_sent % 140 * 10);
    for (unsigned i = 0; i < segment.sack_count; i++)
        segment.sacks[i] =
            (struct sequence_range){end + (uint32_t)step->sacks[i][0], end + (uint32_t)step->sacks[i][1]};
    return segment;
}

/* Another SYN would begin the stream elsewhere. So would an ACK with both numbers moved, since the peer's first number
 * is added to the cookie. */
static void keep_first_sequence(struct step *step)
{
    step->flags &= ~TCP_SYN;
    if (step->sequence != 0)
        step->acknowledgement = 0;
}

static void act(struct rig_stream *stream, const struct step *step)
{
    if (step->hundreds_written > 0)
        rig_write(stream, rig_pattern(0, step->hundreds_written % 128 * 100 + 1));
    if (step->deed == 2)
        rig_close(stream);
    else
        rig_pause(stream, step->deed == 1);
}

/* The first byte chooses the options of a connection, and steps follow. Each byte must be delivered in its place. */
static bool run_tcp(struct bytes input)
{
    struct reader in = reader_of(input);
    uint8_t options = read_u8(&in);
    struct tcp_segment syn = {PEER_PORT,
                              RIG_PORT,
                              FIRST_SEQUENCE,
                              0,
                              TCP_SYN,
                              9000,
                              1460,
                              true,
                              options >> 4,
                              options & 1,
                              .has_timestamps = options & 2};
    struct wire_host peer = rig_host("10.0.0.9");
    struct wire_host us = rig_us("10.0.0.2");
    struct rig_stream *stream = &rig.streams[0];
    struct bytes received;

    rig_start(1, 1, rig_static_settings());
    rig_deliver(wire_arp(&peer, &us, true));
    rig_deliver(wire_tcp(&peer, &us, &syn));
    take_output();
    for (unsigned steps = 0; in.left >= sizeof(struct step) && steps < 40; steps++) {
        struct tcp_segment segment;
        struct step step;

        read_copy(&in, &step, sizeof step);
        rig.fake.heap.fail_in = step.deed > 127 ? step.deed % 8 : 0;
        if (rig.stream_count == 0)
            keep_first_sequence(&step);
        if (stream->stream)
            act(stream, &step);
        rig_advance_ms((uint64_t)step.wait * step.wait / 8);
        rig_deliver(wire_arp(&peer, &us, false));
        take_output();
        segment = segment_of(&step, syn.has_timestamps);
        rig_deliver(wire_tcp(&peer, &us, &segment));
        take_output();
    }
    received = buffer_bytes(&stream->received);
    if (rig.stream_count == 1)
        assert_bytes_equal(received, stream_at(FIRST_SEQUENCE + 1, received.size));
    rig_stop();
    return received.size > 0;
}

static void sow_tcp(void)
{
    static const struct step steps[] = {
        {0, 0, 0, TCP_ACK, 9000, .tens_sent = 3},
        {1, 0, 0, TCP_ACK, 9000, .sequence = 50, .tens_sent = 3},
        {1, 80, 0, TCP_ACK, 9000, 0, -8001, 6, 1, {{-5000, 0}}},
        {99, 0, 1, TCP_ACK, 0, .tens_sent = 1},
        {1, 0, 2, TCP_ACK | TCP_FIN, .window = 9000},
    };
    struct writer out = fuzz_writer(1 + sizeof steps);

    write_u8(&out, 3);
    write_bytes(&out, BYTES(steps, sizeof steps));
    fuzz_seed(writer_bytes(&out));
}

FUZZ_TARGET(tcp, sow_tcp, run_tcp, 2000)
