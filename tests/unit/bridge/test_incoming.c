/* What this broker cannot take from the remote. */
#include "tests/unit/bridge/rig.h"

#define SECOND_MS 1000

static struct peer *subscriber;
static unsigned answers;

static bool count_answers(const struct frame *packet)
{
    answers += packet->header.type == MQTT_PUBACK;
    return false;
}

static void start(void)
{
    static const struct bytes in = {(const uint8_t *)"#", 1};
    static struct bytes hosts[2];

    hosts[0] = BYTES_OF("192.0.2.9:1");
    hosts[1] = BYTES_OF("192.0.2.9:2");
    stage_start();
    bridge_rig_open(BRIDGE_MQTT_5);
    bridge_rig.config.address = (struct bytes_list){hosts, ARRAY_SIZE(hosts)};
    bridge_rig.config.in = (struct bytes_list){&in, 1};
    bridge_rig.config.local_prefix = BYTES_OF("from-the-remote/");
    bridge_rig.intercept = count_answers;
    answers = 0;
    subscriber = stage_connect(5, "subscriber", true);
    stage_subscribe(subscriber, 5, "#", 1);
    bridge_rig_wait_ms(SECOND_MS);
}

static void expect_counts(unsigned received, unsigned dropped)
{
    bridge_rig_wait_ms(SECOND_MS);
    assert_int_equal(bridge_rig_status().received, received);
    assert_int_equal(bridge_rig_status().dropped, dropped);
    assert_int_equal(answers, received + dropped);
    assert_int_equal(bridge_rig.connections, 1);
}

TEST(the_limits_are_those_in_force)
{
    start();
    stage.config.limits.user_properties = 1;
    stage.config.limits.max_packet_bytes = 100;
    bridge_rig_wait_ms(SECOND_MS);
    bridge_rig_say("32[`a` 0001 [26 `k` `v` 26 `k` `v`]]");
    bridge_rig_say("32[`a` 0002 [] *200]");
    expect_counts(0, 2);

    stage.config.limits.max_packet_bytes = 1000;
    bridge_rig_wait_ms(SECOND_MS);
    bridge_rig_say("32[`a` 0003 [] *200]");
    expect_counts(1, 2);
    bridge_rig_close();
}

/* The store would not read it back. */
TEST(a_message_that_its_prefix_makes_too_large_is_dropped)
{
    start();
    stage.config.limits.max_packet_bytes = 100;
    bridge_rig_wait_ms(SECOND_MS);
    bridge_rig_say("32[`a` 0001 [] *83]");
    bridge_rig_say("32[`a` 0002 [] *84]");
    expect_counts(1, 1);
    bridge_rig_close();
}

TEST(what_is_refused_is_fetched_from_the_address_that_has_it)
{
    start();
    stage.config.limits.role[ROLE_SERVICE].queue_messages = 1;
    stage.config.limits.role[ROLE_SERVICE].queue_full = QUEUE_FULL_REFUSE;
    stage_drop(subscriber);
    bridge_rig_say("32[`a` 0001 [] 'x'] 32[`a` 0002 [] 'y']");
    bridge_rig_wait_ms(10 * SECOND_MS);
    assert_int_equal(answers, 1);
    assert_int_equal(bridge_rig.connections, 2);
    assert_int_equal(bridge_rig.port, 1);

    bridge_rig_hang_up();
    bridge_rig_wait_ms(SECOND_MS);
    assert_int_equal(bridge_rig.port, 2);
    bridge_rig_close();
}
