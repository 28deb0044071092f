/* Rows that make no sense, rules that have changed, and memory that runs out. */
#include "tests/unit/broker/script.h"

/* Leaves rows in every table that a boot reads. */
static void fill(void)
{
    struct peer *subscriber = stage_open("s c service");
    struct peer *publisher = stage_connect(5, "p", true);

    stage_send(subscriber, "10[`MQTT` 05 2c 0000 [11 ffffffff 21 0002] `s` [18 00000064] `w` `gone`]");
    stage_send(subscriber, "82[0001 [0b 01] `t/+` 02]");
    stage_send(publisher, "35[`t/1` 0001 [03 `text`] 'a'] 34[`t/2` 0002 [] 'b'] 32[`t/3` 0003 [02 00000064] *70000]");
    stage_send(subscriber, "50[0001] 82[0002 [] `t/1` 01]");
    stage_cut_power(0);
}

static void come_back(void)
{
    struct peer *subscriber = stage_open("s c service");

    stage_send(subscriber, "10[`MQTT` 05 00 0000 [11 ffffffff] `s`]");
    stage_send(subscriber, "70[0001] 50[0002] 70[0002] 40[0003] 40[0004]");
    stage_send(stage_connect(5, "p", true), "62[0001] 33[`t/1` 0009 [] 'c']");
    stage_advance_ms(200000);
}

static struct value hostile_value(const struct column *column, unsigned kind)
{
    static const int64_t numbers[] = {0, 1, -1, 3, 65536, UINT32_MAX, INT64_MAX, INT64_MIN};
    static const char *const texts[] = {"", "#", "\xff", "a/#/b", "$share//", "\x01\x01", "\x0b\x01", "t/1"};

    if (column_is_number(column))
        return (struct value){.number = numbers[kind]};
    return (struct value){.bytes = bytes_from_string(texts[kind])};
}

/* Returns how many rows were skipped. */
static uint64_t boot_with(enum table_id table, unsigned column, unsigned kind)
{
    uint64_t skipped;
    struct row row;

    stage_start_durable();
    fill();
    row = model_store_row(table, model_store_count(table) - 1);
    row.values[column] = hostile_value(&row_tables[table].columns[column], kind);
    model_store_put(row);

    come_back();
    skipped = stage_stats()->rows_skipped;
    assert_int_equal(skipped > 0, fake_env_logged(&stage.fake, "skipped a stored row"));
    assert_false(fake_env_logged(&stage.fake, "NOT DURABLE"));
    stage_stop();
    return skipped;
}

TEST(any_value_in_any_column_leaves_the_broker_serving)
{
    for (enum table_id table = 0; table < TABLE_COUNT; table++) {
        uint64_t skipped = 0;

        for (unsigned column = 0; table != TABLE_PINS && column < row_column_count(&row_tables[table]); column++) {
            for (unsigned kind = 0; kind < 8; kind++)
                skipped += boot_with(table, column, kind);
        }
        assert_true(skipped > 0 || table == TABLE_PINS);
    }
}

TEST(todays_acl_applies_to_what_was_loaded)
{
    struct bytes denied[] = {BYTES_OF("t/2"), BYTES_OF("t/3"), BYTES_OF("w")};
    struct config_acl_rule rule = {.deny = {denied, ARRAY_SIZE(denied)}};

    stage_start_durable();
    fill();
    stage.config.acl = (struct config_acl_list){&rule, 1};
    stage_play("wait 200000\n"
               "rows 0 wills\n"
               "rows 1 retained\n"
               "s connect 5 keep\n"
               "s < 62[0001]\n"
               "s < 62[0002]\n"
               "s < 33[`t/1` 0003 [03 `text`] 'a']\n"
               "rows 0 queue\n");
}

TEST(todays_limits_apply_to_what_was_loaded)
{
    stage_start_durable();
    fill();
    stage.config.limits.role[ROLE_SERVICE].subscriptions = 1;
    stage.config.limits.max_session_expiry_s = 10;
    stage_play("wait 9000\n"
               "rows 1 subscriptions\n"
               "rows 2 sessions\n"
               "wait 2000\n"
               "rows 0 sessions\n");
}

TEST(a_store_that_cannot_be_read_is_left_alone)
{
    stage_start_durable();
    fill();
    model_store.fails_scans = true;
    model_store.groups = 0;
    stage_play("a connect 4\n"
               "log NOT DURABLE\n"
               "s open s c service\n"
               "s > 10[`MQTT` 04 00 0000 `s`]\n"
               "s < 20[00 03]\n"
               "s closed\n");
    assert_int_equal(model_store.groups, 0);
}

/* A client that sends one packet at a time, and comes back until it has its answer. */
static struct peer *ask(struct peer *peer, const char *client_id, const char *packet, const char *answer)
{
    for (unsigned attempt = 0;; attempt++) {
        require(attempt < 3);
        if (!peer || peer->closed) {
            peer = stage_open("s c service");
            stage_send(peer, "10[`MQTT` 04 00 0000 `%s`]", client_id);
        }
        stage_send(peer, "%s", packet);
        stage_advance_ms(50);
        for (struct bytes seen; (seen = stage_take(peer)).size > 0;) {
            if (bytes_equal(seen, mqtt_notation("%s", answer)))
                return peer;
        }
    }
}

/* Each answer is followed by a power cut, and none may have come without its state. */
static void converse(void)
{
    ask(NULL, "s", "82[0001 `t` 02]", "90[0001 02]");
    ask(NULL, "s", "82[0002 `u` 02]", "90[0002 02]");
    stage_cut_power(0);
    assert_int_equal(model_store_count(TABLE_SUBSCRIPTIONS), 2);
    stage_drop(ask(NULL, "s", "a2[0003 `u`]", "b0[0003]"));
    assert_int_equal(model_store_count(TABLE_SUBSCRIPTIONS), 1);

    ask(NULL, "p", "3d[`t` 0001 *300000]", "50[0001]");
    stage_cut_power(0);
    assert_int_equal(model_store_count(TABLE_INCOMING), 1);
    assert_int_equal(model_store_count(TABLE_RETAINED), 1);
    assert_int_equal(model_store.telemetry_records, 1);
    ask(ask(NULL, "p", "3d[`t` 0001 *300000]", "50[0001]"), "p", "62[0001]", "70[0001]");
    stage_cut_power(0);
    assert_int_equal(model_store_count(TABLE_INCOMING), 0);
    assert_int_equal(model_store_count(TABLE_QUEUE), 1);

    ask(NULL, "s", "c000", "d000");
    stage_cut_power(0);
    ask(NULL, "s", "", "3c[`t` 0001 *300000]");
    ask(NULL, "s", "50[0001]", "62[0001]");
    stage_cut_power(0);
    assert_int_equal(model_store_count(TABLE_QUEUE), 0);
    assert_int_equal(model_store_row(TABLE_OUTGOING, 0).values[OUTGOING_MESSAGE].number, 0);
}

TEST(whichever_allocation_fails_no_answer_comes_without_its_state)
{
    for (size_t failing = 1, left = 0; left == 0; failing++) {
        stage_start_durable();
        stage.config.telemetry.filters = (struct bytes_list){&BYTES_OF("t"), 1};
        stage.fake.heap.fail_in = failing;
        converse();
        left = stage.fake.heap.fail_in;
        stage_stop();
    }
}
