#include "net/dhcp_message.h"
#include "tests/unit/net/samples.h"
#include "tests/unit/support/test.h"

#define LEASE_800_S "\x33\x04\x00\x00\x03\x20"
#define MASK_24     "\x01\x04\xff\xff\xff\x00"
#define MASK_32     "\x01\x04\xff\xff\xff\xff"
#define ROUTER      "\x03\x04\x0a\x00\x00\x01"
#define USUAL       BYTES_OF(LEASE_800_S MASK_24 ROUTER "\xff")

struct request {
    uint64_t after_s;
    uint8_t type;
    uint32_t transaction;
    uint32_t own_address;
    bool broadcast;
    struct bytes options; /* after the type */
};

static void start(bool with_static_address)
{
    struct net_settings settings = with_static_address ? rig_static_settings() : (struct net_settings){0};

    settings.use_dhcp = true;
    settings.dhcp_timeout_s = 15;
    rig_start(1, 2, settings);
}

/* Waits for the next request, and meanwhile answers ARP for the server. */
static struct request next_request(void)
{
    struct wire_host server = rig_host("10.0.0.1");
    struct instant start = rig.fake.env.now;
    struct wire_view view;
    const uint8_t *message;

    do {
        rig_await_ms(1000000);
        view = rig_take();
        if (view.arp.is_request && address_equal(&view.arp.target, &server.address))
            rig_deliver(wire_arp(&server, &(struct wire_host){view.from, view.arp.sender}, false));
    } while (view.ip.protocol != IP_UDP);

    assert_int_equal(view.ip.payload.size, 8 + 300);
    assert_bytes_equal(bytes_first(view.ip.payload, 4), BYTES_OF("\x00\x44\x00\x43"));
    message = view.ip.payload.data + 8;
    assert_int_equal(address_ipv4(&view.ip.source), load_be32(message + 12));
    return (struct request){
        .after_s = instant_us_between(start, rig.fake.env.now) / US_PER_S,
        .type = message[242],
        .transaction = load_be32(message + 4),
        .own_address = load_be32(message + 12),
        .broadcast = mac_is_group(view.to),
        .options = BYTES(message + 243, 300 - 243),
    };
}

static void answer(enum dhcp_type type, struct request request, struct bytes options)
{
    rig_deliver(samples_dhcp((uint8_t)type, request.transaction, "10.0.0.50", options));
}

static void lease(struct bytes options)
{
    struct request request = next_request();

    assert_true(request.type == DHCP_DISCOVER && request.broadcast && request.own_address == 0);
    answer(DHCP_OFFER, request, options);
    request = next_request();
    assert_true(request.type == DHCP_REQUEST && request.broadcast && request.own_address == 0);
    assert_true(bytes_start_with(request.options, BYTES_OF("\x32\x04\x0a\x00\x00\x32\x36\x04\x0a\x00\x00\x01")));
    answer(DHCP_ACK, request, options);
}

static bool logged(const char *text)
{
    bool found = fake_env_logged(&rig.fake, text);

    rig.fake.log.size = 0;
    rig.fake.log.text[0] = '\0';
    return found;
}

/* Whom we ask for when `source` pings us. */
static uint32_t next_hop_to(const char *source)
{
    struct wire_host from = rig_host(source);
    struct wire_host us = rig_us("10.0.0.50");
    struct wire_view view;

    rig_discard();
    rig_deliver(wire_ip(&from, &us, IP_ICMP, BYTES_OF("\x08\x00\x00\x00\x00\x00\x00\x00")));
    view = rig_take();
    return address_ipv4(&view.arp.target);
}

TEST(a_lease_is_taken_and_renewed_without_a_word)
{
    start(false);
    assert_false(net_is_up(rig.cores[1].net));
    lease(USUAL);
    assert_true(logged("net: address 10.0.0.50/24 (dhcp), gateway 10.0.0.1, mtu 1500"));
    assert_true(net_is_up(rig.cores[1].net));
    for (unsigned i = 0; i < 3; i++) {
        struct request request = next_request();

        assert_int_equal(request.after_s, 400);
        assert_true(request.type == DHCP_REQUEST && !request.broadcast && request.own_address == 0x0a000032);
        assert_int_equal(request.options.data[0], 55); /* neither the address nor the server is named */
        answer(DHCP_ACK, request, USUAL);
    }
    assert_false(logged("net:"));
    rig_stop();
}

TEST(a_renewal_that_names_only_the_time_keeps_the_routes)
{
    start(false);
    lease(USUAL);
    assert_true(logged("(dhcp)"));
    answer(DHCP_ACK, next_request(), BYTES_OF(LEASE_800_S));
    assert_false(logged("net:"));
    assert_int_equal(next_hop_to("10.0.0.3"), 0x0a000003);
    assert_int_equal(next_request().after_s, 400);
    rig_stop();
}

TEST(a_silent_server_means_rebinding_then_the_static_address_then_a_new_lease)
{
    static const struct {
        uint64_t after_s;
        bool broadcast;
    } retries[] = {{400, false}, {150, false}, {75, false}, {60, false}, {15, true}, {60, true}};

    start(true);
    lease(USUAL);
    for (size_t i = 0; i < ARRAY_SIZE(retries); i++) {
        struct request request = next_request();

        assert_int_equal(request.after_s, retries[i].after_s);
        assert_int_equal(request.broadcast, retries[i].broadcast);
    }
    assert_int_equal(next_request().after_s, 40);
    assert_true(logged("10.0.0.50/24 is given up: its DHCP lease has run out\nnet: address 10.0.0.2/24 (static)"));
    lease(USUAL);
    assert_true(logged("10.0.0.2/24 is given up: a DHCP lease replaces it\nnet: address 10.0.0.50/24 (dhcp)"));
    rig_stop();
}

TEST(a_refused_renewal_takes_the_address_from_every_core)
{
    start(false);
    lease(USUAL);
    answer(DHCP_NAK, next_request(), NO_BYTES);
    assert_true(logged("the DHCP server refused"));
    assert_false(net_is_up(rig.cores[0].net) || net_is_up(rig.cores[1].net));
    lease(USUAL);
    assert_true(net_is_up(rig.cores[1].net));
    rig_stop();
}

TEST(without_a_server_the_static_address_comes_on_time)
{
    start(true);
    rig_advance_ms(14999);
    assert_false(net_is_up(rig.cores[0].net));
    assert_in_range(rig_waiting(), 4, 5);
    rig_advance_ms(1);
    assert_true(logged("net: address 10.0.0.2/24 (static), gateway 10.0.0.1"));
    rig_advance_ms(3600000);
    rig_discard();
    assert_in_range(next_request().after_s, 0, 40);
    rig_stop();
}

TEST(a_server_that_offers_and_then_fails_is_not_hammered)
{
    start(false);
    answer(DHCP_OFFER, next_request(), USUAL);
    for (unsigned i = 0; i < 4; i++)
        assert_int_equal(next_request().type, DHCP_REQUEST);
    for (unsigned i = 0; i < 4; i++) {
        struct request request = next_request();

        assert_true(request.type == DHCP_DISCOVER && request.after_s >= (1u << i) / 2);
        answer(DHCP_OFFER, request, USUAL);
        answer(DHCP_NAK, next_request(), NO_BYTES);
    }
    rig_stop();
}

TEST(classless_routes_replace_the_router_and_may_come_in_parts)
{
    start(false);
    lease(BYTES_OF(LEASE_800_S MASK_32 ROUTER
                   "\x1a\x02\x05\xb4"
                   "\x79\x0c\x20\xac\x1f\x01\x01\x00\x00\x00\x00\x00\xac\x1f"
                   "\x79\x10\x01\x01\x10\xc0\xa8\x0a\x00\x00\x09\x09\x0a\x80\x00\x00\x00\x00"));
    assert_true(logged("net: address 10.0.0.50/32 (dhcp), gateway 172.31.1.1, mtu 1460"));
    assert_int_equal(next_hop_to("10.0.0.3"), 0xac1f0101);
    assert_int_equal(next_hop_to("192.168.7.7"), 0x0a000009);
    assert_int_equal(next_hop_to("10.200.0.1"), 0x0ac80001);
    rig_stop();
}

TEST(options_may_stand_in_the_file_name)
{
    start(false);
    lease(BYTES_OF(LEASE_800_S MASK_24 "\x34\x01\x01"));
    assert_true(logged("gateway none, mtu 1400"));
    rig_stop();
}

TEST(bad_offers_are_ignored)
{
    const struct bytes malformed[] = {
        BYTES_OF("\x01\x04\xff\x00\xff\x00"),
        BYTES_OF("\x01\x04\xff"),
        BYTES_OF("\x79\x09\x21\x01\x01\x01\x01\x01\x01\x01\x01"),
        BYTES_OF("\x79\x03\x00\x0a\x00"),
    };
    struct request request;

    start(false);
    request = next_request();
    for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
        answer(DHCP_OFFER, request, malformed[i]);
    answer(DHCP_ACK, request, USUAL);
    rig_deliver(samples_dhcp(DHCP_OFFER, request.transaction + 1, "10.0.0.50", USUAL));
    rig_deliver(samples_dhcp(DHCP_OFFER, request.transaction, "127.0.0.1", USUAL));
    assert_int_equal(rig_drops(NET_DROP_MALFORMED), ARRAY_SIZE(malformed));
    assert_int_equal(rig_waiting(), 0);
    assert_false(net_is_up(rig.cores[0].net));
    rig_stop();
}
