/* Ethernet, ARP, the neighbour cache, IPv4, ICMP and UDP. */
#include "net/checksum.h"
#include "net/neighbour.h"
#include "tests/unit/net/rig.h"
#include "tests/unit/support/test.h"

#define ECHO BYTES_OF("\x08\x00\x00\x00\x12\x34\x00\x01ping!")

static struct wire_host us;
static struct wire_host gateway;
static struct wire_host distant;

static void start(unsigned cores, struct net_settings settings)
{
    us = rig_us("10.0.0.2");
    gateway = rig_host("10.0.0.1");
    distant = (struct wire_host){gateway.mac, rig_address("198.51.100.7")};
    rig_start(1, cores, settings);
    rig_discard();
}

static void ping_from(const struct wire_host *host, unsigned core)
{
    struct wire_frame frame = wire_ip(host, &us, IP_ICMP, ECHO);

    rig_queue_frame(core, &frame);
    rig_settle();
}

static void expect_question(const struct wire_host *about, struct mac to)
{
    struct wire_view view = rig_take();

    assert_true(view.arp.is_request && address_equal(&view.arp.target, &about->address) && mac_equal(view.to, to));
}

static void expect_echo_reply(const struct wire_host *to)
{
    struct wire_view view = rig_take();

    require(view.ip.protocol == IP_ICMP && view.ip.payload.data[0] == 0);
    assert_true(mac_equal(view.to, to->mac) && address_equal(&view.ip.destination, &to->address));
    assert_bytes_equal(bytes_after(view.ip.payload, 4), bytes_after(ECHO, 4));
}

static void resolve_gateway(unsigned core)
{
    ping_from(&distant, core);
    expect_question(&gateway, MAC_BROADCAST);
    rig_deliver(wire_arp(&gateway, &us, false));
    expect_echo_reply(&distant);
}

TEST(checksums_agree_with_the_slow_way_at_every_size_and_cut)
{
    uint8_t ones[200];

    memset(ones, 0xff, sizeof ones);
    for (size_t size = 0; size < sizeof ones; size++) {
        struct bytes samples[] = {rig_pattern(size, size), BYTES(ones, size)};

        for (size_t cut = 0; cut < 2 * size + 2; cut++) {
            struct bytes bytes = samples[cut % 2];
            struct checksum checksum = {0};

            checksum_add(&checksum, bytes_first(bytes, cut / 2));
            assert_int_equal(__builtin_bswap16(checksum_finish(checksum, bytes_after(bytes, cut / 2))),
                             wire_checksum(bytes, NO_BYTES));
        }
    }
}

TEST(the_address_is_logged_announced_and_answered_for)
{
    struct wire_host other = rig_host("10.0.0.3");
    struct wire_host twin = rig_host("10.0.0.2");
    struct wire_view view;

    us = rig_us("10.0.0.2");
    rig_start(1, 2, rig_static_settings());
    assert_true(fake_env_logged(&rig.fake, "net: address 10.0.0.2/24 (static), gateway 10.0.0.1, mtu 1500"));
    assert_true(net_is_up(rig.cores[0].net) && net_is_up(rig.cores[1].net));
    expect_question(&us, MAC_BROADCAST);

    rig_queue_frame(1, (struct wire_frame[]){wire_arp(&other, &us, true)});
    rig_settle();
    view = rig_take();
    assert_true(!view.arp.is_request && address_equal(&view.arp.sender, &us.address) && mac_equal(view.to, other.mac));

    rig_deliver(wire_arp(&twin, &other, true));
    assert_int_equal(rig_waiting(), 0);
    assert_true(fake_env_logged(&rig.fake, "02:00:0a:00:00:02 also uses our address 10.0.0.2"));
    rig_stop();
}

TEST(a_few_frames_wait_for_a_neighbour_on_any_core)
{
    const size_t held = NEIGHBOUR_HELD_BYTES / 1000;
    uint8_t echo[1000 - ETHERNET_HEADER_SIZE - IPV4_HEADER_SIZE] = {8};

    for (unsigned core = 0; core < 2; core++) {
        start(2, rig_static_settings());
        for (size_t i = 0; i < held + 2; i++)
            rig_queue_frame(core, (struct wire_frame[]){wire_ip(&distant, &us, IP_ICMP, BYTES(echo, sizeof echo))});
        rig_settle();
        expect_question(&gateway, MAC_BROADCAST);
        assert_int_equal(rig_await_ms(1000), 1000);
        expect_question(&gateway, MAC_BROADCAST);
        rig_deliver(wire_arp(&gateway, &us, false));
        for (size_t i = 0; i < held; i++)
            assert_true(mac_equal(rig_take().to, gateway.mac));
        assert_int_equal(rig_waiting(), 0);
        assert_int_equal(rig_drops(NET_DROP_NO_NEIGHBOUR), 2);
        rig_stop();
    }
}

TEST(a_stale_neighbour_serves_while_it_is_checked_and_then_is_forgotten)
{
    size_t blocks;

    start(1, rig_static_settings());
    blocks = rig.fake.heap.blocks;
    resolve_gateway(0);
    rig_advance_ms(30000);
    ping_from(&distant, 0);
    expect_question(&gateway, gateway.mac);
    expect_echo_reply(&distant);
    rig_advance_ms(10000);
    expect_question(&gateway, gateway.mac);
    for (unsigned i = 0; i < 3; i++)
        expect_question(&gateway, MAC_BROADCAST);
    assert_int_equal(rig_waiting(), 0);
    assert_int_equal(rig.fake.heap.blocks, blocks);
    rig_stop();
}

TEST(a_gateway_that_moves_is_followed_by_every_core)
{
    start(3, rig_static_settings());
    resolve_gateway(2);
    gateway.mac.bytes[1] = 0x77;
    distant.mac = gateway.mac;
    rig_deliver(wire_arp(&gateway, &gateway, true));
    ping_from(&distant, 2);
    expect_echo_reply(&distant);
    rig_stop();
}

TEST(no_flood_evicts_the_gateway_or_grows_the_cache_for_ever)
{
    const size_t table_blocks = 6; /* five pages of buckets, and their directory */
    struct net_settings settings = rig_static_settings();

    settings.address = rig_prefix("10.0.0.2/8");
    start(1, settings);
    resolve_gateway(0);
    for (uint32_t i = 0; i < 2 * NEIGHBOURS_MAX; i++) {
        struct wire_host stranger = {{{2, 1}}, address_from_ipv4(0x0a010000 + i)};
        struct tcp_segment syn = {1, RIG_PORT, .flags = TCP_SYN};

        rig_deliver(i % 4 ? wire_arp(&stranger, &us, true) : wire_tcp(&stranger, &us, &syn));
        rig_discard();
    }
    assert_in_range(rig.fake.heap.blocks, NEIGHBOURS_MAX,
                    NEIGHBOURS_MAX + 2 * NEIGHBOURS_UNRESOLVED_MAX + 1 + table_blocks);
    ping_from(&distant, 0);
    expect_echo_reply(&distant);
    rig_stop();
}

TEST(a_gateway_outside_a_single_address_is_on_the_link)
{
    start(1, (struct net_settings){.address = rig_prefix("10.0.0.2/32"), .gateway = rig_address("172.31.1.1")});
    gateway.address = rig_address("172.31.1.1");
    distant.address = rig_address("10.0.0.3");
    resolve_gateway(0);
    rig_stop();
}

TEST(pings_are_answered_within_a_limit)
{
    start(1, rig_static_settings());
    resolve_gateway(0);
    for (unsigned i = 0; i < 100; i++)
        ping_from(&distant, 0);
    assert_int_equal(rig_waiting(), 49);
    assert_int_equal(rig_drops(NET_DROP_RATE_LIMITED), 51);
    rig_discard();
    rig_advance_ms(1);
    ping_from(&distant, 0);
    expect_echo_reply(&distant);
    rig_stop();
}

TEST(a_closed_udp_port_is_unreachable)
{
    struct wire_frame frame;
    struct wire_view view;

    start(2, rig_static_settings());
    resolve_gateway(0);
    frame = wire_ip(&distant, &us, IP_UDP, BYTES_OF("\x04\x00\x00\x35\x00\x09\x00\x00?"));
    rig_queue_frame(1, &frame);
    rig_settle();
    view = rig_take();
    assert_bytes_equal(bytes_first(view.ip.payload, 2), BYTES_OF("\x03\x03"));
    assert_bytes_equal(bytes_after(view.ip.payload, 8), bytes_after(wire_bytes(&frame), ETHERNET_HEADER_SIZE));
    rig_stop();
}

TEST(each_bad_frame_is_counted_by_its_cause)
{
    static const struct {
        size_t offset;
        const char *bytes;
        enum net_drop cause;
    } cases[] = {
        {0, "\x02", NET_DROP_NOT_FOR_US},       {6, "\x01", NET_DROP_BAD_SOURCE},   {12, "\x81", NET_DROP_UNSUPPORTED},
        {12, "\x86\xdd", NET_DROP_UNSUPPORTED}, {14, "\x65", NET_DROP_MALFORMED},   {14, "\x44", NET_DROP_MALFORMED},
        {14, "\x4f", NET_DROP_MALFORMED},       {17, "\x13", NET_DROP_MALFORMED},   {17, "\x22", NET_DROP_MALFORMED},
        {17, "\x1b", NET_DROP_MALFORMED},       {20, "\x20", NET_DROP_FRAGMENT},    {21, "\x01", NET_DROP_FRAGMENT},
        {23, "\x2f", NET_DROP_UNSUPPORTED},     {23, "\x3a", NET_DROP_UNSUPPORTED}, {24, "\x55", NET_DROP_CHECKSUM},
        {26, "\x7f", NET_DROP_BAD_SOURCE},      {26, "\xe0", NET_DROP_BAD_SOURCE},  {29, "\xff", NET_DROP_BAD_SOURCE},
        {29, "\x02", NET_DROP_BAD_SOURCE},      {33, "\x09", NET_DROP_NOT_FOR_US},  {33, "\xff", NET_DROP_NOT_FOR_US},
        {42, "P", NET_DROP_CHECKSUM},
    };

    start(1, rig_static_settings());
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct wire_frame frame = wire_ip(&gateway, &us, IP_ICMP, ECHO);
        uint8_t *header = frame.data + ETHERNET_HEADER_SIZE;
        uint64_t before = rig_drops(cases[i].cause);

        store_be16(header + 10, 0);
        bytes_copy(frame.data + cases[i].offset, bytes_from_string(cases[i].bytes));
        if (load_be16(header + 10) == 0)
            store_be16(header + 10, wire_checksum(BYTES(header, IPV4_HEADER_SIZE), NO_BYTES));
        rig_deliver(frame);
        if (rig_drops(cases[i].cause) != before + 1 || rig_waiting() > 0)
            fail_msg("case %zu is not dropped as %s", i, net_drop_name(cases[i].cause));
    }
    for (enum net_drop cause = 0; cause < NET_DROP_COUNT; cause++)
        assert_non_null(net_drop_name(cause));
    rig_stop();
}

TEST(a_core_gets_the_address_once_the_relay_has_room)
{
    struct net_settings settings = rig_static_settings();

    settings.use_dhcp = true;
    settings.dhcp_timeout_s = 1;
    start(2, settings);
    rig.relay_full = true;
    rig_advance_ms(1100);
    assert_true(net_is_up(rig.cores[0].net) && !net_is_up(rig.cores[1].net));
    rig.relay_full = false;
    rig_advance_ms(1);
    assert_true(net_is_up(rig.cores[1].net));
    rig_stop();
}
