/* Takeover and share groups across nodes. */
#include "tests/unit/backbone/cluster.h"

#define QOS_1 2

static struct peer *connect_to(size_t node, const char *client_id)
{
    on(node);
    return stage_connect(5, client_id, false);
}

TEST(a_second_connection_ends_the_first_without_its_will)
{
    struct peer *watcher;
    struct peer *first;
    struct peer *stranger;
    struct peer *second;

    cluster_start_all();
    watcher = connect_to(0, "watcher");
    stage_subscribe(watcher, 5, "#", 0);
    first = stage_open("s c service");
    stage_send(first, "10[`MQTT` 05 06 0000 [] `lamp` [] `s/status` `gone`]");
    stage_take(first);
    stranger = stage_open("d c other");
    stage_send(stranger, "10[`MQTT` 04 02 0000 `lamp`]");
    cluster_settle();
    second = connect_to(1, "lamp");
    cluster_settle();

    on(0);
    assert_int_equal(stage_take(first).data[2], MQTT_SESSION_TAKEN_OVER);
    assert_true(first->closed && !second->closed && !stranger->closed);
    assert_string_equal(collect(watcher), "");
    assert_int_equal(cluster_status(0).counts.takeovers, 1);
    cluster_stop();
}

TEST(a_delayed_will_is_void_when_its_client_comes_back_elsewhere)
{
    struct peer *watcher;
    struct peer *first;

    cluster_start_all();
    watcher = connect_to(1, "watcher");
    stage_subscribe(watcher, 5, "#", 0);
    first = stage_open("s c service");
    stage_send(first, "10[`MQTT` 05 06 0000 [11 0000003c] `lamp` [18 00000002] `s/status` `gone`]");
    stage_drop(first);
    cluster_advance_ms(500);
    connect_to(2, "lamp");
    cluster_advance_ms(3000);
    on(1);
    assert_string_equal(collect(watcher), "");
    cluster_stop();
}

/* Its will is its client id. */
static void connect_with_will(size_t node, const char *client_id)
{
    on(node);
    stage_send(stage_open("s c service"), "10[`MQTT` 04 0e 0000 `%s` `s/status` `%s`]", client_id, client_id);
}

static const char *heard_on(size_t node, struct peer *watcher)
{
    on(node);
    return collect(watcher);
}

/* Node 0 has the wills of "moved" and "lost" on its disk. Returns a client of node 1 that would get them. */
static struct peer *leave_two_wills(void)
{
    struct peer *watcher;

    cluster_start_all();
    watcher = connect_to(1, "watcher");
    stage_subscribe(watcher, 5, "#", 1);
    cluster.nodes[0].holds_reads[LINE_LOG] = true;
    connect_to(2, "lost");
    cluster_advance_ms(100);
    connect_with_will(0, "moved");
    connect_with_will(0, "lost");
    cluster_advance_ms(1000);
    cluster_cut_power(0);
    return watcher;
}

TEST(after_a_power_cut_only_a_client_that_has_not_moved_on_has_its_will)
{
    struct peer *watcher = leave_two_wills();

    connect_to(2, "moved");
    cluster_advance_ms(1000);
    cluster_boot(0);
    cluster_advance_ms(40000);
    assert_string_equal(heard_on(1, watcher), "");
    cluster.nodes[0].holds_reads[LINE_LOG] = false;
    cluster_advance_ms(1500);
    assert_string_equal(heard_on(1, watcher), "lost");
    cluster_stop();
}

TEST(wills_from_before_a_boot_do_not_wait_for_ever_and_new_ones_not_at_all)
{
    for (int is_cut_off = 0; is_cut_off < 2; is_cut_off++) {
        struct peer *watcher;
        struct peer *fresh;

        leave_two_wills();
        cluster.nodes[0].is_cut_off = is_cut_off;
        cluster_boot(0);
        watcher = connect_to(0, "local");
        stage_subscribe(watcher, 5, "#", 1);
        fresh = stage_open("s c service");
        stage_send(fresh, "10[`MQTT` 04 0e 0000 `fresh` `s/status` `fresh`]");
        stage_drop(fresh);
        assert_string_equal(collect(watcher), "fresh");
        cluster_advance_ms(is_cut_off ? 28000 : 298000);
        assert_string_equal(collect(watcher), "");
        cluster_advance_ms(4000);
        assert_int_equal(strlen(collect(watcher)), strlen("moved lost"));
        cluster_stop();
    }
}

TEST(of_connections_that_race_exactly_one_stays)
{
    struct peer *peers[CLUSTER_NODES];

    cluster_start_all();
    for (size_t node = 0; node < CLUSTER_NODES; node++)
        peers[node] = connect_to(node, "lamp");
    cluster_settle();
    assert_int_equal(peers[0]->closed + peers[1]->closed + peers[2]->closed, 2);
    cluster_stop();
}

TEST(an_announcement_that_comes_late_does_not_end_a_newer_connection)
{
    for (int has_joined = 0; has_joined < 2; has_joined++) {
        struct peer *older;
        struct peer *newer;

        cluster_start();
        cluster_boot(1);
        cluster.nodes[0].is_cut_off = !has_joined;
        cluster_boot(0);
        cluster.nodes[0].is_cut_off = true;
        older = connect_to(0, "lamp");
        cluster_advance_ms(100);
        newer = connect_to(1, "lamp");
        cluster_advance_ms(2000);
        cluster.nodes[0].is_cut_off = false;
        cluster_settle();
        assert_true(older->closed && !newer->closed);
        cluster_stop();
    }
}

TEST(an_announcement_that_is_read_again_after_a_boot_ends_nothing)
{
    struct peer *older;
    struct peer *newer;

    cluster_start_all();
    cluster_advance_ms(1000);
    cluster_cut_power(0);
    older = connect_to(1, "lamp");
    cluster_advance_ms(100);
    newer = connect_to(0, "lamp");
    cluster_settle();
    assert_true(older->closed && !newer->closed);
    cluster_stop();
}

TEST(connections_beyond_the_list_are_announced_too)
{
    struct peer *older;

    cluster_start_all();
    older = connect_to(2, "lamp");
    cluster.nodes[1].is_cut_off = true;
    cluster_advance_ms(100);
    for (size_t size = 60000; size > 0; size = size * 19 / 20) {
        on(1);
        stage_send(stage_open("s c service"), "10[`MQTT` 04 02 0000 %04zx *%zu]", size, size);
    }
    connect_to(1, "lamp");
    cluster.nodes[1].is_cut_off = false;
    cluster_settle();
    assert_true(older->closed);
    cluster_stop();
}

static struct peer *member_on(size_t node, const char *client_id, const char *filter, bool persistent)
{
    struct peer *peer;

    on(node);
    peer = stage_connect(5, client_id, persistent);
    stage_subscribe(peer, 5, filter, 1);
    cluster_settle();
    return peer;
}

static void publish_many(size_t node, unsigned count)
{
    struct peer *publisher = connect_to(node, "");

    for (unsigned i = 0; i < count; i++)
        publish(publisher, QOS_1, "s/a", "x");
    cluster_settle();
}

static size_t count_on(size_t node, struct peer *peer)
{
    on(node);
    return (strlen(collect(peer)) + 1) / 2;
}

TEST(each_group_gets_each_message_once_and_every_member_a_share)
{
    struct peer *members[4];
    struct peer *other_name;
    struct peer *other_filter;
    size_t sum = 0;

    cluster_start_all();
    for (size_t i = 0; i < ARRAY_SIZE(members); i++)
        members[i] = member_on(i % CLUSTER_NODES, "", "$share/g/s/+", false);
    other_name = member_on(1, "", "$share/h/s/+", false);
    other_filter = member_on(2, "", "$share/g/#", false);
    assert_int_equal(cluster_status(1).group_members, 6);
    publish_many(0, 200);
    for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
        size_t count = count_on(i % CLUSTER_NODES, members[i]);

        assert_in_range(count, 25, 75);
        sum += count;
    }
    assert_int_equal(sum, 200);
    assert_int_equal(count_on(1, other_name), 200);
    assert_int_equal(count_on(2, other_filter), 200);
    cluster_stop();
}

TEST(a_node_that_is_cut_off_serves_its_own_members_and_nobody_does_again)
{
    struct peer *here;
    struct peer *there;

    cluster_start_all();
    here = member_on(0, "a", "$share/g/s/+", false);
    there = member_on(1, "b", "$share/g/s/+", false);
    cluster.nodes[0].is_cut_off = true;
    cluster_settle();
    publish_many(0, 20);
    assert_int_equal(count_on(0, here), 20);
    cluster_cut_power(0);
    cluster.nodes[0].is_cut_off = false;
    cluster_boot(0);
    assert_int_equal(count_on(1, there), 0);
    cluster_stop();
}

TEST(the_share_of_a_node_that_died_is_handed_on_when_it_returns)
{
    struct peer *survivor;
    size_t count;

    cluster_start_all();
    member_on(0, "a", "$share/g/s/+", false);
    survivor = member_on(1, "b", "$share/g/s/+", false);
    cluster_cut_power(0);
    publish_many(2, 40);
    count = count_on(1, survivor);
    assert_in_range(count, 1, 39);

    cluster_advance_ms(6000);
    assert_int_equal(cluster_status(2).nodes, 2);
    publish_many(2, 10);
    assert_int_equal(count_on(1, survivor), 10);
    cluster_boot(0);
    assert_int_equal(count + count_on(1, survivor), 40);
    cluster_stop();
}

TEST(a_member_online_elsewhere_comes_before_an_absent_one_here)
{
    struct peer *absent;
    struct peer *online;

    cluster_start_all();
    absent = member_on(0, "a", "$share/g/s/+", true);
    online = member_on(1, "b", "$share/g/s/+", false);
    on(0);
    stage_drop(absent);
    publish_many(0, 10);
    publish_many(2, 10);
    cluster_advance_ms(1000);
    assert_int_equal(count_on(1, online), 20);

    stage_drop(online);
    publish_many(2, 10);
    on(0);
    assert_int_equal(count_on(0, stage_connect(5, "a", true)), 10);
    cluster_stop();
}

TEST(a_group_that_the_origin_does_not_know_yet_still_gets_its_message)
{
    struct peer *member;

    cluster_start_all();
    cluster.nodes[0].holds_reads[LINE_STATE] = true;
    member = member_on(1, "b", "$share/g/s/+", false);
    publish_many(0, 3);
    assert_int_equal(count_on(1, member), 3);
    cluster_stop();
}
