#include "crypto/password.h"
#include "edge/review.h"
#include "mqtt/packet.h"
#include "tests/unit/edge/edge_rig.h"

#define LOGIN(name, password)                      \
    "\x10\x17\x00\x04MQTT\x04\xc2\x00\x3c\x00\x01" \
    "c"                                            \
    "\x00\x03" name "\x00\x03" password

#define PROXY_SIGNATURE "\r\n\r\n\0\r\nQUIT\n"

/* From the given address, and the port of the rig's first client. */
#define PROXY_IPV4(source) PROXY_SIGNATURE "\x21\x11\x00\x0f" source "\x0a\x00\x00\x63\x9c\x40\x07\x5b\x04\x00\x00"

static struct rig_client *attempt(const char *address, struct bytes input)
{
    struct rig_client *client = edge_rig_open(address, RIG_PLAIN_PORT);

    require(client);
    edge_rig_receive(client, input, 5);
    return client;
}

TEST(an_outsider_is_ignored_on_plain_ports_only)
{
    edge_rig_configure();
    edge_rig_start();
    assert_int_equal(edge_rig_knock("192.0.2.1", RIG_PLAIN_PORT), ADMISSION_IGNORE);
    assert_int_equal(edge_rig_knock("192.0.2.1", RIG_WEBSOCKET_PORT), ADMISSION_IGNORE);
    assert_int_equal(edge_rig_knock("192.0.2.1", 8883), ADMISSION_ACCEPT);
    assert_int_equal(edge_rig_knock("10.1.2.3", RIG_PLAIN_PORT), ADMISSION_ACCEPT);
    assert_int_equal(edge_rig_knock("10.1.2.3", 22), ADMISSION_NO_LISTENER);
    edge_rig_stop();
}

TEST(arrivals_are_bounded_for_each_address_and_for_the_core)
{
    struct config *config = edge_rig_configure();
    struct rig_client *first;

    config->limits.handshakes_per_address = 2;
    config->limits.handshakes_per_core = 5;
    edge_rig_start();
    first = edge_rig_open("10.0.0.1", RIG_PLAIN_PORT);
    assert_non_null(edge_rig_open("10.0.0.1", RIG_PLAIN_PORT));
    assert_int_equal(edge_rig_knock("10.0.0.1", RIG_PLAIN_PORT), ADMISSION_BUSY);

    assert_non_null(edge_rig_open("2001:db8::1", 8883));
    assert_non_null(edge_rig_open("2001:db8::2", 8883));
    assert_int_equal(edge_rig_knock("2001:db8::3", 8883), ADMISSION_BUSY);

    assert_non_null(edge_rig_open("10.0.0.2", RIG_PLAIN_PORT));
    assert_int_equal(edge_rig_knock("10.0.0.3", RIG_PLAIN_PORT), ADMISSION_BUSY);

    edge_rig_receive(first, BYTES_OF(CONNECT_V4), SIZE_MAX);
    assert_int_equal(edge_rig_knock("10.0.0.1", RIG_PLAIN_PORT), ADMISSION_ACCEPT);
    edge_rig_stop();
}

TEST(silent_arrivals_give_up_their_places_and_only_the_oldest_are_closed)
{
    struct rig_client *silent[5];

    edge_rig_configure()->limits.handshakes_per_core = 1;
    edge_rig_start();
    for (size_t i = 0; i < ARRAY_SIZE(silent); i++) {
        silent[i] = edge_rig_open("10.0.0.1", RIG_PLAIN_PORT);
        require(silent[i]);
        edge_rig_wait_ms(999);
        edge_rig_receive(silent[i], bytes_first(BYTES_OF(CONNECT_V4), 1), 1);
        assert_int_equal(edge_rig_knock("10.0.0.2", RIG_PLAIN_PORT), ADMISSION_BUSY);
        edge_rig_wait_ms(1);
    }
    assert_true(silent[0]->is_closed);
    assert_int_equal(edge_rig_ended(EDGE_DISPLACED), 1);

    edge_rig_receive(silent[1], bytes_after(BYTES_OF(CONNECT_V4), 1), SIZE_MAX);
    assert_true(silent[1]->is_open);
    edge_rig_wait_ms(15000);
    assert_int_equal(edge_rig_ended(EDGE_TOO_SLOW), 3);
    edge_rig_stop();
}

TEST(at_the_limit_or_short_of_memory_newcomers_wait_and_the_rest_are_served)
{
    struct rig_client *client;

    edge_rig_configure()->limits.connections = 2;
    edge_rig_start();
    client = edge_rig_connect(0);
    edge_rig_connect(0);
    assert_int_equal(edge_rig_knock("10.0.0.2", 8883), ADMISSION_BUSY);
    edge_rig_end(&edge_rig.clients[1], STREAM_RESET);
    assert_int_equal(edge_rig_knock("10.0.0.2", 8883), ADMISSION_ACCEPT);

    edge_rig.fake.heap.heap.capacity = edge_rig.fake.heap.used + 8 * KIB;
    assert_int_equal(edge_rig_knock("10.0.0.2", 8883), ADMISSION_BUSY);
    edge_rig_receive(client, BYTES_OF(PINGREQ), 1);
    assert_bytes_equal(buffer_bytes(&client->packets), BYTES_OF(PINGREQ));
    edge_rig_stop();
}

TEST(a_bad_first_packet_is_refused_in_the_form_of_its_version)
{
    const struct {
        struct bytes input;
        struct bytes reply;
    } cases[] = {
        {BYTES_OF("GET / HTTP/1.1\r\n"), NO_BYTES},
        {BYTES_OF(PINGREQ), NO_BYTES},
        {BYTES_OF("\x10\xff\xff\xff\xff"), NO_BYTES},
        {BYTES_OF("\x10\x0c\x00\x04MQTT\x09\x02\x00\x3c\x00\x00"), BYTES_OF("\x20\x02\x00\x01")},
        {BYTES_OF("\x10\x11\x00\x04MQTT\x05\x02\x00\x3c\x04\x15\x00\x01x\x00\x00"), BYTES_OF("\x20\x03\x00\x8c\x00")},
        {BYTES_OF("\x10\xff\xff\x7f\x00\x04MQTT\x05\x02\x00\x3c"), BYTES_OF("\x20\x03\x00\x95\x00")},
    };

    edge_rig_configure();
    edge_rig_start();
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct rig_client *client = edge_rig_open("10.0.0.1", RIG_PLAIN_PORT);

        edge_rig_receive(client, cases[i].input, SIZE_MAX);
        assert_true(client->is_closed && !client->is_open);
        assert_bytes_equal(buffer_bytes(&client->sent), cases[i].reply);
    }
    edge_rig_stop();
}

static void start_with_ann(void)
{
    static char hash_memory[256];
    static struct config_user ann;
    struct config *config = edge_rig_configure();
    struct writer hash = writer_of(hash_memory, sizeof hash_memory);

    require(password_hash(&hash, BYTES_OF("yes"), 1200, edge_rig.own.env.random));
    ann = (struct config_user){BYTES_OF("ann"), writer_bytes(&hash), ROLE_SERVICE};
    config->user = (struct config_user_list){&ann, 1};
    config->plain.auth = PLAIN_AUTH_PASSWORD;
    config->limits.login_failures = 3;
    edge_rig_start();
}

TEST(a_login_keeps_what_came_behind_its_connect_and_is_plain_whatever_its_role)
{
    struct rig_client *client;

    start_with_ann();
    client = attempt("10.0.0.1", BYTES_OF(LOGIN("ann", "yes") PINGREQ));
    assert_string_equal(client->identity, "plain user:ann 10.0.0.1");
    assert_bytes_equal(buffer_bytes(&client->packets), BYTES_OF(LOGIN("ann", "yes") PINGREQ));
    assert_false(client->is_paused);
    edge_rig_stop();
}

/* As happens when a client closes, and session tickets then reach its machine. */
TEST(a_reset_during_the_password_check_loses_nothing_that_had_come)
{
    static const char *const inputs[] = {LOGIN("ann", "yes") PINGREQ "\xc0", LOGIN("ann", "nay") PINGREQ "\xc0"};
    struct bytes whole = BYTES_OF(LOGIN("ann", "yes") PINGREQ);

    start_with_ann();
    for (size_t wrong = 0; wrong < ARRAY_SIZE(inputs); wrong++) {
        struct rig_client *client = edge_rig_open("10.0.0.1", RIG_PLAIN_PORT);
        struct stream_handler *handler = edge_handler(edge_rig.edge);

        handler->received(handler, &client->stream, (uint8_t *)inputs[wrong], whole.size + 1);
        client->is_aborted = true;
        edge_rig_end(client, STREAM_RESET);
        assert_bytes_equal(buffer_bytes(&client->packets), wrong ? NO_BYTES : whole);
        assert_int_equal(client->is_gone, !wrong);
    }
    assert_int_equal(edge_rig.gate->connections, 0);
    edge_rig_stop();
}

TEST(wrong_logins_look_alike_and_lock_their_address_out_for_a_while)
{
    start_with_ann();
    assert_bytes_equal(buffer_bytes(&attempt("10.0.0.1", BYTES_OF(CONNECT_V4))->sent), BYTES_OF("\x20\x02\x00\x05"));
    assert_bytes_equal(buffer_bytes(&attempt("10.0.0.1", BYTES_OF(LOGIN("ann", "nay")))->sent),
                       BYTES_OF("\x20\x02\x00\x04"));
    assert_bytes_equal(buffer_bytes(&attempt("10.0.0.1", BYTES_OF(LOGIN("sue", "yes")))->sent),
                       BYTES_OF("\x20\x02\x00\x04"));
    assert_true(attempt("10.0.0.1", BYTES_OF(LOGIN("ann", "yes")))->is_open);
    assert_false(attempt("10.0.0.1", BYTES_OF(LOGIN("ann", "nay")))->is_open);

    assert_false(attempt("10.0.0.1", BYTES_OF(LOGIN("ann", "yes")))->is_open);
    assert_int_equal(edge_rig_ended(EDGE_LOCKED_OUT), 1);
    assert_true(attempt("10.0.0.2", BYTES_OF(LOGIN("ann", "yes")))->is_open);
    edge_rig_wait_ms(61000);
    assert_true(attempt("10.0.0.1", BYTES_OF(LOGIN("ann", "yes")))->is_open);
    edge_rig_stop();
}

TEST(time_spent_waiting_for_the_broker_does_not_count)
{
    uint8_t input[] = LOGIN("ann", "yes");
    struct rig_client *client;

    start_with_ann();
    client = edge_rig_open("10.0.0.1", RIG_PLAIN_PORT);
    edge_handler(edge_rig.edge)->received(edge_handler(edge_rig.edge), &client->stream, input, sizeof input - 1);
    fake_env_advance_ms(&edge_rig.fake, 100000);
    edge_rig_wait_ms(1);
    assert_true(client->is_open);
    edge_rig_stop();
}

TEST(each_failed_allocation_ends_one_connection_and_leaks_nothing)
{
    for (size_t failing = 1, unused = 0; unused == 0; failing++) {
        struct rig_client *client;

        start_with_ann();
        edge_rig.fake.heap.fail_in = failing;
        client = edge_rig_open("10.0.0.1", RIG_PLAIN_PORT);
        if (client) {
            edge_rig_receive(client, BYTES_OF(LOGIN("ann", "yes") "\xc0"), 1);
            edge_rig_receive(client, BYTES_OF("\x00" PINGREQ), 2);
            edge_rig_wait_ms(10);
            assert_true(client->is_aborted ? client->is_gone == client->is_open : buffer_size(&client->packets) == 29);
        }
        unused = edge_rig.fake.heap.fail_in;
        edge_rig.fake.heap.fail_in = 0;
        assert_true(attempt("10.0.0.1", BYTES_OF(LOGIN("ann", "yes")))->is_open);
        edge_rig_stop();
    }
}

static struct rig_client *attempt_through_proxy(const char *address, struct bytes input)
{
    static struct prefix proxy;
    struct config *config = edge_rig_configure();

    require(prefix_parse(BYTES_OF("192.0.2.9"), &proxy));
    config->proxy.from = (struct prefix_list){&proxy, 1};
    config->plain.auth = PLAIN_AUTH_IP;
    edge_rig_start();
    return attempt(address, input);
}

TEST(a_proxy_names_the_client)
{
    struct rig_client *client = attempt_through_proxy("192.0.2.9", BYTES_OF(PROXY_IPV4("\x0a\x01\x02\x03") CONNECT_V4));

    assert_string_equal(client->identity, "plain ip:10.1.2.3 10.1.2.3");
    assert_bytes_equal(buffer_bytes(&client->packets), BYTES_OF(CONNECT_V4));
    edge_rig_stop();
}

TEST(a_review_judges_the_address_behind_a_proxy_and_the_proxy)
{
    static const struct {
        const char *allowed;
        size_t proxies;
        int fault;
    } cases[] = {
        {"10.1.0.0/16", 1, -1}, {"10.2.0.0/16", 1, MQTT_NOT_AUTHORIZED}, {"10.1.0.0/16", 0, MQTT_NOT_AUTHORIZED}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct rig_client *client =
            attempt_through_proxy("192.0.2.9", BYTES_OF(PROXY_IPV4("\x0a\x01\x02\x03") CONNECT_V4));

        require(prefix_parse(bytes_from_string(cases[i].allowed), &edge_rig.allowed));
        edge_rig.config.proxy.from.count = cases[i].proxies;
        assert_true(edge_review_some(edge_rig.edge, &(struct edge_review){0}));
        edge_rig_wait_ms(1);
        assert_int_equal(client->fault, cases[i].fault);
        edge_rig_stop();
    }
}

TEST(a_proxy_header_is_no_way_around_the_rules)
{
    const struct {
        const char *address;
        struct bytes input;
        enum edge_cause cause;
    } cases[] = {
        {"192.0.2.9", BYTES_OF(PROXY_IPV4("\x0b\x01\x02\x03") CONNECT_V4), EDGE_ADDRESS_NOT_ALLOWED},
        {"192.0.2.9", BYTES_OF(PROXY_SIGNATURE "\x20\x00\x00\x00" CONNECT_V4), EDGE_ADDRESS_NOT_ALLOWED},
        {"192.0.2.9", BYTES_OF(CONNECT_V4), EDGE_BAD_PROXY_HEADER},
        {"192.0.2.9", BYTES_OF("PROXY TCP4 10.0.0.1 10.0.0.2 1 2\r\n"), EDGE_BAD_PROXY_HEADER},
        {"192.0.2.9", BYTES_OF(PROXY_SIGNATURE "\x21\x21\x00\x04\x0a\x01\x02\x03"), EDGE_BAD_PROXY_HEADER},
        {"10.0.0.1", BYTES_OF(PROXY_IPV4("\x0a\x01\x02\x03") CONNECT_V4), EDGE_BAD_PACKET},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_false(attempt_through_proxy(cases[i].address, cases[i].input)->is_open);
        assert_int_equal(edge_rig_ended(cases[i].cause), 1);
        edge_rig_stop();
    }
}
