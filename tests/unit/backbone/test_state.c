/* Retained messages and revocations converge. */
#include "broker/survey.h"
#include "tests/unit/backbone/cluster.h"

#define RETAINED 1

static void retain_on(size_t node, const char *topic, const char *payload)
{
    struct peer *peer;

    on(node);
    peer = stage_connect(5, "", false);
    publish(peer, RETAINED, topic, payload);
    stage_drop(peer);
}

static void expect_everywhere(const char *topic, const char *payload)
{
    cluster_settle();
    for (size_t node = 0; node < CLUSTER_NODES; node++)
        assert_string_equal(retained_on(node, topic), payload);
}

TEST(a_value_and_its_deletion_reach_every_node_and_one_that_joins_later)
{
    cluster_start();
    cluster_boot(0);
    cluster_boot(1);
    retain_on(0, "s/a", "1");
    retain_on(0, "s/b", "2");
    retain_on(0, "s/c", "3");
    retain_on(0, "local", "4");
    cluster_settle();
    retain_on(1, "s/b", "");
    require(survey_delete_retained(stage.broker, BYTES_OF("s/c")));
    cluster_boot(2);
    expect_everywhere("s/#", "1");
    assert_string_equal(retained_on(2, "local"), "");
    cluster_stop();
}

TEST(writers_that_race_end_with_the_last_in_the_stream)
{
    static const char *const values[][2] = {{"1", "2"}, {"", "2"}, {"1", ""}};

    for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
        cluster_start_all();
        retain_on(2, "s/a", "0");
        cluster_settle();
        cluster.nodes[0].holds_appends = true;
        retain_on(0, "s/a", values[i][0]);
        retain_on(1, "s/a", values[i][1]);
        cluster_settle();
        cluster.nodes[0].holds_appends = false;
        expect_everywhere("s/a", values[i][0]);
        cluster_stop();
    }
}

TEST(a_writer_never_finds_its_earlier_value_again)
{
    static const char *const latest[] = {"2", ""};

    for (size_t i = 0; i < ARRAY_SIZE(latest); i++) {
        cluster_start_all();
        cluster.nodes[0].holds_answers = true;
        retain_on(0, "s/a", "1");
        retain_on(0, "s/a", latest[i]);
        cluster_settle();
        assert_string_equal(retained_on(1, "s/a"), "1");
        assert_string_equal(retained_on(0, "s/a"), latest[i]);
        cluster.nodes[0].holds_answers = false;
        expect_everywhere("s/a", latest[i]);
        cluster_stop();
    }
}

TEST(a_message_waits_for_its_retained_value)
{
    struct peer *subscriber;

    cluster_start_all();
    on(1);
    subscriber = stage_connect(5, "b", false);
    stage_subscribe(subscriber, 5, "s/a", 0);
    cluster.nodes[1].holds_reads[LINE_STATE] = true;
    retain_on(0, "s/a", "1");
    cluster_settle();
    on(1);
    assert_string_equal(collect(subscriber), "");
    cluster.nodes[1].holds_reads[LINE_STATE] = false;
    cluster_settle();
    assert_string_equal(collect(subscriber), "1");
    cluster_stop();
}

TEST(what_was_retained_while_cut_off_converges_after_a_power_cut)
{
    cluster_start_all();
    cluster.nodes[0].is_cut_off = true;
    cluster_settle();
    retain_on(0, "s/a", "1");
    retain_on(1, "s/b", "2");
    cluster_cut_power(0);
    cluster.nodes[0].is_cut_off = false;
    cluster_boot(0);
    expect_everywhere("s/a", "1");
    expect_everywhere("s/b", "2");
    cluster_stop();
}

TEST(a_change_that_was_overwritten_while_it_waited_converges_after_a_power_cut)
{
    cluster_start_all();
    cluster.nodes[0].holds_appends = true;
    retain_on(0, "s/a", "waited");
    cluster_revoke("lamp", false);
    retain_on(1, "s/a", "overtook");
    cluster_revoke("lamp", true);
    cluster_settle();
    retain_on(0, "local", "brings the position to the disk");
    cluster_cut_power(0);
    cluster.nodes[0].holds_appends = false;
    cluster_boot(0);
    expect_everywhere("s/a", "waited");
    assert_true(cluster_has_revoked(0, "lamp") && cluster_has_revoked(1, "lamp"));
    cluster_stop();
}

TEST(a_node_offers_what_it_held_before_it_joined_unless_the_cluster_knows_better)
{
    const struct stage_company *company;

    cluster_start();
    cluster_boot(1);
    cluster_boot(2);
    retain_on(1, "s/b", "theirs");
    retain_on(1, "s/c", "");

    on(0);
    company = stage.company;
    stage.company = NULL;
    retain_on(0, "s/a", "ours");
    retain_on(0, "s/b", "ours");
    retain_on(0, "s/c", "ours");
    cluster_cut_power(0);
    stage.company = company;
    cluster.miscounts = true;
    cluster_settle();
    cluster_boot(0);
    expect_everywhere("s/a", "ours");
    expect_everywhere("s/b", "theirs");
    expect_everywhere("s/c", "");

    cluster_cut_power(0);
    stage.company = NULL;
    retain_on(0, "s/d", "while away");
    assert_int_equal(model_store_count(TABLE_COUNTERS), 1);
    cluster_cut_power(0);
    stage.company = company;
    cluster_boot(0);
    expect_everywhere("s/d", "while away");
    cluster_stop();
}

TEST(a_state_that_is_replaced_is_filled_again)
{
    cluster_start();
    cluster_boot(0);
    cluster_boot(1);
    retain_on(0, "s/a", "1");
    cluster_revoke("lamp", false);
    cluster_settle();
    cluster_cut_short(LINE_STATE, 0);
    cluster_advance_ms(1000);
    cluster_boot(2);
    expect_everywhere("s/a", "1");
    assert_true(cluster_has_revoked(2, "lamp"));
    cluster_stop();
}

TEST(changes_that_a_full_queue_lost_are_mended)
{
    cluster_start();
    on(0);
    stage.config.backbone.limits.queue_messages = 1;
    for (size_t node = 0; node < CLUSTER_NODES; node++)
        cluster_boot(node);
    retain_on(1, "s/b", "old");
    cluster_settle();
    cluster.nodes[0].is_cut_off = true;
    cluster_settle();
    retain_on(0, "s/a", "1");
    retain_on(0, "s/b", "lost");
    retain_on(0, "s/c", "3");
    cluster.nodes[0].is_cut_off = false;
    expect_everywhere("s/a", "1");
    expect_everywhere("s/b", "old");
    expect_everywhere("s/c", "3");
    cluster_stop();
}

TEST(a_value_that_expires_in_the_queue_or_is_too_large_leaves_no_older_one)
{
    struct peer *publisher;

    cluster_start();
    cluster.max_payload = 4096;
    for (size_t node = 0; node < CLUSTER_NODES; node++)
        cluster_boot(node);
    retain_on(0, "s/a", "old");
    retain_on(0, "s/b", "old");
    cluster_settle();
    cluster.nodes[0].is_cut_off = true;
    cluster_settle();
    publisher = stage_connect(5, "a", false);
    stage_send(publisher, "31[`s/a` [02 00000001] 'brief'] 31[`s/b` [] *5000]");
    cluster_advance_ms(3000);
    cluster.nodes[0].is_cut_off = false;
    expect_everywhere("s/a", "");
    assert_string_equal(retained_on(1, "s/b"), "");
    assert_int_equal(cluster_status(0).counts.dropped, 1);
    cluster_stop();
}

TEST(any_history_of_writes_cuts_and_boots_converges)
{
    static struct fake_env dice;

    for (uint64_t seed = 1; seed <= 12; seed++) {
        fake_env_init(&dice, seed);
        cluster_start_all();
        for (unsigned step = 0; step < 120; step++) {
            size_t node = fake_env_pick(&dice, CLUSTER_NODES);
            struct cluster_node *faults = &cluster.nodes[node];
            bool *switches[] = {&faults->is_cut_off,      &faults->holds_appends,
                                &faults->holds_answers,   &faults->holds_reads[LINE_STATE],
                                &faults->holds_adoptions, &model_store.holds_commits};
            char topic[] = {'s', '/', (char)('a' + fake_env_pick(&dice, 3)), 0};
            char value[] = {(char)('A' + step % 26), (char)('A' + step / 26), 0};
            unsigned action = fake_env_pick(&dice, 20);

            on(node);
            if (action < 8) {
                retain_on(node, topic, action == 0 ? "" : value);
            } else if (action < 10 && !model_store.holds_commits) {
                cluster_revoke(topic, action == 9);
                stage_settle();
            } else if (action < 15) {
                *switches[fake_env_pick(&dice, ARRAY_SIZE(switches))] = fake_env_pick(&dice, 3) == 0;
            } else if (action == 15) {
                cluster_cut_power(0);
                model_store.holds_commits = false;
                cluster_boot(0);
            } else {
                cluster_advance_ms(20);
            }
        }
        model_store.holds_commits = false;
        for (struct cluster_node *node = cluster.nodes; node < cluster.nodes + CLUSTER_NODES; node++)
            *node = (struct cluster_node){.backbone = node->backbone, .access = node->access};
        cluster_advance_ms(1000);
        for (char topic[] = "s/a"; topic[2] < 'd'; topic[2]++) {
            char value[3] = "";

            bytes_copy(value, bytes_from_string(retained_on(0, topic)));
            expect_everywhere(topic, value);
            assert_int_equal(cluster_has_revoked(1, topic), cluster_has_revoked(0, topic));
            assert_int_equal(cluster_has_revoked(2, topic), cluster_has_revoked(0, topic));
        }
        cluster_stop();
    }
}

TEST(a_revocation_and_its_lifting_reach_every_node)
{
    cluster_start();
    cluster_boot(1);
    cluster_boot(0);
    cluster_revoke("lamp", false);
    cluster_revoke("fan", false);
    cluster_settle();
    assert_true(cluster_has_revoked(1, "lamp"));
    on(1);
    cluster_revoke("fan", true);
    cluster_boot(2);
    for (size_t node = 0; node < CLUSTER_NODES; node++)
        assert_true(cluster_has_revoked(node, "lamp") && !cluster_has_revoked(node, "fan"));
    cluster_stop();
}

TEST(an_old_lifting_does_not_undo_what_a_node_revoked_before_it_joined)
{
    cluster_start();
    cluster_boot(1);
    cluster_revoke("lamp", true);
    cluster_settle();
    on(0);
    cluster_revoke("lamp", false);
    cluster.nodes[0].holds_appends = true;
    cluster_boot(0);
    assert_true(cluster_has_revoked(0, "lamp"));
    cluster.nodes[0].holds_appends = false;
    cluster_settle();
    assert_true(cluster_has_revoked(0, "lamp") && cluster_has_revoked(1, "lamp"));
    cluster_stop();
}

TEST(a_revocation_that_is_not_saved_is_read_again_after_a_power_cut)
{
    cluster_start_all();
    cluster.nodes[0].holds_adoptions = true;
    on(1);
    cluster_revoke("lamp", false);
    retain_on(1, "s/a", "1");
    cluster_advance_ms(2000);
    cluster_cut_power(0);
    cluster.nodes[0].holds_adoptions = false;
    cluster_boot(0);
    assert_true(cluster_has_revoked(0, "lamp"));
    cluster_stop();
}
