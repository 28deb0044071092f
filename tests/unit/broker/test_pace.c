/* Slow subscribers and rates, on the fake clock. Messages are numbered, so that loss and disorder show. */
#include "tests/unit/broker/stage.h"

#define PAYLOAD_SIZE 1000

/* More than the windows and a subscriber's buffer hold together. */
#define FLOOD 4000

struct subscriber {
    struct peer *peer;
    unsigned received;
    unsigned next; /* the number that follows the last one received */
    bool acknowledges;
    uint8_t disconnect_reason;
};

static struct subscriber start_subscriber(const char *client_id, const char *filter, unsigned qos, bool persistent)
{
    struct peer *peer = stage_connect(5, client_id, persistent);

    stage_subscribe(peer, 5, filter, qos);
    return (struct subscriber){.peer = peer, .acknowledges = true};
}

/* `topics` are letters, each a topic, taken in turn. The publisher speaks version 5. */
static void flood(struct peer *publisher, const char *topics, unsigned qos, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        stage_write(publisher, mqtt_notation("3%x[`%c` %s [] %08x *%d]", 2 * qos, topics[i % strlen(topics)],
                                             qos > 0 ? "0001" : "", i, PAYLOAD_SIZE));
    }
    stage_settle();
}

static void consume(struct subscriber *subscriber)
{
    struct bytes packet;

    while ((packet = stage_take(subscriber->peer)).size > 0) {
        if (packet.data[0] == 0xe0)
            subscriber->disconnect_reason = packet.data[2];
        if (packet.data[0] >> 4 != MQTT_PUBLISH)
            continue;

        unsigned number = load_be32(packet.data + packet.size - PAYLOAD_SIZE - 4);

        assert_true(number >= subscriber->next);
        subscriber->next = number + 1;
        subscriber->received++;
        if ((packet.data[0] & 0x06) && subscriber->acknowledges)
            stage_write(subscriber->peer, mqtt_notation("40[%04x]", load_be16(packet.data + 6)));
    }
    stage_settle();
}

static void read_slowly(struct subscriber *subscriber, size_t bytes_per_step, unsigned step_ms, unsigned steps)
{
    for (unsigned i = 0; i < steps; i++) {
        stage_advance_ms(step_ms);
        stage_read(subscriber->peer, bytes_per_step);
        consume(subscriber);
    }
}

static void catch_up(struct subscriber *subscriber)
{
    read_slowly(subscriber, SIZE_MAX, 0, 100);
}

static bool is_paused(const struct peer *publisher)
{
    return buffer_size(&publisher->unsent) > 0;
}

/* A subscriber that reads only when told, and a publisher that has flooded it. */
static struct peer *stall(struct subscriber *subscriber, const char *topics, unsigned qos)
{
    struct peer *publisher = stage_connect(5, "p", false);

    subscriber->peer->stalled = true;
    flood(publisher, topics, qos, FLOOD);
    assert_true(is_paused(publisher));
    return publisher;
}

TEST(a_slow_subscriber_loses_nothing_and_costs_bounded_memory)
{
    for (unsigned qos = 0; qos <= 1; qos++) {
        struct subscriber slow;

        stage_start();
        slow = start_subscriber("slow", "t", qos, false);
        stall(&slow, "t", qos);
        for (int step = 0; step < 100; step++) {
            read_slowly(&slow, 50 * KIB, 900, 1);
            assert_in_range(stage.fake.heap.used, 0, 2 * MIB);
        }
        assert_int_equal(slow.received, FLOOD);
        assert_int_equal(stage_stats()->lags, 0);
        stage_stop_empty();
    }
}

TEST(a_subscriber_that_takes_nothing_for_a_second_lags_until_it_has_caught_up)
{
    struct subscriber dead;
    struct peer *publisher;

    stage_start();
    dead = start_subscriber("dead", "t", 0, false);
    publisher = stall(&dead, "t", 0);
    stage_advance_ms(999);
    assert_true(is_paused(publisher));
    stage_advance_ms(101);
    assert_false(is_paused(publisher));
    assert_true(fake_env_logged(&stage.fake, "client \"dead\": lags"));
    assert_in_range(stage.fake.heap.used, 0, 2 * MIB);

    catch_up(&dead);
    assert_int_equal(dead.received + stage_stats()->drops[DROPPED_LAGGING], FLOOD);
    assert_int_equal(dead.next, dead.received);
    flood(publisher, "t", 0, FLOOD);
    assert_true(is_paused(publisher));
    stage_stop_empty();
}

TEST(a_stall_of_the_machine_is_not_running_time)
{
    struct subscriber slow;

    stage_start();
    slow = start_subscriber("slow", "t", 0, false);
    start_subscriber("fast", "t", 0, false);
    stall(&slow, "t", 0);
    for (int i = 0; i < 4; i++) {
        fake_env_advance_ms(&stage.fake, 1500);
        stage_advance_ms(50);
    }
    catch_up(&slow);
    assert_int_equal(slow.received, FLOOD);
    stage_stop_empty();
}

TEST(a_subscriber_that_keeps_another_waiting_for_a_second_lags)
{
    static const char *const topics[][2] = {{"t", "t"}, {"tu", "u"}}; /* published, and the fast one's */

    for (size_t i = 0; i < ARRAY_SIZE(topics); i++) {
        struct subscriber slow;
        struct subscriber fast;

        stage_start();
        slow = start_subscriber("slow", "t", 0, false);
        fast = start_subscriber("fast", topics[i][1], 0, false);
        stall(&slow, topics[i][0], 0);
        read_slowly(&slow, 4 * KIB, 50, 19);
        assert_int_equal(stage_stats()->lags, 0);
        read_slowly(&slow, 4 * KIB, 50, 4);
        assert_int_equal(stage_stats()->lags, 1);
        consume(&fast);
        assert_int_equal(fast.received, FLOOD / strlen(topics[i][0]));
        stage_stop_empty();
    }
}

TEST(short_waits_add_up_within_ten_seconds_only)
{
    static const unsigned gaps_ms[] = {11000, 2000};

    for (size_t i = 0; i < ARRAY_SIZE(gaps_ms); i++) {
        struct subscriber slow;

        stage_start();
        slow = start_subscriber("slow", "t", 0, false);
        start_subscriber("fast", "t", 0, false);
        for (int burst = 0; burst < 4; burst++) {
            slow.next = 0;
            slow.peer->stalled = true;
            flood(stage_connect(5, "p", false), "t", 0, FLOOD / 2);
            stage_advance_ms(400);
            catch_up(&slow);
            stage_advance_ms(gaps_ms[i]);
        }
        assert_int_equal(stage_stats()->lags, i);
        stage_stop_empty();
    }
}

TEST(equally_slow_subscribers_keep_nobody_waiting)
{
    struct subscriber slow[2];

    stage_start();
    slow[0] = start_subscriber("0", "t", 0, false);
    slow[1] = start_subscriber("1", "t", 0, false);
    slow[1].peer->stalled = true;
    stall(&slow[0], "t", 0);
    for (int step = 0; step < 200; step++)
        read_slowly(&slow[step % 2], 50 * KIB, 100, 1);
    assert_int_equal(slow[0].received + slow[1].received, 2 * FLOOD);
    stage_stop_empty();
}

TEST(past_its_quota_a_clean_session_is_closed_and_a_persistent_one_misses_messages)
{
    for (int persistent = 0; persistent <= 1; persistent++) {
        struct subscriber dead;
        struct peer *publisher;

        stage_start();
        stage.config.limits.role[ROLE_SERVICE].queue_messages = 500;
        dead = start_subscriber("dead", "t", 1, persistent);
        publisher = stall(&dead, "t", 1);
        stage_advance_ms(1100);
        assert_false(is_paused(publisher));
        assert_int_equal(dead.peer->closed, !persistent);

        catch_up(&dead);
        assert_int_equal(dead.next, dead.received);
        if (persistent)
            assert_true(dead.received > 500 && dead.received + stage_stats()->drops[DROPPED_QUEUE_FULL] == FLOOD);
        else
            assert_int_equal(dead.disconnect_reason, MQTT_QUOTA_EXCEEDED);
        stage_stop();
    }
}

TEST(a_subscriber_that_reads_but_never_acknowledges_lags_too)
{
    struct subscriber mute;
    struct peer *publisher;

    stage_start();
    mute = start_subscriber("mute", "t", 1, false);
    publisher = stage_connect(5, "p", false);
    flood(publisher, "t", 1, FLOOD);
    assert_true(is_paused(publisher));
    stage_advance_ms(1100);
    assert_false(is_paused(publisher));
    catch_up(&mute);
    assert_int_equal(mute.received, FLOOD);
    stage_stop_empty();
}

/* No time passes, so no lag comes to the rescue. */
TEST(clients_that_flood_themselves_or_each_other_do_not_deadlock)
{
    for (unsigned variant = 0; variant < 4; variant++) {
        unsigned qos = variant % 2;
        struct subscriber clients[2];

        stage_start();
        clients[0] = start_subscriber("a", "a", qos, false);
        clients[1] = start_subscriber("b", "b", qos, false);
        clients[0].peer->stalled = clients[1].peer->stalled = true;
        flood(clients[0].peer, variant < 2 ? "a" : "b", qos, FLOOD);
        flood(clients[1].peer, variant < 2 ? "b" : "a", qos, FLOOD);
        for (int step = 0; step < 100; step++)
            read_slowly(&clients[step % 2], SIZE_MAX, 0, 1);
        assert_int_equal(clients[0].received + clients[1].received, 2 * FLOOD);
        stage_stop_empty();
    }
}

TEST(publishers_share_a_slow_subscriber)
{
    struct peer *publishers[2];
    struct subscriber slow;

    stage_start();
    slow = start_subscriber("slow", "t", 0, false);
    publishers[0] = stall(&slow, "t", 0);
    publishers[1] = stage_connect(5, "q", false);
    flood(publishers[1], "t", 0, FLOOD);
    for (size_t i = 0; i < ARRAY_SIZE(publishers); i++) {
        size_t unsent = buffer_size(&publishers[i]->unsent);

        for (int step = 0; step < 20; step++)
            stage_read(slow.peer, 50 * KIB);
        assert_in_range(unsent - buffer_size(&publishers[i]->unsent), 400 * KIB, 600 * KIB);
    }
    stage_stop_empty();
}

TEST(a_paused_client_is_answered_when_it_pings)
{
    struct subscriber slow;
    struct peer *light;

    stage_start();
    slow = start_subscriber("slow", "t", 0, false);
    stall(&slow, "t", 0);
    light = stage_connect(4, "light", false);
    stage_send(light, "32[`t` 0001] c0[]");
    stage_expect(light, "d0[]");
    stage_expect_nothing(light);
    stage_drop(slow.peer);
    stage_expect(light, "40[0001]");
    stage_stop_empty();
}

TEST(held_publishes_are_routed_before_the_will_however_the_connection_ends)
{
    enum {
        DISCONNECTS,
        IS_LOST,
        FAULTS,
        IS_TAKEN_OVER,
        ENDINGS
    };

    for (int variant = 0; variant < 2 * ENDINGS; variant++) {
        bool by_rate = variant >= ENDINGS;
        int ending = variant % ENDINGS;
        struct subscriber slow;
        struct peer *publisher;

        stage_start();
        stage.config.limits.role[ROLE_SERVICE].messages_per_s = by_rate ? 20 : 0;
        slow = start_subscriber("slow", "t", 0, false);
        slow.peer->stalled = true;
        publisher = stage_open("s c service");
        stage_send(publisher, "10[`MQTT` 05 06 0000 [] `p` [] `t` 03ec ffff0000 *1000]");
        flood(publisher, "t", 0, by_rate ? 100 : 1300);
        assert_in_range(stage_stats()->messages_received, 1, by_rate ? 99 : 1299);

        if (ending == DISCONNECTS)
            stage_send(publisher, "e0[]");
        else if (ending == FAULTS)
            stage_fault(publisher, MQTT_KEEP_ALIVE_TIMEOUT);
        else if (ending == IS_TAKEN_OVER)
            stage_connect(5, "p", false);
        stage_drop(publisher);
        read_slowly(&slow, SIZE_MAX, 100, 50);
        assert_int_equal(slow.received, (by_rate ? 100 : 1300) + (ending != DISCONNECTS));
        stage_stop_empty();
    }
}

TEST(over_its_rate_a_client_is_slowed)
{
    struct subscriber fast;
    struct peer *publisher;

    stage_start();
    stage.config.limits.role[ROLE_SERVICE].messages_per_s = 400;
    fast = start_subscriber("fast", "t", 0, false);
    publisher = stage_connect(5, "p", false);
    flood(publisher, "t", 0, FLOOD);
    for (unsigned second = 1; second <= FLOOD / 400; second++) {
        consume(&fast);
        assert_int_equal(fast.received, 400 * second);
        stage_advance_ms(1000);
    }
    assert_false(publisher->closed);
    stage_stop_empty();
}

TEST(a_client_that_never_reads_cannot_grow_the_heap_and_loses_no_reply)
{
    static uint8_t pings[2 * MIB];
    struct peer *peer;

    for (size_t i = 0; i < sizeof pings; i += 2)
        pings[i] = 0xc0;
    stage_start();
    peer = stage_connect(4, "a", false);
    stage_expect_nothing(peer);
    peer->stalled = true;
    stage_send_bytes(peer, BYTES(pings, sizeof pings));
    stage_advance_ms(5000);
    assert_true(is_paused(peer));
    assert_in_range(stage.fake.heap.used, 0, 3 * MIB);
    for (int i = 0; i < 20; i++)
        stage_read(peer, SIZE_MAX);
    assert_int_equal(buffer_size(&peer->inbox), sizeof pings);
    stage_stop_empty();
}

TEST(a_large_message_is_streamed_from_one_copy_and_replies_wait_for_its_end)
{
    struct subscriber slow[8];

    stage_start();
    for (size_t i = 0; i < ARRAY_SIZE(slow); i++) {
        slow[i] = start_subscriber((char[]){(char)('a' + i), '\0'}, "t", 0, false);
        slow[i].peer->stalled = true;
    }
    stage_send(stage_connect(4, "p", false), "30[`t` *2000000]");
    assert_in_range(stage.fake.heap.used, 2000000, 2200000);
    assert_int_equal(slow[0].peer->owed, NOTE_WINDOW);

    stage_send(slow[0].peer, "c0[]");
    for (int i = 0; i < 8; i++)
        stage_read(slow[0].peer, SIZE_MAX);
    stage_expect(slow[0].peer, "30[`t` [] *2000000]");
    stage_expect(slow[0].peer, "d0[]");
    stage_stop_empty();
}

TEST(a_share_group_passes_over_a_member_that_is_behind)
{
    struct subscriber dead;
    struct subscriber fast;
    struct peer *publisher;

    stage_start();
    dead = start_subscriber("dead", "$share/g/t", 0, false);
    fast = start_subscriber("fast", "$share/g/t", 0, false);
    dead.peer->stalled = true;
    publisher = stage_connect(5, "p", false);
    for (unsigned i = 0; i < FLOOD; i++)
        stage_send(publisher, "30[`t` [] %08x *%d]", i, PAYLOAD_SIZE);
    consume(&fast);
    consume(&dead);
    assert_in_range(dead.received, 1, NOTE_WINDOW / PAYLOAD_SIZE);
    assert_int_equal(dead.received + fast.received, FLOOD);
    stage_stop_empty();
}

TEST(a_share_group_loses_no_qos_1_when_a_member_dies_with_a_queue)
{
    struct subscriber dead;
    struct subscriber heir;

    stage_start();
    dead = start_subscriber("dead", "$share/g/t", 1, false);
    dead.peer->stalled = true;
    flood(stage_connect(5, "p", false), "t", 1, 1000);
    heir = start_subscriber("heir", "$share/g/t", 1, false);
    stage_drop(dead.peer);
    catch_up(&heir);
    assert_int_equal(heir.received, 1000);
    stage_stop_empty();
}
