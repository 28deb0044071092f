/* Messages from node to node, through cut links, power cuts and a cluster with limits. */
#include "tests/unit/backbone/cluster.h"

#define QOS_1 2

static struct peer *subscriber_on(size_t node, const char *client_id, bool persistent)
{
    struct peer *peer;

    on(node);
    peer = stage_connect(5, client_id, persistent);
    stage_subscribe(peer, 5, "#", 1);
    return peer;
}

static void publish_on(size_t node, unsigned flags, const char *payload)
{
    struct peer *peer;

    on(node);
    peer = stage_connect(5, "", false);
    publish(peer, flags, "s/a", payload);
    stage_drop(peer);
}

static void expect_on(size_t node, struct peer *peer, const char *payloads)
{
    cluster_settle();
    on(node);
    assert_string_equal(collect(peer), payloads);
}

TEST(a_shared_topic_reaches_every_node_once_and_no_other_topic_does)
{
    struct peer *peers[CLUSTER_NODES];

    cluster_start_all();
    peers[0] = subscriber_on(0, "a", false);
    peers[1] = subscriber_on(1, "b", false);
    peers[2] = subscriber_on(2, "c", false);
    publish_on(0, QOS_1, "1");
    publish_on(0, 0, "2");
    publish(peers[0], QOS_1, "local", "x");
    cluster_settle();
    publish_on(1, QOS_1, "3");
    expect_on(0, peers[0], "1 2 x 3");
    expect_on(1, peers[1], "1 2 3");
    expect_on(2, peers[2], "1 2 3");
    assert_int_equal(cluster_status(2).nodes, 3);
    assert_int_equal(cluster_status(2).counts.received, 3);
    assert_int_equal(cluster_status(0).counts.sent, 2);
    assert_int_equal(cluster_status(0).queued, 0);
    cluster_stop();
}

TEST(each_qos_crosses_from_an_empty_queue)
{
    struct peer *subscriber;

    cluster_start_all();
    subscriber = subscriber_on(2, "c", false);
    for (size_t node = 0; node < 2; node++) {
        for (unsigned qos = 0; qos <= 2; qos++) {
            publish_on(node, qos << 1, "m");
            expect_on(2, subscriber, "m");
        }
    }
    cluster_stop();
}

TEST(properties_the_qos_and_an_odd_topic_survive_and_the_expiry_runs_on)
{
    const char *properties = "01 01 03 `text` 08 `r/1` 09 `id` 26 `k` `v` 26 `k` `w`";
    struct peer *subscriber;
    struct peer *publisher;

    cluster_start_all();
    on(1);
    subscriber = stage_connect(5, "b", false);
    stage_send(subscriber, "82[0001 [] `s/#` 0a]");
    stage_take(subscriber);
    on(0);
    publisher = stage_connect(5, "a", false);
    cluster.nodes[1].holds_reads[LINE_LOG] = true;
    stage_send(publisher, "35[`s/ .*>//\xc3\xa9` 0001 [02 0000003c %s] 'p']", properties);
    stage_send(publisher, "32[`s/brief` 0002 [02 00000002] 'q']");
    cluster_advance_ms(3000);
    cluster.nodes[1].holds_reads[LINE_LOG] = false;
    cluster_settle();
    on(1);
    stage_expect(subscriber, "35[`s/ .*>//\xc3\xa9` 0001 [02 00000039 %s] 'p']", properties);
    stage_expect_nothing(subscriber);
    cluster_stop();
}

TEST(a_node_that_reads_its_beat_late_does_not_lengthen_an_expiry)
{
    struct peer *subscriber;

    cluster_start_all();
    subscriber = subscriber_on(2, "c", false);
    cluster.nodes[2].holds_reads[LINE_STATE] = true;
    cluster_advance_ms(1250);
    cluster.nodes[2].holds_reads[LINE_STATE] = false;
    cluster_settle();
    on(1);
    stage_send(stage_connect(5, "b", false), "30[`s/a` [02 0000000a] 'm']");
    cluster_settle();
    on(2);
    stage_expect(subscriber, "30[`s/a` [02 0000000a] 'm']");
    cluster_stop();
}

TEST(a_long_queue_outlasts_a_cut_link_and_a_power_cut_in_order)
{
    static char expected[64 * KIB];
    struct writer all = writer_of(expected, sizeof expected);
    struct peer *subscriber;
    struct peer *publisher;

    cluster_start_all();
    subscriber = subscriber_on(1, "b", false);
    cluster.nodes[0].is_cut_off = true;
    cluster_settle();
    on(0);
    publisher = stage_connect(5, "a", false);
    for (unsigned i = 0; i < 5000; i++) {
        stage_write(publisher, mqtt_notation("32[`s/a` 0001 [] '%u']", i));
        write_format(&all, "%s%u", i > 0 ? " " : "", i);
    }
    publish(publisher, 0, "s/a", "not kept");
    cluster_advance_ms(2000);
    assert_false(cluster_status(0).is_connected);
    assert_int_equal(cluster_status(0).queued, 5000);
    assert_true(cluster_status(0).lag_us >= 2 * (uint64_t)US_PER_S);

    cluster_cut_power(0);
    cluster.nodes[0].is_cut_off = false;
    cluster_boot(0);
    expect_on(1, subscriber, writer_string(&all));
    assert_int_equal(model_store_count(TABLE_QUEUE), 0);
    assert_int_equal(cluster_status(0).lag_us, 0);
    cluster_stop();
}

TEST(a_batch_that_is_stored_twice_arrives_once)
{
    struct peer *subscriber;

    cluster_start_all();
    cluster.stores_twice = true;
    subscriber = subscriber_on(2, "c", false);
    publish_on(1, QOS_1, "1");
    publish_on(1, 0, "2");
    expect_on(2, subscriber, "1 2");
    assert_int_equal(cluster_status(2).counts.duplicates, 2);
    cluster_stop();
}

TEST(what_is_sent_again_after_a_power_cut_arrives_once)
{
    struct peer *subscriber;

    cluster_start_all();
    subscriber = subscriber_on(1, "b", false);
    cluster.nodes[0].holds_answers = true;
    publish_on(0, QOS_1, "1");
    expect_on(1, subscriber, "1");
    cluster_cut_power(0);
    cluster.nodes[0].holds_answers = false;
    cluster_boot(0);
    publish_on(0, QOS_1, "2");
    expect_on(1, subscriber, "2");
    assert_int_equal(cluster_status(1).counts.duplicates, 1);
    cluster_stop();
}

/* The second boot gives out the lost ids again, and ends before the cluster hears of it. */
TEST(ids_that_a_power_cut_lost_hide_no_later_message)
{
    struct peer *subscriber;

    cluster_start_all();
    subscriber = subscriber_on(1, "b", false);
    cluster_advance_ms(1000);
    model_store.holds_commits = true;
    for (int i = 0; i < 9; i++)
        publish_on(0, QOS_1, "x");
    expect_on(1, subscriber, "x x x x x x x x x");

    cluster_cut_power(0);
    model_store.holds_commits = false;
    cluster.nodes[0].is_cut_off = true;
    cluster_boot(0);
    publish_on(0, QOS_1, "1");
    cluster_cut_power(0);
    cluster.nodes[0].is_cut_off = false;
    cluster_boot(0);
    publish_on(0, QOS_1, "2");
    expect_on(1, subscriber, "1 2");
    cluster_stop();
}

TEST(a_receiver_reads_again_exactly_what_its_disk_lost)
{
    cluster_start_all();
    stage_drop(subscriber_on(0, "a", true));
    publish_on(1, QOS_1, "1");
    cluster_settle();
    model_store.holds_commits = true;
    publish_on(1, QOS_1, "2");
    cluster_settle();
    cluster_cut_power(0);
    model_store.holds_commits = false;
    publish_on(1, QOS_1, "3");
    cluster_boot(0);
    expect_on(0, stage_connect(5, "a", true), "1 2 3");
    cluster_stop();
}

TEST(a_full_disk_makes_a_receiver_wait)
{
    cluster_start_all();
    stage_drop(subscriber_on(0, "a", true));
    model_store_set_state(STORE_FULL);
    publish_on(1, QOS_1, "1");
    cluster_advance_ms(1000);
    assert_int_equal(cluster_status(0).counts.received, 0);
    assert_true(cluster_status(0).unread > 0 && cluster_status(0).lag_us > 0);
    model_store_set_state(STORE_READY);
    cluster_advance_ms(1000);
    expect_on(0, stage_connect(5, "a", true), "1");
    cluster_stop();
}

TEST(a_node_that_joins_late_gets_no_old_messages_and_one_that_fell_behind_says_so)
{
    struct peer *subscriber;

    cluster_start();
    cluster_boot(1);
    publish_on(1, QOS_1, "old");
    cluster_settle();
    cluster.nodes[2].is_cut_off = true;
    cluster_boot(2);
    subscriber = subscriber_on(2, "c", false);
    cluster.nodes[2].is_cut_off = false;
    expect_on(2, subscriber, "");

    cluster.nodes[2].is_cut_off = true;
    publish_on(1, QOS_1, "1");
    cluster_settle();
    publish_on(1, QOS_1, "2");
    cluster_settle();
    cluster_trim_log();
    cluster.nodes[2].is_cut_off = false;
    expect_on(2, subscriber, "2");
    assert_int_equal(cluster_status(2).counts.missed, 1);
    assert_true(fake_env_logged(&stage.fake, "left the log before this node had read them"));

    cluster_cut_short(LINE_LOG, 0);
    publish_on(1, QOS_1, "3");
    expect_on(2, subscriber, "3");
    assert_true(fake_env_logged(&stage.fake, "the log has been replaced"));
    cluster_stop();
}

TEST(a_log_that_has_lost_its_end_does_not_bring_its_old_messages_again)
{
    struct peer *subscriber;
    size_t flushed;

    cluster_start_all();
    subscriber = subscriber_on(2, "c", false);
    publish_on(0, QOS_1, "1");
    cluster_advance_ms(61000);
    cluster_cut_power(0);
    cluster_boot(0);
    publish_on(0, QOS_1, "2");
    cluster_settle();
    flushed = cluster_visit(LINE_LOG, NULL);
    publish_on(0, QOS_1, "3");
    expect_on(2, subscriber, "1 2 3");

    cluster_cut_short(LINE_LOG, flushed);
    publish_on(0, QOS_1, "4");
    expect_on(2, subscriber, "4");
    assert_int_equal(cluster_status(2).counts.missed, 1);
    cluster_stop();
}

TEST(a_message_that_is_too_large_is_reported_and_blocks_no_other)
{
    for (int is_known = 0; is_known < 2; is_known++) {
        struct peer *subscriber;
        struct peer *publisher;

        cluster_start();
        *(is_known ? &cluster.max_payload : &cluster.max_batch_size) = 4096;
        cluster_boot(1);
        subscriber = subscriber_on(1, "b", false);
        cluster_boot(0);
        publisher = stage_connect(5, "a", false);
        stage_send(publisher, "32[`s/a` 0001 [] '1'] 32[`s/a` 0002 [] *5000] 30[`s/a` [] '2'] 32[`s/a` 0003 [] '3']");
        expect_on(1, subscriber, "1 2 3");
        assert_int_equal(cluster_status(0).counts.dropped, 1);
        assert_true(fake_env_logged(&stage.fake, is_known ? "maximum packet size" : "too large for the log"));
        cluster_stop();
    }
}

TEST(a_silent_cluster_stalls_no_client_and_a_full_queue_follows_its_policy)
{
    for (int refuses = 0; refuses < 2; refuses++) {
        struct peer *publisher;

        cluster_start();
        on(0);
        stage.config.backbone.limits.queue_messages = 2;
        stage.config.backbone.limits.queue_full = refuses ? QUEUE_FULL_REFUSE : QUEUE_FULL_DROP;
        cluster_boot(0);
        cluster.nodes[0].holds_appends = true;
        publisher = stage_connect(4, "a", false);
        for (int i = 0; i < 2; i++) {
            stage_send(publisher, "32[`s/a` 0001 'x']");
            stage_expect(publisher, "40[0001]");
        }
        stage_send(publisher, "32[`s/a` 0001 'x']");
        assert_int_equal(publisher->closed, refuses);
        assert_int_equal(stage_stats()->refusals[REFUSED_PUBLISH_QUEUE_FULL], refuses);
        assert_int_equal(stage_stats()->drops[DROPPED_QUEUE_FULL], !refuses);
        cluster_advance_ms(7000);
        assert_false(cluster_status(0).is_connected);
        cluster.nodes[0].holds_appends = false;
        cluster_settle();
        assert_true(cluster_status(0).is_connected);
        assert_int_equal(cluster_status(0).counts.sent, 2);
        cluster_stop();
    }
}

TEST(a_subscriber_that_is_behind_holds_the_log_back_and_loses_nothing)
{
    struct peer *subscriber;
    struct peer *publisher;
    size_t count = 0;

    cluster_start_all();
    subscriber = subscriber_on(2, "c", false);
    subscriber->stalled = true;
    on(1);
    publisher = stage_connect(5, "b", false);
    for (int i = 0; i < 60; i++) {
        stage_send(publisher, "32[`s/a` 0001 [] *60000]");
        cluster_settle();
    }
    assert_true(cluster_status(2).unread > 0);
    for (int i = 0; i < 100 && count < 60; i++) {
        stage_read(subscriber, SIZE_MAX);
        while (stage_take(subscriber).size > 0)
            count++;
        cluster_settle();
    }
    assert_int_equal(count, 60);
    cluster_stop();
}

TEST(records_that_a_server_counts_and_never_sends_are_no_lag)
{
    cluster_start_all();
    cluster.overcount = 3;
    on(1);
    publish(stage_connect(5, "writer", false), 0, "s/a", "1");
    cluster_advance_ms(2000);
    assert_int_equal(cluster_status(0).unread, 3);
    cluster_advance_ms(4000);
    assert_int_equal(cluster_status(0).unread, 0);
    assert_int_equal(cluster_status(0).lag_us, 0);
    cluster_stop();
}

TEST(what_a_node_cannot_use_is_counted_and_passed_over)
{
    static const struct bytes narrow = {(const uint8_t *)"s/b", 3};
    struct peer *subscriber;

    cluster_start();
    on(2);
    stage.config.backbone.filters = (struct bytes_list){&narrow, 1};
    cluster_boot(2);
    subscriber = subscriber_on(2, "c", false);
    cluster_boot(1);
    cluster_append(LINE_LOG, BYTES_OF("\x02 from a later release"));
    cluster_append(LINE_STATE, BYTES_OF("hello"));
    publish_on(1, QOS_1, "outside");
    publish(stage_connect(5, "b", false), QOS_1, "s/b", "1");
    expect_on(2, subscriber, "1");
    assert_int_equal(cluster_status(2).counts.dropped, 3);
    cluster_stop();
}

TEST(two_nodes_with_one_name_are_reported_and_still_work)
{
    for (size_t other = 0; other < 2; other++) { /* with a disk, and without */
        struct peer *subscriber;

        cluster_start();
        on(other);
        stage.config.backbone.node = BYTES_OF("twin");
        on(2);
        stage.config.backbone.node = BYTES_OF("twin");
        cluster_boot(other);
        cluster_boot(2);
        cluster_advance_ms(3000);
        assert_int_equal(cluster_status(2).namesakes, 1);
        assert_true(fake_env_logged(&stage.fake, "another node is named twin too"));
        subscriber = subscriber_on(2, "c", false);
        publish_on(other, QOS_1, "1");
        expect_on(2, subscriber, "1");
        cluster_stop();
    }
}

static struct wire_head last_head;

static void note_head(struct bytes bytes)
{
    struct wire_record record;

    require(wire_parse_record(bytes, &record));
    last_head = record.head;
}

TEST(a_node_parts_from_a_copy_of_its_disk)
{
    uint8_t memory[WIRE_BATCH_SIZE];
    struct writer first_batch = writer_of(memory, sizeof memory);
    uint64_t origin;

    cluster_start();
    cluster_boot(0);
    cluster_visit(LINE_LOG, note_head);
    origin = last_head.origin;
    wire_write_head(&first_batch, &(struct wire_head){WIRE_BATCH, origin, last_head.boot + 1});
    wire_write_batch(&first_batch, &(struct wire_batch){.number = 1});
    cluster_append(LINE_LOG, writer_bytes(&first_batch));
    cluster_settle();
    assert_true(fake_env_logged(&stage.fake, "a copy of this disk"));
    publish_on(0, QOS_1, "1");
    cluster_settle();
    cluster_visit(LINE_LOG, note_head);
    assert_true(last_head.origin != origin);
    cluster_stop();
}

TEST(no_failed_allocation_loses_or_repeats_a_message)
{
    for (size_t node = 0; node < 2; node++) {
        for (size_t failing = 1, is_spent = false; !is_spent; failing++) {
            struct peer *subscriber;
            struct peer *publisher;

            cluster_start();
            cluster_boot(1);
            cluster_boot(0);
            subscriber = subscriber_on(node, "s", true);
            stage_drop(subscriber);
            on(1 - node);
            publisher = stage_connect(5, "p", false);
            cluster_settle();
            cluster.nodes[1 - node].is_cut_off = true;
            cluster_settle();
            stage_send(publisher, "33[`s/a` 0001 [] '1'] 32[`s/a` 0002 [] '2']");
            cluster.nodes[1 - node].is_cut_off = false;

            on(0);
            stage.fake.heap.fail_in = failing;
            cluster_advance_ms(1000);
            is_spent = stage.fake.heap.fail_in > 0;
            stage.fake.heap.fail_in = 0;
            cluster_advance_ms(1000);
            on(node);
            expect_on(node, stage_connect(5, "s", true), "1 2");
            assert_string_equal(retained_on(node, "s/a"), "1");
            cluster_stop();
        }
    }
}
