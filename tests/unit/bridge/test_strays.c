/* Subscriptions that an earlier configuration has left at the remote. */
#include "mqtt/client.h"
#include "mqtt/topic.h"
#include "tests/unit/bridge/rig.h"

#define MINUTE_MS 60000

static struct bytes wanted;
static const char *stale; /* NULL once it has been ended */
static unsigned requests;

static bool note_unsubscribe(const struct frame *packet)
{
    struct reader in = reader_of(bytes_after(packet->body, bridge_rig.config.protocol == BRIDGE_MQTT_5 ? 3 : 2));

    if (packet->header.type != MQTT_UNSUBSCRIBE)
        return false;
    requests++;
    for (unsigned count = 1; in.left > 0; count++) {
        struct bytes filter = read_prefixed16(&in);

        assert_true(count <= 8 && mqtt_filter_is_valid(filter) && !bytes_equal(filter, wanted));
        if (stale && bytes_equal(filter, bytes_from_string(stale)))
            stale = NULL;
    }
    return false;
}

static void start(enum bridge_protocol protocol, const char *filter)
{
    stage_start();
    bridge_rig_open(protocol);
    wanted = bytes_from_string(filter);
    bridge_rig.config.in = (struct bytes_list){&wanted, 1};
    bridge_rig.intercept = note_unsubscribe;
    requests = 0;
    bridge_rig_wait_ms(MINUTE_MS);
}

static void bring(const char *topic)
{
    bridge_rig_say("32[`%s` 0001 %s 'x']", topic, bridge_rig.config.protocol == BRIDGE_MQTT_5 ? "[]" : "");
    bridge_rig_wait_ms(MINUTE_MS);
}

TEST(one_stray_ends_the_subscription_that_brought_it)
{
    static const struct {
        const char *wanted, *stale, *topic;
    } cases[] = {
        {"new/#", "#", "a"},
        {"new/#", "a", "a"},
        {"new/#", "a/#", "a"},
        {"a/b", "a/+", "a/c"},
        {"a/+/set", "a/+/get/#", "a/lamp/get/x/y"},
        {"new/#", "+/+/", "//"},
        {"#", "$SYS/+", "$SYS/uptime"},
        {"new/#", "a/b/c/d/e/f/g/+/i/j/k/l", "a/b/c/d/e/f/g/h/i/j/k/l"},
        {"new/#", "a/b/#", "a/b/c/d/e/f/g/h/i/j/k/l/m/n/o/p"},
    };

    for (size_t i = 0; i < 2 * ARRAY_SIZE(cases); i++) {
        start(i % 2 ? BRIDGE_MQTT_5 : BRIDGE_MQTT_3_1_1, cases[i / 2].wanted);
        stale = cases[i / 2].stale;
        bring(cases[i / 2].topic);
        assert_null(stale);
        assert_int_equal(bridge_rig_status().dropped, 1);
        assert_int_equal(bridge_rig.connections, 1);
        bridge_rig_close();
    }
}

TEST(a_long_topic_is_swept_as_far_as_it_fits)
{
    start(BRIDGE_MQTT_3_1_1, "new/#");
    stale = "a/+/#";
    bridge_rig_say("30[012e 'a/b/' *298 'x']");
    bridge_rig_wait_ms(MINUTE_MS);
    assert_null(stale);
    bridge_rig_close();
}

TEST(what_is_wanted_or_already_swept_starts_no_sweep)
{
    start(BRIDGE_MQTT_5, "new/#");
    bring("new/a");
    assert_int_equal(requests, 0);
    bring("a");
    bring("a");
    assert_int_equal(requests, 1);
    assert_int_equal(bridge_rig_status().received, 1);
    bridge_rig_close();
}

static bool hang_up_on_unsubscribe(const struct frame *packet)
{
    if (packet->header.type == MQTT_UNSUBSCRIBE)
        bridge_rig_hang_up();
    return packet->header.type == MQTT_UNSUBSCRIBE;
}

TEST(a_remote_that_hangs_up_on_a_sweep_is_soon_spared_them)
{
    start(BRIDGE_MQTT_3_1_1, "new/#");
    bridge_rig.intercept = hang_up_on_unsubscribe;
    for (unsigned i = 0; i < 10; i++)
        bring("a");
    assert_int_equal(bridge_rig.connections, 4);
    bridge_rig_close();
}
