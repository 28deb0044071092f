/* Messages that come in one piece must have the same effect as the same messages one by one. */
#include "tests/unit/broker/stage.h"

#define LISTENERS_MAX 3
#define MESSAGES      600

struct listener {
    const char *connect; /* its version and properties */
    const char *subscribe;
};

static const struct listener plain = {"05 02 0000 []", "[] `t/#` 00"};

struct scene {
    unsigned version; /* of the publisher */
    struct listener other;
    const char *oddity; /* a packet that comes now and then */
    bool is_durable;
};

struct outcome {
    struct buffer received[LISTENERS_MAX];
    uint64_t counts[5];
};

static struct peer *start_listener(struct listener listener, unsigned number)
{
    struct peer *peer = stage_open("s c service");

    stage_send(peer, "10[`MQTT` %s `l%u`]", listener.connect, number);
    assert_int_equal(stage_take(peer).data[0], 0x20);
    stage_send(peer, "82[0001 %s]", listener.subscribe);
    assert_int_equal(stage_take(peer).data[0], 0x90);
    return peer;
}

static void publish_all(struct peer *publisher, const struct scene *scene, bool at_once)
{
    struct buffer packets = {0};

    for (unsigned i = 0; i < MESSAGES; i++) {
        struct bytes packet = scene->oddity && i % 50 == 20
                                  ? mqtt_notation("%s", scene->oddity)
                                  : mqtt_notation("30[`t/a` %s %08x *%u]", scene->version == 5 ? "[]" : "", i, i % 200);

        if (at_once)
            require(buffer_append(&packets, stage.outside.env.heap, packet));
        else
            stage_send_bytes(publisher, packet);
    }
    if (at_once)
        stage_send_bytes(publisher, buffer_bytes(&packets));
    buffer_clear(&packets, stage.outside.env.heap);
}

static struct outcome play(const struct scene *scene, bool at_once, struct heap *heap)
{
    struct outcome outcome = {0};
    struct peer *peers[LISTENERS_MAX];
    const struct broker_stats *stats;

    scene->is_durable ? stage_start_durable() : stage_start();
    stage.config.telemetry.filters = (struct bytes_list){&BYTES_OF("t/#"), scene->is_durable};
    peers[0] = start_listener(scene->version == 5 ? plain : (struct listener){"04 02 0000", "`t/#` 00"}, 0);
    for (unsigned i = 1; i < LISTENERS_MAX; i++)
        peers[i] = start_listener(scene->other.connect ? scene->other : plain, i);
    publish_all(stage_connect(scene->version, "p", false), scene, at_once);
    stage_advance_ms(1000);
    for (unsigned i = 0; i < LISTENERS_MAX; i++) {
        for (struct bytes packet; (packet = stage_take(peers[i])).size > 0;)
            require(buffer_append(&outcome.received[i], heap, packet));
    }
    stats = stage_stats();
    outcome.counts[0] = stats->messages_received;
    outcome.counts[1] = stats->messages_sent;
    outcome.counts[2] = stats->bytes_sent;
    outcome.counts[3] = stats->drops[DROPPED_TOO_LARGE];
    outcome.counts[4] = scene->is_durable ? model_store.telemetry_records : 0;
    stage_stop();
    return outcome;
}

static void compare(struct scene scene)
{
    struct fake_env fake;

    fake_env_init(&fake, 1);

    struct outcome apart = play(&scene, false, fake.env.heap);
    struct outcome together = play(&scene, true, fake.env.heap);

    assert_true(buffer_size(&apart.received[0]) > 0);
    assert_memory_equal(together.counts, apart.counts, sizeof apart.counts);
    for (unsigned i = 0; i < LISTENERS_MAX; i++) {
        assert_bytes_equal(buffer_bytes(&together.received[i]), buffer_bytes(&apart.received[i]));
        buffer_clear(&together.received[i], fake.env.heap);
        buffer_clear(&apart.received[i], fake.env.heap);
    }
}

TEST(whatever_the_subscribers_asked_for)
{
    static const struct listener others[] = {
        {"05 02 0000 []", "[] `t/+` 01"},
        {"04 02 0000", "`t/a` 00"},
        {"05 02 0000 [27 00000064]", "[] `t/a` 00"}, /* a maximum packet size */
        {"05 02 0000 [22 0004]", "[] `t/a` 00"},     /* topic aliases */
        {"05 02 0000 []", "[0b 07] `t/a` 00"},       /* a subscription identifier */
        {"05 02 0000 []", "[] `$share/g/t/a` 00"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
        compare((struct scene){.version = 5, .other = others[i]});
        compare((struct scene){.version = 4, .other = others[i]});
    }
}

TEST(whatever_comes_between)
{
    static const char *const oddities[] = {
        "30[`t/b` [] 'another topic']",
        "30[`t/ab` [] 'a longer one']",
        "30[`u` [] 'for nobody']",
        "30[`$SYS/x` [] 'denied'] 30[`$SYS/x` [] 'denied']",
        "31[`t/a` [] 'retained']",
        "32[`t/a` 0001 [] 'acknowledged']",
        "30[`t/a` [23 0001] 'aliased'] 30[`t/a` [23 0001] 'aliased']",
        "c0[]",
    };

    for (size_t i = 0; i < ARRAY_SIZE(oddities); i++)
        compare((struct scene){.version = 5, .oddity = oddities[i]});
    compare((struct scene){.version = 4, .other = {"04 02 0000", "`t/a` 00"}, .oddity = "30 8500 `t/a`"});
}

TEST(when_every_message_is_logged)
{
    compare((struct scene){.version = 5, .is_durable = true});
}

TEST(a_malformed_packet_ends_the_burst_and_the_connection)
{
    struct peer *listener;
    struct peer *publisher;

    stage_start();
    listener = start_listener(plain, 0);
    publisher = stage_connect(5, "p", false);
    stage_send(publisher, "30[`t/a` [] 01] 30[`t/a` [] 02] 30 8700 `t/a` [] 03 30[`t/a` [] 04]");
    stage_expect(listener, "30[`t/a` [] 01]");
    stage_expect(listener, "30[`t/a` [] 02]");
    stage_expect_nothing(listener);
    assert_true(publisher->closed);
    stage_stop();
}
