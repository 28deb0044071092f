/* What becomes of acknowledged messages when the remote, or the way to it, is at fault. */
#include "broker/bridge_queues.h"
#include "tests/unit/bridge/rig.h"

#define SECOND_MS UINT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS   (60 * MINUTE_MS)

static struct peer *publisher;
static size_t limit;
static uint8_t reason;

static void start(enum bridge_protocol protocol, bool (*intercept)(const struct frame *packet))
{
    stage_start_durable();
    bridge_rig_open(protocol);
    bridge_rig.intercept = intercept;
    publisher = NULL;
}

static void publish_on(const char *topic, unsigned number, size_t padding)
{
    publisher = publisher ?: stage_connect(5, "publisher", false);
    stage_send(publisher, "32[`%s` 0001 [] '%u' 0a *%zu]", topic, number, padding);
    stage_expect(publisher, "40[0001]");
}

static void publish(unsigned from, unsigned to)
{
    for (unsigned number = from; number < to; number++)
        publish_on("up/a", number, 0);
}

static void expect_taken(const char *story, unsigned dropped)
{
    assert_bytes_equal(buffer_bytes(&bridge_rig.taken), bytes_from_string(story));
    assert_int_equal(bridge_rig_status().dropped, dropped);
    assert_int_equal(bridge_rig_queued(), 0);
}

/* Once the trouble is over, all is there. */
static void finish_with(const char *story, unsigned dropped)
{
    bridge_rig.intercept = NULL;
    bridge_rig.is_down = false;
    bridge_rig_wait_ms(2 * MINUTE_MS);
    expect_taken(story, dropped);
    bridge_rig_close();
}

static bool hang_up_if(bool condition)
{
    if (condition)
        bridge_rig_hang_up();
    return condition;
}

static bool is_publish_on(const struct frame *packet, const char *topic)
{
    return packet->header.type == MQTT_PUBLISH &&
           bytes_equal(bridge_rig_publish_of(packet).topic, bytes_from_string(topic));
}

static bool be_full(const struct frame *packet)
{
    return hang_up_if(packet->header.type == MQTT_PUBLISH);
}

static bool die_after_connack(const struct frame *packet)
{
    return hang_up_if(packet->header.type != MQTT_CONNECT);
}

/* It never gets as far as acknowledging a message. */
static bool cut_at_random(const struct frame *packet)
{
    if (packet->header.type == MQTT_CONNECT)
        bridge_rig.hangs_up_at = instant_plus_ms(stage.fake.env.now, fake_env_pick(&stage.outside, (uint32_t)limit));
    return packet->header.type == MQTT_PUBLISH;
}

static void keep_all_for_an_hour(bool (*trouble)(const struct frame *packet))
{
    for (enum bridge_protocol protocol = BRIDGE_MQTT_5; protocol <= BRIDGE_MQTT_3_1_1; protocol++) {
        start(protocol, trouble);
        publish_on("up/a", 0, 2000);
        publish(1, 3);
        bridge_rig_wait_ms(HOUR_MS);
        assert_true(bridge_rig.connections > 100);
        assert_true(bridge_rig_status().lag_us > (HOUR_MS - MINUTE_MS) * US_PER_MS);
        finish_with("0 1 2 ", 0);
    }
}

TEST(a_remote_that_hangs_up_because_it_is_full_costs_nothing)
{
    keep_all_for_an_hour(be_full);
}

TEST(nor_does_one_that_keeps_restarting)
{
    keep_all_for_an_hour(die_after_connack);
}

TEST(nor_does_a_link_that_keeps_breaking)
{
    for (limit = 100; limit < 10 * SECOND_MS; limit *= 3)
        keep_all_for_an_hour(cut_at_random);
}

static bool limit_size(const struct frame *packet)
{
    return hang_up_if(packet->header.packet_size > limit);
}

/* A PUBLISH on "up/a" with one digit and no padding has 12 bytes. */
TEST(a_message_above_an_untold_limit_is_dropped_and_no_other)
{
    for (limit = 1000; limit < 200000; limit += 65000) {
        size_t most = limit - 12 - (limit > 16 * KIB ? 2 : 1);

        start(BRIDGE_MQTT_3_1_1, limit_size);
        publish_on("up/a", 0, most + 1);
        publish_on("up/a", 1, most);
        publish_on("up/a", 2, most + 1);
        publish_on("up/a", 3, 2 * most);
        publish(4, 6);
        bridge_rig_wait_ms(30 * SECOND_MS);
        expect_taken("1 4 5 ", 3);
        assert_true(fake_env_logged(&stage.fake, "dropped a message on \"up/a\": the remote will not take it"));
        bridge_rig_close();
    }
}

static bool measure_likeness(const struct frame *packet)
{
    if (packet->header.type == MQTT_PUBLISH)
        limit = packet->header.packet_size;
    if (packet->header.type == MQTT_UNSUBSCRIBE && packet->header.packet_size > KIB) {
        assert_int_equal(packet->header.packet_size, limit);
        bridge_rig.intercept = NULL;
    }
    return be_full(packet);
}

TEST(the_packet_of_a_trial_has_the_size_of_the_message)
{
    for (size_t padding = UINT16_MAX - 8; padding < UINT16_MAX + 2; padding++) {
        start(padding % 2 ? BRIDGE_MQTT_5 : BRIDGE_MQTT_3_1_1, measure_likeness);
        publish_on("up/a", 0, padding);
        bridge_rig_wait_ms(MINUTE_MS);
        expect_taken("0 ", 0);
        bridge_rig_close();
    }
}

static bool refuse_tabs(const struct frame *packet)
{
    return hang_up_if(packet->header.type != MQTT_CONNECT && bytes_contain(bytes_after(packet->body, 4), '\t'));
}

TEST(so_is_one_whose_topic_the_remote_cannot_read)
{
    start(BRIDGE_MQTT_3_1_1, refuse_tabs);
    publish_on("up/a", 0, 100);
    publish_on("up/\tb", 1, 0);
    publish(2, 3);
    bridge_rig_wait_ms(5 * MINUTE_MS);
    expect_taken("0 2 ", 1);
    bridge_rig_close();
}

static bool forbid_b(const struct frame *packet)
{
    if (is_publish_on(packet, "up/b") && reason != 0)
        bridge_rig_say("e0[%02x]", reason);
    return hang_up_if(is_publish_on(packet, "up/b"));
}

static void meet_forbidden_topic(void)
{
    publish(0, 1);
    publish_on("up/b", 1, 0);
    publish(2, 3);
    bridge_rig_wait_ms(10 * MINUTE_MS);
}

TEST(a_hang_up_without_a_cause_drops_only_with_max_attempts)
{
    reason = 0;
    start(BRIDGE_MQTT_3_1_1, forbid_b);
    meet_forbidden_topic();
    assert_true(fake_env_logged(&stage.fake, "the message on \"up/b\" has failed"));
    finish_with("0 1 2 ", 0);

    start(BRIDGE_MQTT_3_1_1, forbid_b);
    bridge_rig.config.max_attempts = 3;
    meet_forbidden_topic();
    finish_with("0 2 ", 1);
}

TEST(a_disconnect_drops_only_what_it_blames)
{
    reason = MQTT_NOT_AUTHORIZED;
    start(BRIDGE_MQTT_5, forbid_b);
    meet_forbidden_topic();
    finish_with("0 2 ", 1);

    reason = MQTT_SERVER_SHUTTING_DOWN;
    start(BRIDGE_MQTT_5, forbid_b);
    meet_forbidden_topic();
    finish_with("0 1 2 ", 0);
}

static bool forbid_subscribing(const struct frame *packet)
{
    if (packet->header.type == MQTT_SUBSCRIBE)
        bridge_rig_say("e0[87]");
    return hang_up_if(packet->header.type == MQTT_SUBSCRIBE);
}

TEST(a_disconnect_for_a_subscription_blames_no_message)
{
    start(BRIDGE_MQTT_5, forbid_subscribing);
    bridge_rig.config.in = bridge_rig.config.out;
    publish(0, 2);
    bridge_rig_wait_ms(HOUR_MS);
    finish_with("0 1 ", 0);
}

static bool refuse_b(const struct frame *packet)
{
    if (is_publish_on(packet, "up/b"))
        bridge_rig_say("40[%04x %02x]", bridge_rig_publish_of(packet).packet_id, reason);
    return is_publish_on(packet, "up/b");
}

/* 2 is on its way before the refusal is known, so it is there twice. */
TEST(nothing_is_sent_past_a_refusal_that_may_pass)
{
    static const uint8_t reasons[] = {MQTT_QUOTA_EXCEEDED, MQTT_UNSPECIFIED_ERROR, MQTT_SERVER_BUSY};

    for (size_t i = 0; i < ARRAY_SIZE(reasons); i++) {
        reason = reasons[i];
        start(BRIDGE_MQTT_5, refuse_b);
        publish(0, 1);
        publish_on("up/b", 1, 0);
        publish(2, 3);
        bridge_rig_wait_ms(SECOND_MS);
        assert_true(bridge_rig_status().is_connected);
        publish(3, 5);
        bridge_rig_wait_ms(10 * MINUTE_MS);
        finish_with("0 2 1 2 3 4 ", 0);
    }
}

TEST(with_strict_order_nothing_overtakes_it)
{
    reason = MQTT_QUOTA_EXCEEDED;
    start(BRIDGE_MQTT_5, refuse_b);
    bridge_rig.config.strict_order = true;
    meet_forbidden_topic();
    finish_with("0 1 2 ", 0);
}

TEST(a_refusal_that_is_final_drops_the_message)
{
    reason = MQTT_NOT_AUTHORIZED;
    start(BRIDGE_MQTT_5, refuse_b);
    meet_forbidden_topic();
    assert_int_equal(bridge_rig.connections, 1);
    finish_with("0 2 ", 1);
}

TEST(the_window_opens_again_after_a_refusal)
{
    reason = MQTT_QUOTA_EXCEEDED;
    start(BRIDGE_MQTT_5, refuse_b);
    publish_on("up/b", 0, 0);
    bridge_rig_wait_ms(SECOND_MS);
    bridge_rig.intercept = NULL;
    publish(1, 300);
    bridge_rig_wait_ms(MINUTE_MS);
    publish(300, 500);
    bridge_rig_wait_ms(BRIDGE_RIG_DELAY_MS);
    assert_int_equal(bridge_rig_status().sent, 500);
    bridge_rig_close();
}

TEST(what_a_full_queue_leaves_out_is_counted_for_its_bridge)
{
    start(BRIDGE_MQTT_5, NULL);
    bridge_rig.is_down = true;
    bridge_rig.config.limits.queue_messages = 2;
    publish(0, 5);
    assert_int_equal(bridge_queue_drops(stage.broker, 0), 3);
    finish_with("0 1 ", 0);
}

TEST(an_emptied_queue_takes_the_very_next_message_and_keeps_it)
{
    for (unsigned is_up = 0; is_up < 2; is_up++) {
        start(BRIDGE_MQTT_5, be_full);
        bridge_rig.is_down = !is_up;
        publish(0, 2);
        bridge_rig_wait_ms(BRIDGE_RIG_DELAY_MS);
        assert_int_equal(bridge_rig_status().is_connected, is_up);
        bridge_rig.is_down = true;
        assert_true(bridge_queue_empty(stage.broker, 0));
        publish(2, 4);
        stage_cut_power(1);
        finish_with("2 3 ", 0);
    }
}

TEST(a_queue_that_found_the_disk_full_is_set_up_when_there_is_room)
{
    start(BRIDGE_MQTT_5, NULL);
    bridge_rig.is_down = true;
    model_store.holds_scans = true;
    stage_settle();
    model_store_set_state(STORE_FULL);
    model_store.holds_scans = false;
    bridge_rig_wait_ms(SECOND_MS);
    assert_true(fake_env_logged(&stage.fake, "bridge hq: its queue cannot be set up yet"));
    model_store_set_state(STORE_READY);
    bridge_rig_wait_ms(10 * SECOND_MS);
    publish(0, 1);
    finish_with("0 ", 0);
}

TEST(a_remote_that_keeps_hanging_up_suggests_a_namesake)
{
    start(BRIDGE_MQTT_3_1_1, NULL);
    for (unsigned i = 0; i < 3; i++) {
        bridge_rig_wait_ms(10 * SECOND_MS);
        assert_false(fake_env_logged(&stage.fake, "bridge.client_id"));
        bridge_rig_hang_up();
    }
    bridge_rig_wait_ms(SECOND_MS);
    assert_true(fake_env_logged(&stage.fake, "if another site has this bridge.client_id"));
    bridge_rig_close();
}
