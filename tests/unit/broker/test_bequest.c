/* What becomes of a share group's stored messages when the session of the member that has them ends. */
#include "tests/unit/broker/stage.h"

#define HEAP_BYTES (4 * MIB)
#define SHARED     "$share/g/t"

static void start(void)
{
    stage_start_durable();
    stage.fake.heap.heap.capacity = HEAP_BYTES;
    stage.config.limits.role[ROLE_SERVICE].queue_bytes = 0;
    stage.config.limits.role[ROLE_SERVICE].queue_messages = 0;
}

static struct peer *join(const char *client_id, bool persistent, const char *filter, unsigned qos)
{
    struct peer *member = stage_connect(4, client_id, persistent);

    stage_subscribe(member, 4, filter, qos);
    return member;
}

static void publish(unsigned qos, unsigned count, unsigned size)
{
    struct peer *publisher = stage_connect(4, "p", false);

    for (unsigned i = 0; i < count; i++)
        stage_send(publisher, "%02x[`t` %04x %08x *%u]", 0x30 | qos << 1, i + 1, i, size);
    stage_drop(publisher);
}

static void end_session(const char *client_id)
{
    stage_drop(stage_connect(4, client_id, false));
}

/* Exactly so many, in order. Returns the most memory that the broker held. */
static size_t drain(struct peer *member, unsigned qos, unsigned count, unsigned size)
{
    unsigned next = 0;
    size_t peak = 0;

    for (unsigned quiet = 0; quiet < 3;) {
        struct bytes packet = stage_take(member);
        uint16_t packet_id;

        peak = MAX(peak, stage.fake.heap.used);
        quiet = packet.size == 0 ? quiet + 1 : 0;
        if (packet.size == 0) {
            stage_advance_ms(20);
        } else if (packet.data[0] == 0x62) {
            stage_write(member, mqtt_notation("70[%04x]", load_be16(packet.data + 2)));
        } else {
            require(packet.size > size + 6);
            packet_id = load_be16(packet.data + packet.size - size - 6);
            assert_bytes_equal(packet,
                               mqtt_notation("%02x[`t` %04x %08x *%u]", 0x30 | qos << 1, packet_id, next++, size));
            stage_write(member, mqtt_notation("%02x[%04x]", qos == 1 ? 0x40 : 0x50, packet_id));
        }
    }
    assert_int_equal(next, count);
    return peak;
}

static void stop_with_sessions(size_t count)
{
    assert_int_equal(model_store_count(TABLE_SESSIONS), count);
    assert_int_equal(model_store_count(TABLE_QUEUE) + model_store_count(TABLE_MESSAGES), 0);
    assert_int_equal(stage_stats()->rows_skipped, 0);
    stage_stop();
}

TEST(a_queue_larger_than_memory_goes_to_a_clean_member_at_its_own_pace)
{
    struct peer *heir;

    start();
    stage_drop(join("a", true, SHARED, 1));
    publish(1, 800, 8000);
    stage_cut_power(0);
    heir = join("b", false, SHARED, 1);
    end_session("a");
    stage_advance_ms(1000);
    assert_true(drain(heir, 1, 800, 8000) < HEAP_BYTES / 2);
    stop_with_sessions(0);
}

TEST(what_was_in_flight_at_a_power_cut_is_handed_on_only_at_qos_1)
{
    for (unsigned qos = 1; qos <= 2; qos++) {
        struct peer *heir;

        start();
        join("a", true, SHARED, qos);
        publish(qos, 3, 1);
        stage_cut_power(0);
        heir = join("b", false, SHARED, qos);
        end_session("a");
        drain(heir, qos, qos == 1 ? 3 : 0, 1);
        stop_with_sessions(0);
    }
}

TEST(a_power_cut_after_any_commit_loses_and_doubles_nothing_and_spares_the_next_session_of_that_name)
{
    bool was_done = false;
    unsigned commits;

    for (commits = 1; !was_done; commits++) {
        struct peer *successor;

        start();
        stage_drop(join("a", true, SHARED, 2));
        publish(2, 30, 8000);
        stage_drop(join("b", true, SHARED, 2));
        model_store.holds_commits = true;
        successor = stage_open("s c service");
        stage_send(successor, "10[`MQTT` 05 02 0000 [11 ffffffff] `a`]");
        stage_expect_nothing(successor);
        for (unsigned i = 0; i < commits; i++) {
            model_store_commit();
            stage_advance_ms(20);
        }
        was_done = model_store_count(TABLE_SESSIONS) == 2;

        stage_cut_power(0);
        model_store.holds_commits = false;
        successor = stage_open("s c service");
        stage_send(successor, "10[`MQTT` 04 00 0000 `a`]");
        stage_expect(successor, "20[01 00]");
        drain(stage_connect(4, "b", true), 2, 30, 8000);
        stage_expect_nothing(successor);
        stop_with_sessions(2);
    }
    assert_true(commits > 4);
}

TEST(a_session_that_expires_while_the_power_is_off_hands_its_queue_on)
{
    struct peer *member;

    start();
    member = stage_open("s c service");
    stage_send(member, "10[`MQTT` 05 00 0000 [11 0000003c] `a`]");
    stage_send(member, "82[0001 [] `" SHARED "` 01]");
    stage_drop(member);
    publish(1, 5, 1);
    stage_drop(join("b", true, SHARED, 1));
    stage_cut_power(100);
    drain(stage_connect(4, "b", true), 1, 5, 1);
    stop_with_sessions(1);
}

TEST(what_came_through_a_subscription_of_its_own_is_not_handed_on)
{
    struct peer *member, *heir;

    start();
    member = join("a", true, "t", 1);
    stage_subscribe(member, 4, "$share/g/u", 1);
    stage_drop(member);
    publish(1, 5, 1);
    heir = join("b", false, "$share/g/u", 1);
    stage_subscribe(heir, 4, SHARED, 1);
    end_session("a");
    drain(heir, 1, 0, 1);
    stop_with_sessions(0);
}

TEST(where_two_subscriptions_overlap_qos_1_may_come_twice_and_qos_2_never_does)
{
    for (unsigned qos = 1; qos <= 2; qos++) {
        struct peer *member, *heirs[2];

        start();
        member = join("a", true, SHARED, qos);
        stage_subscribe(member, 4, "$share/h/t", qos);
        stage_drop(member);
        heirs[0] = join("b", false, SHARED, qos);
        publish(qos, 1, 1);
        drain(heirs[0], qos, 1, 1);
        heirs[1] = join("c", false, "$share/h/t", qos);
        end_session("a");
        for (size_t i = 0; i < ARRAY_SIZE(heirs); i++)
            drain(heirs[i], qos, qos == 1 ? 1 : 0, 1);
        stop_with_sessions(0);
    }
}

TEST(on_a_full_disk_the_queue_waits_for_a_member_to_connect)
{
    start();
    stage_drop(join("a", true, SHARED, 1));
    publish(1, 5, 1);
    stage_drop(join("b", true, SHARED, 1));
    model_store_set_state(STORE_FULL);
    end_session("a");
    stage_advance_ms(100);
    assert_int_equal(model_store.puts[TABLE_QUEUE], 5);
    drain(stage_connect(4, "b", true), 1, 5, 1);
    stop_with_sessions(1);
}
