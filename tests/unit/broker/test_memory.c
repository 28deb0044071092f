/* What the broker costs, and what it does when memory fails, runs out, or it is sent rubbish. */
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "tests/unit/broker/stage.h"

/* As a heap with 8-byte size classes would see it, on average. */
static size_t rounded_size(void)
{
    return stage.fake.heap.used + 4 * stage.fake.heap.blocks;
}

TEST(an_idle_connection_is_small)
{
    enum {
        CLIENTS = 4000
    };
    size_t before;

    stage_start();
    stage_settle();
    before = rounded_size();
    for (unsigned i = 0; i < CLIENTS; i++) {
        char who[32];

        snprintf(who, sizeof who, "d c sensor-%06u", i);
        stage_send(stage_open(who), "10[`MQTT` 04 02 003c `%016u`]", i);
    }
    assert_in_range((rounded_size() - before) / CLIENTS, 0, 152);
    for (unsigned i = 0; i < CLIENTS; i++)
        stage_send(stage.peers[i], "82[0001 `devices/sensor-%06u/in` 01]", i);
    assert_int_equal(stage_stats()->subscriptions, CLIENTS);
    assert_in_range((rounded_size() - before) / CLIENTS, 0, 280);
    stage_send(stage_connect(4, "p", false), "30[`devices/sensor-000007/in`]");
    stage_stop_empty();
}

TEST(the_registry_keeps_little_for_a_device)
{
    enum {
        CLIENTS = 1000
    };
    size_t before;

    stage_start_durable();
    stage.fake.heap.heap.capacity = 64 * MIB;
    stage_settle();
    before = rounded_size();
    for (unsigned i = 0; i < CLIENTS; i++) {
        char who[32];
        struct peer *peer;

        snprintf(who, sizeof who, "d c sensor-%09u", i);
        peer = stage_open(who);
        stage_send(peer, "10[`MQTT` 04 02 003c `%016u`]", i);
        stage_drop(peer);
    }
    stage_advance_ms(5000);
    assert_in_range((rounded_size() - before) / CLIENTS, 16, 42);
    stage_stop();
}

TEST(qos_0_to_ready_subscribers_allocates_only_the_channels_batches)
{
    struct peer *publisher;

    stage_start();
    stage_subscribe(stage_connect(5, "a", false), 5, "t/+", 1);
    publisher = stage_connect(4, "p", false);
    for (int i = 0; i < 50; i++)
        stage_write(publisher, mqtt_notation("30[`t/1` 'x']"));
    stage.fake.heap.fail_in = 100;
    stage_settle();
    assert_int_equal(stage_stats()->messages_sent, 50);
    assert_int_equal(stage.fake.heap.fail_in, 99);
    stage_stop_empty();
}

TEST(creating_the_broker_can_fail)
{
    struct channel *to_edge = &stage.to_edges[0];

    for (size_t failing = 1;; failing++) {
        stage_start();
        stage.fake.heap.fail_in = failing;
        stage.broker = broker_create(&stage.fake.env, &stage.config, &to_edge, 1);
        assert_int_equal(!stage.broker, stage.fake.heap.fail_in == 0);
        stage_stop();
        if (stage.fake.heap.fail_in > 0)
            return;
    }
}

/* Sends, leaves time for retries, and checks that the client was either answered or closed. */
static bool converse(struct peer *peer, struct bytes packets)
{
    size_t before = buffer_size(&peer->inbox);

    stage_send_bytes(peer, packets);
    stage_advance_ms(100);
    assert_true(peer->closed || buffer_size(&peer->inbox) > before);
    return !peer->closed;
}

static bool has_received(const struct peer *peer, struct bytes packet)
{
    return text_find(buffer_bytes(&peer->inbox), packet) < buffer_size(&peer->inbox);
}

static unsigned count_publishes(struct peer *peer, uint8_t last_byte)
{
    unsigned count = 0;
    struct bytes packet;

    while ((packet = stage_take(peer)).size > 0)
        count += packet.data[0] >> 4 == MQTT_PUBLISH && packet.data[packet.size - 1] == last_byte;
    return count;
}

static struct bytes connect_as(const char *client_id)
{
    return mqtt_notation("10[`MQTT` 05 04 0000 [11 00000005 22 0004] `%s` [18 00000001] `will` `w`]", client_id);
}

/* Whatever fails, a message that was acknowledged reaches each subscription that was, exactly once. */
static void live_through_a_failure(void)
{
    struct peer *offline = stage_open("s c s");
    struct peer *online = stage_open("s c s");
    struct peer *publisher = stage_open("s c s");
    bool subscribed;
    bool acknowledged;

    converse(offline, connect_as("offline"));
    converse(offline, mqtt_notation("82[0001 [0b 01] `t/+/a` 02] 82[0002 [0b 02] `t/#` 01]"));
    subscribed = has_received(offline, mqtt_notation("90[0001 [] 02]"));
    stage_drop(offline);

    converse(online, connect_as("online"));
    converse(online,
             mqtt_notation("82[0001 [] `$share/g/t/#` 01 `1` 00 `2` 00 `3` 00 `4` 00 `5` 00 `6` 00 `7` 00 `+` 00]"));
    converse(publisher, connect_as("publisher"));
    converse(publisher, mqtt_notation("35[`t/x/a` 0001 [23 0001 02 00000009] *300000 '!'] 30[`1` [] *300000] c0[]"));
    acknowledged = has_received(publisher, mqtt_notation("50[0001]"));
    converse(online, mqtt_notation("82[0002 [] `t/x/#` 00] e0[04]"));

    offline = stage_open("s c s");
    if (converse(offline, connect_as("offline")) && subscribed && acknowledged)
        assert_int_equal(count_publishes(offline, '!'), 1);
    converse(stage_open("s c s"), mqtt_notation("10[`MQTT` 04 02 0000 `publisher`]"));
    assert_true(online->closed);
}

TEST(each_allocation_can_fail)
{
    bool failed = true;
    size_t failing;

    for (failing = 1; failed; failing++) {
        stage_start();
        stage.fake.heap.fail_in = failing;
        live_through_a_failure();
        failed = stage.fake.heap.fail_in == 0;
        stage.fake.heap.fail_in = 0;
        stage_stop_empty();
    }
    assert_in_range(failing, 60, 1000);
}

TEST(without_memory_for_a_connack_that_waits_for_the_disk_no_disconnect_comes_first)
{
    bool failed = true;

    for (size_t failing = 1; failed; failing++) {
        struct peer *peer;
        struct bytes first;

        stage_start_durable();
        stage_settle();
        peer = stage_open("s c s");
        stage.fake.heap.fail_in = failing;
        converse(peer, connect_as("newcomer"));
        failed = stage.fake.heap.fail_in == 0;
        stage.fake.heap.fail_in = 0;
        first = stage_take(peer);
        assert_true(first.size == 0 || first.data[0] >> 4 == MQTT_CONNACK); /* MQTT-3.14.0-1 */
        stage_stop();
    }
}

TEST(closes_and_credit_outlast_a_time_with_no_memory_at_all)
{
    size_t capacity;
    struct peer *talker;
    struct peer *leaver;
    struct peer *newcomer;

    stage_start();
    talker = stage_connect(4, "talker", false);
    leaver = stage_connect(4, "leaver", false);
    capacity = stage.fake.heap.heap.capacity;
    stage.fake.heap.heap.capacity = 0;
    for (int i = 0; i < 4; i++)
        stage_send(talker, "30[`t` *100000]");
    stage_send(leaver, "e0[]");
    newcomer = stage_open("s c s");
    stage_advance_ms(500);
    assert_false(leaver->closed || newcomer->closed || buffer_size(&talker->unsent) == 0);

    stage.fake.heap.heap.capacity = capacity;
    stage_advance_ms(20);
    assert_true(leaver->closed && newcomer->closed && buffer_size(&talker->unsent) == 0 && !talker->closed);
    stage_stop_empty();
}

TEST(in_the_reserve_nothing_new_is_kept_and_traffic_goes_on)
{
    struct peer *peer;
    struct peer *mortal;
    struct peer *newcomer;
    void *ballast;

    stage_start();
    peer = stage_connect(4, "offline", true);
    stage_subscribe(peer, 4, "queued", 1);
    stage_drop(peer);
    peer = stage_connect(5, "a", false);
    stage_subscribe(peer, 5, "t", 1);
    mortal = stage_open("s c s");
    stage_send(mortal, "10[`MQTT` 04 0e 0000 `mortal` `t` `will`]");
    stage.fake.heap.heap.capacity = 8 * MIB;
    ballast = heap_alloc(stage.fake.env.heap, 7 * MIB);

    newcomer = stage_open("s c s");
    stage_send(newcomer, "10[`MQTT` 04 02 0000 `new`]");
    stage_expect(newcomer, "20[00 03]");
    stage_send(peer, "82[0001 [] `u` 00] 33[`u` 0002 [] 'x'] 32[`queued` 0003 []] 32[`t` 0004 []]");
    stage_expect(peer, "90[0001 [] 97]");
    stage_expect(peer, "40[0002 97 [1f `not retained: out of memory`]]");
    stage_expect(peer, "40[0003 97 [1f `publish refused: no memory to queue it`]]");
    stage_expect(peer, "32[`t` 0001 []]");
    stage_expect(peer, "40[0004]");
    stage_send(peer, "30[`t` [23 0001] 'alias']");
    stage_expect(peer, "30[`t` [] 'alias']");
    stage_drop(mortal);
    stage_expect(peer, "32[`t` 0002 [] 'will']");
    stage_expect_nothing(stage_connect(4, "offline", true));
    heap_free(stage.fake.env.heap, ballast);
    stage_stop();
}

TEST(expired_messages_leave_memory_while_their_session_stays)
{
    struct peer *peer;
    size_t before;

    stage_start();
    peer = stage_connect(4, "offline", true);
    stage_subscribe(peer, 4, "#", 1);
    stage_drop(peer);
    peer = stage_connect(5, "p", false);
    before = stage.fake.heap.used;
    for (unsigned i = 0; i < 20000; i++)
        stage_write(peer, mqtt_notation("33[`t/%u` 0001 [02 %08x] 'x']", i, 1 + i * 7 % 5));
    stage_advance_ms(5000);
    assert_int_equal(stage_stats()->drops[DROPPED_EXPIRED], 20000);
    assert_int_equal(stage_stats()->retained_expired, 20000);
    assert_int_equal(stage.fake.heap.used, before);
    stage_stop();
}

TEST(looking_ahead_in_large_indexes_changes_nothing)
{
    struct peer *peer;

    stage_start();
    stage.fake.heap.heap.capacity = 256 * MIB;
    peer = stage_connect(4, "p", false);
    for (unsigned i = 0; i < 33000; i++)
        stage_send(peer, "31[`kept/%u/x` '1']", i);
    for (unsigned i = 0; i < 8200; i++) {
        stage_send(peer, "82[0001 `in/%u` 00]", i);
        stage_expect(peer, "90[0001 00]");
    }
    stage_send(peer,
               "31[`kept/7/x` '2'] 31[`kept/7` '3'] 31[`in/5` '4'] c000 31[`new/a/b/c` '5'] 30[`in/6` '6'] 31[ff]");
    stage_expect(peer, "30[`in/5` '4']");
    stage_expect(peer, "d000");
    stage_expect(peer, "30[`in/6` '6']");
    assert_true(peer->closed);
    stage_stop();
}

TEST(a_wide_fan_out_reaches_everybody)
{
    stage_start();
    for (unsigned i = 0; i < 1000; i++) {
        char client_id[8];

        snprintf(client_id, sizeof client_id, "%u", i);
        stage_subscribe(stage_connect(4, client_id, false), 4, "t", i % 2);
    }
    stage_send(stage_connect(4, "p", false), "32[`t` 0001 'x']");
    for (unsigned i = 0; i < 1000; i++)
        stage_expect(stage.peers[i], "%s", i % 2 ? "32[`t` 0001 'x']" : "30[`t` 'x']");
    stage_stop_empty();
}

static void send_something(struct peer *peer, struct fake_env *dice)
{
    /* A digit replaces each question mark. Whatever is retained expires, so that the broker can end empty. */
    static const char *const packets[] = {
        "30[`t/?` [] *30000]",
        "32[`t/?` 0001 [23 0001] *9000]",
        "34[`t/1` 000? [26 `k` `v`] 'x']",
        "33[`t/?` 0002 [02 00000002] *50]",
        "31[`t/?` []]",
        "40[000?]",
        "50[000?]",
        "62[000?]",
        "70[000?]",
        "82[0001 [0b 0?] `t/#` 02 `+/1` 01]",
        "82[0001 [] `$share/?/t/+` 01 `#` 00]",
        "a2[0001 [] `$share/?/t/+` `t/#`]",
        "c0[] 30[`?` []]",
    };
    static uint8_t copy[32 * KIB];
    const char *pattern = packets[fake_env_pick(dice, ARRAY_SIZE(packets))];
    int before = (int)strcspn(pattern, "?");
    struct bytes packet = mqtt_notation("%.*s%u%s", before, pattern, 1 + fake_env_pick(dice, 4), pattern + before + 1);

    bytes_copy(copy, packet);
    if (fake_env_pick(dice, 30) == 0 && !(copy[0] & 1)) {
        copy[fake_env_pick(dice, (uint32_t)MIN(packet.size, (size_t)24))] = (uint8_t)fake_env_pick(dice, 256);
        copy[0] &= 0xfe;
    }
    stage_write(peer, BYTES(copy, packet.size));
}

static void run_wild(uint64_t seed)
{
    struct fake_env *dice = &stage.outside;
    struct peer *peers[6] = {0};

    stage_start();
    dice->random.state = seed;
    stage.config.limits.max_session_expiry_s = 3;
    stage.config.limits.role[ROLE_SERVICE].queue_messages = 4 << seed % 5;
    stage.config.limits.role[ROLE_SERVICE].queue_full = seed % 3 == 0 ? QUEUE_FULL_REFUSE : QUEUE_FULL_DROP;
    stage.config.limits.role[ROLE_SERVICE].messages_per_s = seed % 4 == 0 ? 50 : 0;
    if (seed % 2 == 0)
        stage.fake.heap.heap.capacity = 512 * KIB;

    for (int step = 0; step < 3000; step++) {
        struct peer **peer = &peers[fake_env_pick(dice, ARRAY_SIZE(peers))];
        uint32_t action = fake_env_pick(dice, 100);

        if (!*peer || (*peer)->closed) {
            *peer = stage_open("s c s");
            (*peer)->stalled = action % 2;
            stage_write(*peer,
                        mqtt_notation("10[`MQTT` 05 %02x 0000 [11 %08x 21 %04x 22 0002] `%u` [18 %08x] `t/1` `w`]",
                                      action % 3 ? 0x0c : 0x0e, action % 5, 1 + action, action % 7, action % 4));
        } else if (action < 80) {
            send_something(*peer, dice);
        } else if (action < 90) {
            stage_read(*peer, fake_env_pick(dice, NOTE_WINDOW));
        } else if (action < 96) {
            stage_advance_ms(fake_env_pick(dice, 400));
        } else if (action < 99) {
            stage.fake.heap.fail_in = 1 + fake_env_pick(dice, 10);
        } else {
            stage_drop(*peer);
        }
    }
    assert_true(stage_stats()->messages_sent > 100);
    stage.fake.heap.fail_in = 0;
    stage.fake.heap.heap.capacity = 1024 * MIB;
    stage_stop_empty();
}

TEST(seeded_traffic_rubbish_and_failures_leave_nothing_behind)
{
    const char *seeds = getenv("KEELMQ_TEST_SEEDS");

    for (uint64_t seed = 0; seed < (seeds ? strtoull(seeds, NULL, 10) : 12); seed++)
        run_wild(seed);
}
