/* Queues that are larger than memory, and the bounds on what waits for the disk. */
#include "tests/unit/broker/script.h"

#define HEAP_BYTES (4 * MIB)

static void start(void)
{
    stage_start_durable();
    stage.fake.heap.heap.capacity = HEAP_BYTES;
    stage.config.limits.role[ROLE_SERVICE].queue_bytes = 0;
    stage.config.limits.role[ROLE_SERVICE].queue_messages = 0;
}

static void leave_subscriber(unsigned qos)
{
    struct peer *subscriber = stage_connect(4, "s", true);

    stage_subscribe(subscriber, 4, "t", qos);
    stage_drop(subscriber);
}

static void publish(struct peer *publisher, unsigned first, unsigned count, unsigned size, const char *properties)
{
    for (unsigned i = first; i < first + count; i++)
        stage_write(publisher, mqtt_notation("32[`t` %04x [%s] %08x *%u]", i % UINT16_MAX + 1, properties, i, size));
    stage_settle();
}

static unsigned count_acknowledged(struct peer *publisher)
{
    unsigned count = 0;

    for (struct bytes packet; (packet = stage_take(publisher)).size > 0; count++)
        assert_true(packet.data[0] == 0x40 && packet.size == 4);
    return count;
}

/* Each is acknowledged in the next turn. Returns the most memory that the broker held. */
static size_t drain(struct peer *subscriber, unsigned first, unsigned count, unsigned size)
{
    size_t peak = 0;

    for (unsigned i = first; i < first + count; i++) {
        struct bytes packet = stage_take(subscriber);
        uint16_t packet_id;

        if (packet.size == 0) {
            stage_settle();
            packet = stage_take(subscriber);
        }
        require(packet.size > size + 6);
        packet_id = load_be16(packet.data + packet.size - size - 6);
        assert_bytes_equal(packet, mqtt_notation("32[`t` %04x %08x *%u]", packet_id, i, size));
        stage_write(subscriber, mqtt_notation("40[%04x]", packet_id));
        peak = MAX(peak, stage.fake.heap.used);
    }
    stage_settle();
    return peak;
}

static void assert_nothing_is_queued(void)
{
    assert_int_equal(model_store_count(TABLE_QUEUE) + model_store_count(TABLE_OUTGOING), 0);
    assert_int_equal(model_store_count(TABLE_BACKLOGS) + model_store_count(TABLE_MESSAGES), 0);
    assert_int_equal(model_store_count(TABLE_PARTS) + model_store_count(TABLE_PINS), 0);
}

TEST(a_queue_of_four_times_the_heap_takes_no_memory_and_drains_in_order)
{
    struct peer *publisher;
    size_t used;

    start();
    leave_subscriber(1);
    publisher = stage_connect(5, "p", false);
    publish(publisher, 0, 1, 8000, "");
    used = stage.fake.heap.used;
    publish(publisher, 1, 1499, 8000, "");
    assert_int_equal(count_acknowledged(publisher), 1500);
    assert_int_equal(stage.fake.heap.used, used);

    stage_cut_power(0);
    publisher = stage_connect(5, "p", false);
    publish(publisher, 1500, 600, 8000, "");
    assert_true(drain(stage_connect(4, "s", true), 0, 2100, 8000) < HEAP_BYTES / 2);
    assert_nothing_is_queued();
    stage_stop();
}

TEST(the_queues_of_many_sessions_leave_memory_under_steady_load)
{
    struct peer *publisher;
    size_t used;

    start();
    stage.fake.heap.heap.capacity = 256 * MIB;
    for (unsigned i = 0; i < 20; i++) {
        struct peer *subscriber = stage_connect(4, (char[]){(char)('A' + i), '\0'}, true);

        stage_subscribe(subscriber, 4, "t", 1);
        stage_drop(subscriber);
    }
    publisher = stage_connect(5, "p", false);
    model_store.holds_commits = true;
    used = stage.fake.heap.used;

    /* A large group is committed while the next, which has the same sessions, is waiting. */
    publish(publisher, 0, 1, 1, "");
    publish(publisher, 1, 900, 1, "");
    model_store_commit();
    stage_settle();
    publish(publisher, 901, 1, 1, "");
    model_store_commit();
    stage_settle();
    assert_true(stage.fake.heap.used < used + 100 * KIB);
    stage_stop();
}

TEST(what_comes_while_a_page_is_read_keeps_its_place)
{
    struct peer *publisher;
    struct peer *subscriber;

    start();
    leave_subscriber(1);
    publisher = stage_connect(5, "p", false);
    publish(publisher, 0, 2, 1, "");
    model_store.holds_scans = true;
    subscriber = stage_connect(4, "s", true);
    stage_send(publisher, "30[`t` [] 'between']");
    publish(publisher, 2, 1, 1, "");
    stage_drop(subscriber);
    subscriber = stage_connect(4, "s", true);
    stage_expect_nothing(subscriber);

    model_store.holds_scans = false;
    stage_settle();
    drain(subscriber, 0, 2, 1);
    stage_expect(subscriber, "30[`t` 'between']");
    drain(subscriber, 2, 1, 1);
    assert_nothing_is_queued();
    stage_stop();
}

TEST(a_subscriber_that_lags_is_queued_on_the_disk)
{
    struct peer *publisher;
    struct peer *subscriber;

    start();
    subscriber = stage_connect(4, "s", true);
    stage_subscribe(subscriber, 4, "t", 1);
    publisher = stage_connect(5, "p", false);
    publish(publisher, 0, 1000, 8000, "");
    stage_advance_ms(2000);
    assert_int_equal(count_acknowledged(publisher), 1000);
    assert_int_equal(stage_stats()->lags, 1);
    assert_true(stage.fake.heap.used < HEAP_BYTES / 2);
    drain(subscriber, 0, 1000, 8000);
    assert_nothing_is_queued();
    stage_stop();
}

TEST(publishers_are_paused_while_the_store_is_behind)
{
    struct peer *publisher;

    start();
    leave_subscriber(1);
    publisher = stage_connect(5, "p", false);
    model_store.holds_commits = true;
    publish(publisher, 0, 1000, 4000, "");
    stage_advance_ms(5000);
    assert_int_equal(count_acknowledged(publisher), 0);
    assert_true(stage.fake.heap.used < MIB && stage_stats()->store_pauses > 0);
    stage_drop(stage_connect(4, "unhindered", false));

    model_store.holds_commits = false;
    stage_settle();
    assert_int_equal(count_acknowledged(publisher), 1000);
    assert_true(model_store.groups < 200);
    stage_stop();
}

TEST(a_quota_holds_across_a_boot)
{
    struct peer *publisher;

    start();
    stage.config.limits.role[ROLE_SERVICE].queue_messages = 10;
    leave_subscriber(1);
    publish(stage_connect(5, "p", false), 0, 7, 100, "");
    stage_cut_power(0);
    publish(stage_connect(5, "p", false), 7, 7, 100, "");
    assert_int_equal(stage_stats()->drops[DROPPED_QUEUE_FULL], 4);

    stage_cut_power(0);
    stage.config.limits.role[ROLE_SERVICE].queue_messages = 0;
    stage.config.limits.role[ROLE_SERVICE].queue_bytes = 1000;
    publisher = stage_connect(5, "p", false);
    publish(publisher, 14, 1, 100, "");
    assert_int_equal(stage_stats()->drops[DROPPED_QUEUE_FULL], 1);
    drain(stage_connect(4, "s", true), 0, 10, 100);
    assert_nothing_is_queued();
    stage_stop();
}

TEST(expired_messages_are_swept_from_the_disk)
{
    struct peer *publisher;

    start();
    leave_subscriber(1);
    publisher = stage_connect(5, "p", false);
    publish(publisher, 100, 10, 1, "02 0000000a");
    publish(publisher, 0, 1, 1, "");
    publish(publisher, 100, 3000, 1, "02 0000000a");
    publish(publisher, 1, 1, 1, "");
    publish(publisher, 100, 5, 1, "02 00000064");
    stage_advance_ms(9000);
    assert_int_equal(model_store_count(TABLE_QUEUE), 3017);
    stage_advance_ms(2000);
    assert_int_equal(model_store_count(TABLE_QUEUE), 7);
    assert_int_equal(model_store_row(TABLE_BACKLOGS, 0).values[BACKLOG_MESSAGES].number, 7);
    assert_int_equal(stage_stats()->drops[DROPPED_EXPIRED], 3010);

    stage_cut_power(100);
    stage_settle();
    assert_int_equal(model_store_count(TABLE_QUEUE), 2);
    drain(stage_connect(4, "s", true), 0, 2, 1);
    assert_nothing_is_queued();
    stage_stop();
}

TEST(a_discarded_session_takes_its_queue_along_even_while_it_is_read)
{
    start();
    leave_subscriber(1);
    publish(stage_connect(5, "p", false), 0, 100, 1, "");
    model_store.holds_scans = true;
    stage_connect(4, "s", true);
    stage_connect(4, "s", false);
    model_store.holds_scans = false;
    stage_settle();
    assert_nothing_is_queued();
    assert_int_equal(model_store_count(TABLE_SESSIONS) + model_store_count(TABLE_SUBSCRIPTIONS), 0);
    stage_stop();
}

TEST(a_page_that_cannot_be_read_is_asked_for_again)
{
    struct peer *subscriber;

    start();
    leave_subscriber(1);
    publish(stage_connect(5, "p", false), 0, 3, 1, "");
    model_store.fails_scans = true;
    subscriber = stage_connect(4, "s", true);
    assert_true(fake_env_logged(&stage.fake, "its queue cannot be read"));
    model_store.fails_scans = false;
    stage_advance_ms(1100);
    drain(subscriber, 0, 3, 1);
    stage_stop();
}

TEST(a_large_message_goes_in_parts_and_is_acknowledged_after_the_last)
{
    struct peer *publisher;

    start();
    leave_subscriber(1);
    publisher = stage_connect(5, "p", false);
    model_store.holds_commits = true;
    publish(publisher, 0, 1, 700000, "");
    model_store_commit();
    assert_int_equal(model_store_count(TABLE_PINS), 1);
    stage_cut_power(0);
    stage_settle();
    model_store_commit();
    assert_nothing_is_queued();

    publisher = stage_connect(5, "p", false);
    publish(publisher, 0, 1, 700000, "");
    while (model_store_count(TABLE_QUEUE) == 0) {
        assert_int_equal(count_acknowledged(publisher), 0);
        model_store_commit();
        stage_settle();
    }
    assert_int_equal(count_acknowledged(publisher), 1);
    assert_true(model_store.largest_group_bytes < 100 * KIB);
    model_store.holds_commits = false;
    publish(publisher, 1, 2, 100000, "");

    stage_cut_power(0);
    struct peer *subscriber = stage_connect(4, "s", true);

    drain(subscriber, 0, 1, 700000);
    drain(subscriber, 1, 2, 100000);
    assert_nothing_is_queued();
    stage_stop();
}

TEST(a_status_that_repeats_a_group_of_parts_acknowledges_nothing)
{
    start();
    stage_play("p connect 4\n"
               "hold\n"
               "p > 33[`r` 0001 *300000]\n"
               "commit\n"
               "store failing\n"
               "p > c000\n"
               "p < d000\n"
               "store ready\n"
               "flow\n"
               "p < 40[0001]\n"
               "rows 1 retained\n");
}

/* The second expires while its row is being written, and the first then starts a sweep. */
TEST(a_row_that_is_being_deleted_is_not_counted_out_of_its_queue_twice)
{
    start();
    leave_subscriber(1);
    stage_play("p connect 5\n"
               "p > 32[`t` 0001 [02 00000002] 'x']\n"
               "p < 40[0001]\n"
               "hold\n"
               "p > 32[`t` 0002 [02 00000001] 'y'] 32[`t` 0003 [] 'z']\n"
               "wait 1500\n"
               "commit\n"
               "p < 40[0002]\n"
               "p < 40[0003]\n"
               "wait 1000\n"
               "flow\n"
               "wait 5000\n"
               "power cut 0\n"
               "s connect 4 keep\n"
               "s < 32[`t` 0001 'z']\n");
}
