#include "net/icmp.h"
#include "tests/unit/net/samples.h"
#include "tests/unit/support/test.h"

#define LINK_LOCAL "fe80::5054:ff:fe12:3456"
#define SLAAC      "2001:db8:1:0:5054:ff:fe12:3456"
#define STATIC     "2001:db8:1::2"
#define SOLICITED  0x40000000
#define OVERRIDE   0x20000000

static const struct samples_advertisement usual = {"fe80::1", 1800, "2001:db8:1::/64", 86400, 0};

static bool is(const struct address *address, const char *text)
{
    struct address expected = rig_address(text);

    return address_equal(address, &expected);
}

static struct wire_view expect(uint8_t type, const char *source, const char *destination)
{
    struct wire_view view = rig_take();

    require(view.ip.protocol == IP_ICMP6);
    assert_int_equal(view.ip.payload.data[0], type);
    assert_true(is(&view.ip.source, source) && is(&view.ip.destination, destination));
    return view;
}

static void start(bool configured)
{
    struct net_settings settings = {.ipv6 = true};

    if (configured) {
        settings.address6 = rig_prefix(STATIC "/64");
        settings.gateway6 = rig_address("fe80::1");
    }
    rig_start(1, 2, settings);
}

static void pass_ms(uint64_t ms)
{
    rig_advance_ms(ms);
    rig_discard();
}

/* The MAC to which we answer a distant host's ping; zeros if we do not. */
static struct mac answer_to_ping(const char *address)
{
    struct wire_host distant = rig_host("2001:db8:2::7");
    struct wire_host us = rig_us(address);
    struct mac mac = {0};

    rig_discard();
    rig_deliver(wire_ip(&distant, &us, IP_ICMP6, BYTES_OF("\x80\x00\x00\x00\x00\x00\x00\x00")));
    while (rig_waiting() > 0) {
        struct wire_view view = rig_take();

        if (view.ip.payload.data[0] == ICMP6_ECHO_REPLY)
            mac = view.to;
    }
    return mac;
}

TEST(an_address_is_joined_and_checked_before_it_is_used)
{
    struct wire_view view;

    start(false);
    view = expect(ICMP6_LISTENER_REPORT, "::", "ff02::16");
    assert_int_equal(view.ip.hop_limit, 1);
    assert_true(mac_equal(view.to, samples_group("ff02::16").mac));
    assert_bytes_equal(bytes_after(view.ip.payload, 4),
                       BYTES_OF("\0\0\0\1\2\0\0\0\xff\2\0\0\0\0\0\0\0\0\0\1\xff\x12\x34\x56"));
    view = expect(ICMP6_NEIGHBOUR_SOLICITATION, "::", "ff02::1:ff12:3456");
    assert_true(view.ip.hop_limit == 255 && view.ip.payload.size == 24);
    expect(ICMP6_ROUTER_SOLICITATION, "::", "ff02::2");

    assert_int_equal(rig_await_ms(1000), 1000);
    expect(ICMP6_LISTENER_REPORT, LINK_LOCAL, "ff02::16");
    assert_true(fake_env_logged(&rig.fake, "net: address " LINK_LOCAL "/64 (link-local)"));
    assert_false(net_is_up(rig.cores[0].net));
    for (unsigned i = 0; i < 3; i++) {
        assert_int_equal(rig_await_ms(20000), i == 0 ? 3000 : 4000u << i);
        expect(ICMP6_ROUTER_SOLICITATION, LINK_LOCAL, "ff02::2");
    }
    rig_stop();
}

TEST(a_duplicate_is_not_used_until_the_other_host_has_gone)
{
    struct wire_host other = rig_host(STATIC);
    struct wire_host everyone = samples_group("ff02::1");

    start(true);
    rig_deliver(samples_neighbour(&other, &everyone, ICMP6_NEIGHBOUR_ADVERTISEMENT, OVERRIDE, STATIC));
    assert_true(fake_env_logged(&rig.fake, "another host has the address " STATIC));
    pass_ms(60999);
    assert_false(net_is_up(rig.cores[1].net));
    pass_ms(1);
    assert_true(net_is_up(rig.cores[1].net));
    rig_stop();
}

TEST(solicitations_are_answered_and_the_address_defended)
{
    struct wire_host asker = rig_host("fe80::7");
    struct wire_host newcomer = {asker.mac, {{0}}};
    struct wire_host group = samples_group("ff02::1:ff00:2");
    struct wire_frame frame = samples_neighbour(&asker, &group, ICMP6_NEIGHBOUR_SOLICITATION, 0, STATIC);
    struct wire_view view;

    start(true);
    pass_ms(1000);
    rig_queue_frame(1, &frame);
    rig_settle();
    view = expect(ICMP6_NEIGHBOUR_ADVERTISEMENT, STATIC, "fe80::7");
    assert_int_equal(load_be32(view.ip.payload.data + 4), SOLICITED | OVERRIDE);
    assert_bytes_equal(bytes_after(view.ip.payload, 24), BYTES_OF("\x02\x01\x52\x54\x00\x12\x34\x56"));

    rig_deliver(samples_neighbour(&newcomer, &group, ICMP6_NEIGHBOUR_SOLICITATION, 0, STATIC));
    expect(ICMP6_NEIGHBOUR_ADVERTISEMENT, STATIC, "ff02::1");

    frame.data[ETHERNET_HEADER_SIZE + 7] = 254; /* it has crossed a router */
    rig_deliver(frame);
    rig_deliver(samples_neighbour(&asker, &group, ICMP6_NEIGHBOUR_SOLICITATION, 0, "2001:db8:1::3"));
    assert_int_equal(rig_waiting(), 0);
    rig_stop();
}

TEST(a_static_address_needs_no_advertisement_and_heeds_none)
{
    struct wire_host gateway = rig_host("fe80::1");
    struct wire_host distant = rig_host("2001:db8:2::7");
    struct wire_host us = rig_us(STATIC);
    struct wire_host us_locally = rig_us(LINK_LOCAL);
    struct wire_view view;

    start(true);
    rig_deliver(samples_advertisement((struct samples_advertisement){"fe80::bad", 1800, "2001:db8:2::/64", 999, 1280}));
    pass_ms(1000);
    assert_true(fake_env_logged(&rig.fake, "net: address " STATIC "/64 (static), gateway fe80::1, mtu 1500"));
    rig_deliver(wire_tcp(&distant, &us, &(struct tcp_segment){1, RIG_PORT, .flags = TCP_SYN}));
    expect(ICMP6_NEIGHBOUR_SOLICITATION, LINK_LOCAL, "ff02::1:ff00:1");
    rig_deliver(samples_neighbour(&gateway, &us_locally, ICMP6_NEIGHBOUR_ADVERTISEMENT, SOLICITED, "fe80::1"));
    view = rig_take();
    assert_true(mac_equal(view.to, gateway.mac) && view.tcp.flags == (TCP_SYN | TCP_ACK) && view.tcp.mss == 1440);
    rig_advance_ms(3600000);
    assert_int_equal(rig_waiting(), 0);
    rig_stop();
}

TEST(slaac_addresses_and_routers_last_as_long_as_advertised)
{
    struct samples_advertisement advertisement = usual;

    start(false);
    advertisement.mtu = 1400;
    rig_deliver(samples_advertisement(advertisement));
    pass_ms(1000);
    assert_true(fake_env_logged(&rig.fake, "net: address " SLAAC "/64 (slaac), gateway fe80::1, mtu 1400"));
    assert_true(mac_equal(answer_to_ping(SLAAC), rig_host("fe80::1").mac));

    /* A second router takes over only when the first has gone. It cannot cut the address short. */
    rig_deliver(samples_advertisement((struct samples_advertisement){"fe80::2", 9000, usual.prefix, 1, 0}));
    assert_true(mac_equal(answer_to_ping(SLAAC), rig_host("fe80::1").mac));
    pass_ms(7199000);
    assert_true(mac_equal(answer_to_ping(SLAAC), rig_host("fe80::2").mac));
    pass_ms(1000);
    assert_false(net_is_up(rig.cores[1].net));
    assert_true(fake_env_logged(&rig.fake, SLAAC "/64 is given up"));
    rig_stop();
}

TEST(a_router_that_stops_answering_gives_way_to_the_next)
{
    start(false);
    rig_deliver(samples_advertisement(usual));
    rig_deliver(samples_advertisement((struct samples_advertisement){"fe80::2", 1800, usual.prefix, 86400, 0}));
    pass_ms(1000);
    assert_true(mac_equal(answer_to_ping(SLAAC), rig_host("fe80::1").mac));
    pass_ms(5000);
    rig_deliver(samples_advertisement(usual));
    assert_true(mac_equal(answer_to_ping(SLAAC), rig_host("fe80::2").mac));
    rig_stop();
}

TEST(unfit_prefixes_give_no_address_and_a_flood_evicts_nothing)
{
    static const struct samples_advertisement unfit[] = {
        {"fe80::1", 1800, "2001:db8:1::/48", 999, 0},     {"fe80::1", 1800, "fe80::/64", 999, 0},
        {"fe80::1", 1800, "ff02::/64", 999, 0},           {"fe80::1", 1800, "2001:db8:1::/64", 0, 0},
        {"2001:db8::1", 1800, "2001:db8:1::/64", 999, 0},
    };

    start(false);
    for (size_t i = 0; i < ARRAY_SIZE(unfit); i++)
        rig_deliver(samples_advertisement(unfit[i]));
    pass_ms(2000);
    assert_false(net_is_up(rig.cores[0].net));

    rig_deliver(samples_advertisement(usual));
    for (unsigned i = 0; i < 100; i++) {
        char router[] = "fe80::a00";
        char prefix[] = "fd00::/64";

        router[7] = prefix[2] = (char)('0' + i / 10);
        router[8] = prefix[3] = (char)('0' + i % 10);
        rig_deliver(samples_advertisement((struct samples_advertisement){router, 1800, prefix, 999, 0}));
    }
    pass_ms(1000);
    assert_true(mac_equal(answer_to_ping(SLAAC), rig_host("fe80::1").mac));
    rig_stop();
}

TEST(listener_queries_are_answered_in_their_own_version)
{
    start(true);
    pass_ms(1000);
    rig_deliver(samples_listener_query(2));
    rig_await_ms(1000);
    assert_int_equal(expect(ICMP6_LISTENER_REPORT, LINK_LOCAL, "ff02::16").ip.payload.size, 8 + 2 * 20);
    rig_deliver(samples_listener_query(1));
    rig_await_ms(1000);
    expect(ICMP6_LISTENER_REPORT_V1, LINK_LOCAL, "ff02::1:ff12:3456");
    expect(ICMP6_LISTENER_REPORT_V1, LINK_LOCAL, "ff02::1:ff00:2");
    rig_stop();
}

TEST(a_mapped_source_cannot_pass_for_ipv4_and_fragments_are_counted)
{
    struct wire_host distant = rig_host("2001:db8:2::7");
    struct wire_host us = rig_us(STATIC);
    struct wire_frame frame = wire_tcp(&distant, &us, &(struct tcp_segment){1, RIG_PORT, .flags = TCP_SYN});
    struct address mapped = rig_address("10.0.0.7");

    start(true);
    pass_ms(1000);
    memcpy(frame.data + ETHERNET_HEADER_SIZE + 8, &mapped, sizeof mapped);
    rig_deliver(frame);
    assert_int_equal(rig_drops(NET_DROP_MALFORMED), 1);
    rig_deliver(wire_ip(&distant, &us, 44, rig_pattern(0, 40)));
    assert_int_equal(rig_drops(NET_DROP_FRAGMENT), 1);
    assert_int_equal(rig_waiting(), 0);
    rig_stop();
}
