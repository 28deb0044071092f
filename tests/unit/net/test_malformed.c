/* Good frames of every protocol, cut short and damaged at random. Their checksums are made right again,
 * so that the damage gets as far in as it can. The sanitizers watch, and the stack must still serve. */
#include <stdlib.h>

#include "net/dhcp_message.h"
#include "net/icmp.h"
#include "tests/unit/net/samples.h"
#include "tests/unit/support/test.h"

#define CORES       2
#define MAX_SAMPLES 20

static struct wire_frame samples[MAX_SAMPLES];
static unsigned sample_count;

/* What we last said on the connection, so that segments stay near enough to be let in. */
static struct tcp_segment last_sent;

static uint32_t pick(uint32_t bound)
{
    return fake_env_pick(&rig.own, bound);
}

static void add(struct wire_frame frame)
{
    require(sample_count < MAX_SAMPLES);
    samples[sample_count++] = frame;
}

static void add_family(const char *own_address, const char *other_address)
{
    struct wire_host us = rig_us(own_address);
    struct wire_host other = rig_host(other_address);
    bool ipv4 = address_is_ipv4(&us.address);
    struct tcp_segment syn = {2, RIG_PORT, 0, 0, TCP_SYN, 1000, 1460, true, 7, true, .has_timestamps = true};
    struct wire_frame quoted = wire_tcp(&us, &other, &(struct tcp_segment){RIG_PORT, 1, .flags = TCP_ACK});
    uint8_t error[8 + IPV6_HEADER_SIZE + 8] = {ipv4 ? ICMP_UNREACHABLE : ICMP6_PACKET_TOO_BIG, ipv4 ? 4 : 0, [6] = 5};
    uint8_t echo[12] = {ipv4 ? ICMP_ECHO_REQUEST : ICMP6_ECHO_REQUEST};

    memcpy(error + 8, quoted.data + ETHERNET_HEADER_SIZE, MIN(sizeof error - 8, quoted.size - ETHERNET_HEADER_SIZE));
    add(wire_tcp(&other, &us, &syn));
    add(wire_ip(&other, &us, ipv4 ? IP_ICMP : IP_ICMP6, BYTES(echo, sizeof echo)));
    add(wire_ip(&other, &us, ipv4 ? IP_ICMP : IP_ICMP6, BYTES(error, sizeof error)));
    add(wire_ip(&other, &us, IP_UDP, BYTES_OF("\x04\x00\x00\x44\x00\x09\x00\x00?")));
}

static void make_samples(void)
{
    struct wire_host gateway = rig_host("10.0.0.1");
    struct wire_host router = rig_host("fe80::1");
    struct wire_host us = rig_us("10.0.0.2");
    struct wire_host us6 = rig_us("2001:db8:1::2");

    sample_count = 0;
    add_family("10.0.0.2", "10.0.0.9");
    add_family("2001:db8:1::2", "2001:db8:1::9");
    add(wire_arp(&gateway, &us, true));
    add(samples_dhcp(DHCP_OFFER, 1, "10.0.0.2", BYTES_OF("\x34\x01\x03\x79\x06\x08\x0a\x0a\x00\x00\x01\xff")));
    add(samples_advertisement((struct samples_advertisement){"fe80::1", 30, "2001:db8:3::/64", 60, 1400}));
    add(samples_neighbour(&router, &us6, ICMP6_NEIGHBOUR_SOLICITATION, 0, "2001:db8:1::2"));
    add(samples_neighbour(&router, &us6, ICMP6_NEIGHBOUR_ADVERTISEMENT, UINT32_MAX, "fe80::1"));
    add(samples_listener_query(2));
}

static struct wire_frame damaged(struct wire_frame frame)
{
    struct reader in;
    struct ip_packet packet = {0};
    struct wire_host from = {{{2, 9}}, {{0}}};
    struct wire_host to = rig_us("::");
    uint8_t payload[WIRE_MAX_FRAME];
    size_t field;

    for (unsigned changes = pick(4); changes > 0; changes--)
        frame.data[pick((uint32_t)frame.size)] = (uint8_t)(pick(2) ? pick(256) : pick(3) - 1);
    if (pick(4) == 0)
        frame.size = pick((uint32_t)frame.size);
    in = reader_of(bytes_after(wire_bytes(&frame), ETHERNET_HEADER_SIZE - 2));
    if (pick(4) == 0 || !ip_parse(&in, read_be16(&in), &packet))
        return frame;

    from.address = packet.source;
    to.address = packet.destination;
    field = packet.protocol == IP_TCP ? TCP_CHECKSUM_OFFSET : packet.protocol == IP_UDP ? 6 : 2;
    bytes_copy(payload, packet.payload);
    store_be16(payload + field, 0);
    return wire_ip(&from, &to, packet.protocol, BYTES(payload, packet.payload.size));
}

/* Whatever we send must be well-formed. */
static void take_output(void)
{
    for (rig_settle(); rig_waiting() > 0;) {
        struct wire_view view = rig_take();

        if (view.ip.protocol == IP_TCP && view.tcp.destination_port == 1 && (view.tcp.flags & TCP_ACK))
            last_sent = view.tcp;
    }
}

static unsigned rounds(void)
{
    const char *asked = getenv("KEELMQ_TEST_SEEDS");

    return asked ? (unsigned)strtoul(asked, NULL, 10) : 5;
}

static void check_still_serving(void)
{
    struct wire_host asker = rig_host("10.0.0.77");
    struct wire_host us = rig_us("10.0.0.2");

    rig_deliver(wire_arp(&asker, &us, true));
    assert_true(mac_equal(rig_take().to, asker.mac));
    rig_stop();
}

TEST(damaged_frames_of_every_protocol_do_no_harm)
{
    struct net_settings settings = rig_static_settings();

    settings.use_dhcp = settings.ipv6 = true;
    settings.address6 = rig_prefix("2001:db8:1::2/64");
    make_samples();
    for (unsigned seed = 0; seed < rounds(); seed++) {
        rig_start(seed, CORES, settings);
        for (unsigned i = 0; i < 8000; i++) {
            struct wire_frame frame = damaged(samples[pick(sample_count)]);

            rig.fake.heap.fail_in = pick(10);
            rig_queue_frame(pick(CORES), &frame);
            rig.fake.env.now.us += pick(20000);
            take_output();
        }
        assert_true(rig_drops(NET_DROP_MALFORMED) > 500 && rig_drops(NET_DROP_CHECKSUM) > 50);
        check_still_serving();
    }
}

static uint32_t near(uint32_t sequence)
{
    return pick(2) ? sequence : sequence + pick(1u << pick(15)) - pick(1u << pick(15));
}

static struct tcp_segment wild_segment(bool timestamps)
{
    uint32_t sent_end = tcp_segment_end(&last_sent);
    struct tcp_segment segment = {
        .source_port = 1,
        .destination_port = RIG_PORT,
        .sequence = near(last_sent.acknowledgement),
        .acknowledgement = near(sent_end - pick(2) * pick(9000)),
        .flags = pick(100) == 0 ? (uint8_t)pick(32) : TCP_ACK,
        .window = (uint16_t)pick(1u << pick(17)),
        .has_timestamps = timestamps,
        .timestamp_echo = near(last_sent.timestamp),
        .sack_count = pick(TCP_MAX_SACKS),
        .data = rig_pattern(0, pick(2) * pick(1400)),
    };

    for (unsigned i = 0; i < segment.sack_count; i++)
        segment.sacks[i] = (struct sequence_range){near(last_sent.sequence - pick(2) * pick(9000)), near(sent_end)};
    return segment;
}

static void torment(struct rig_stream *stream, const struct wire_host *peer, const struct wire_host *us,
                    bool timestamps)
{
    for (unsigned i = 0; i < 300; i++) {
        struct tcp_segment segment = wild_segment(timestamps);

        rig.fake.heap.fail_in = pick(30);
        rig.device_full = pick(20) == 0;
        if (stream->stream && pick(3) == 0)
            rig_write(stream, rig_pattern(0, 1 + pick(1u << pick(14))));
        else if (stream->stream && pick(200) == 0)
            rig_close(stream);
        else if (stream->stream)
            rig_pause(stream, pick(4) == 0);
        rig_deliver(wire_tcp(peer, us, &segment));
        take_output();
        rig.device_full = false;
        rig_advance_us(pick(1u << pick(21)));
        rig_deliver(wire_arp(peer, us, false));
        take_output();
    }
}

TEST(a_peer_that_lies_in_every_field_does_no_harm)
{
    struct wire_host peer = rig_host("10.0.0.9");
    struct wire_host us = rig_us("10.0.0.2");

    for (unsigned seed = 0; seed < 16 * rounds(); seed++) {
        struct tcp_segment segment = {1,    RIG_PORT, 0,    0,        TCP_SYN,
                                      9000, 1460,     true, seed % 5, .sack_permitted = seed & 1};

        segment.has_timestamps = seed & 2;
        rig_start(seed, 1, rig_static_settings());
        rig_deliver(wire_arp(&peer, &us, true));
        rig_deliver(wire_tcp(&peer, &us, &segment));
        take_output();
        segment.flags = TCP_ACK;
        segment.sequence++;
        segment.acknowledgement = last_sent.sequence + 1;
        rig_deliver(wire_tcp(&peer, &us, &segment));
        assert_int_equal(rig.stream_count, 1);

        torment(&rig.streams[0], &peer, &us, segment.has_timestamps);

        /* Every state has a deadline. */
        rig.fake.heap.fail_in = 0;
        rig_advance_ms(3 * 3600 * MS_PER_S);
        rig_discard();
        assert_in_range(rig.fake.heap.blocks, 1, 2);
        check_still_serving();
    }
}
