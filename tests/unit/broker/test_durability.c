/* What waits for the store, and what is there after a power cut. */
#include "tests/unit/broker/script.h"

TEST(puback_waits_for_the_queue_and_other_traffic_does_not)
{
    stage_start_durable();
    stage_play("a connect 4 keep\n"
               "a > 82[0001 `t` 01]\n"
               "a < 90[0001 01]\n"
               "a drop\n"
               "b connect 4\n"
               "b > 82[0001 `u` 01]\n"
               "b < 90[0001 01]\n"
               "p connect 4\n"
               "hold\n"
               "p > 32[`u` 0001 'x']\n"
               "p < 40[0001]\n"
               "b < 32[`u` 0001 'x']\n"
               "p > 32[`t` 0002 'y'] 32[`u` 0003 'z'] c000\n"
               "p < d000\n"
               "b < 32[`u` 0002 'z']\n"
               "p > 32[`t` 0004 'w']\n"
               "commit\n"
               "p < 40[0002]\n"
               "p < 40[0003]\n"
               "power cut 0\n"
               "a open s c service\n"
               "a > 10[`MQTT` 04 00 0000 `a`]\n"
               "a < 20[01 00]\n"
               "a < 32[`t` 0001 'y']\n"
               "a > 40[0001]\n"
               "rows 0 queue\n"
               "rows 0 outgoing\n"
               "rows 0 backlogs\n"
               "rows 0 messages\n");
}

TEST(a_retained_message_and_its_removal_are_waited_for)
{
    stage_start_durable();
    stage_play("p connect 4\n"
               "hold\n"
               "p > 33[`r` 0001 'x'] 33[`s` 0002 'y']\n"
               "commit\n"
               "p < 40[0001]\n"
               "p < 40[0002]\n"
               "p > 31[`s`]\n"
               "p > 33[`s` 0003]\n"
               "commit\n"
               "commit\n"
               "p < 40[0003]\n"
               "power cut 0\n"
               "a connect 4\n"
               "a > 82[0001 `#` 02]\n"
               "a < 90[0001 02]\n"
               "a < 33[`r` 0001 'x']\n"
               "rows 1 messages\n");
}

TEST(nothing_passes_a_connack_that_creates_a_session)
{
    stage_start_durable();
    stage_play("hold\n"
               "a open s c service\n"
               "a > 10[`MQTT` 04 00 0000 `a`] 82[0001 `t` 00] c000\n"
               "p connect 4\n"
               "p > 30[`t` 'x']\n"
               "commit\n"
               "a < 20[00 00]\n"
               "a < 90[0001 00]\n"
               "a < d000\n"
               "a < 30[`t` 'x']\n");
}

TEST(a_session_that_is_resumed_or_discarded_again_waits_for_the_first_commit)
{
    stage_start_durable();
    stage_play("hold\n"
               "a open s c service\n"
               "a > 10[`MQTT` 04 00 0000 `a`]\n"
               "a drop\n"
               "a open s c service\n"
               "a > 10[`MQTT` 04 00 0000 `a`]\n"
               "flow\n"
               "a < 20[01 00]\n"
               "a drop\n"
               "hold\n"
               "a open s c service\n"
               "a > 10[`MQTT` 04 02 0000 `a`]\n"
               "a drop\n"
               "a open s c service\n"
               "a > 10[`MQTT` 04 02 0000 `a`]\n"
               "b connect 4\n"
               "commit\n"
               "a < 20[00 00]\n"
               "rows 0 sessions\n");
}

TEST(a_session_that_has_not_changed_is_resumed_at_once)
{
    stage_start_durable();
    stage_play("a connect 4 keep\n"
               "a > 82[0001 `t` 01]\n"
               "a < 90[0001 01]\n"
               "a drop\n"
               "hold\n"
               "p connect 4\n"
               "p > 32[`t` 0001 'x']\n"
               "a open s c service\n"
               "a > 10[`MQTT` 04 00 0000 `a`]\n"
               "a < 20[01 00]\n"
               "a < 32[`t` 0001 'x']\n");
}

TEST(suback_and_unsuback_wait_and_retained_messages_follow_the_suback)
{
    stage_start_durable();
    stage_play("p connect 4\n"
               "p > 31[`t` 'x']\n"
               "a connect 4 keep\n"
               "hold\n"
               "a > 82[0001 `t` 01 `u` 01]\n"
               "commit\n"
               "a < 90[0001 01 01]\n"
               "a < 31[`t` 'x']\n"
               "commit\n"
               "a > a2[0002 `u`]\n"
               "a > a2[0003 `u`]\n"
               "commit\n"
               "a < b0[0002]\n"
               "a < b0[0003]\n"
               "rows 1 subscriptions\n"
               "rows 0 scans\n");
}

TEST(every_step_of_an_incoming_qos_2_waits_and_survives)
{
    stage_start_durable();
    stage_play("a connect 4 keep\n"
               "a > 82[0001 `t` 01]\n"
               "a < 90[0001 01]\n"
               "a drop\n"
               "p connect 4 keep\n"
               "hold\n"
               "p > 34[`t` 0007 'x']\n"
               "p > 3c[`t` 0007 'x']\n"
               "commit\n"
               "p < 50[0007]\n"
               "p < 50[0007]\n"
               "power cut 0\n"
               "p connect 4 keep\n"
               "p > 3c[`t` 0007 'x']\n"
               "p < 50[0007]\n"
               "rows 1 queue\n"
               "hold\n"
               "p > 62[0007]\n"
               "p > 62[0007]\n"
               "commit\n"
               "p < 70[0007]\n"
               "p < 70[0007]\n"
               "power cut 0\n"
               "p connect 4 keep\n"
               "p > 34[`t` 0007 'y']\n"
               "p < 50[0007]\n"
               "rows 2 queue\n");
}

TEST(every_step_of_an_outgoing_qos_2_waits_and_survives)
{
    stage_start_durable();
    stage_play("a connect 4 keep\n"
               "a > 82[0001 `t` 02]\n"
               "a < 90[0001 02]\n"
               "p connect 4\n"
               "hold\n"
               "p > 34[`t` 0001 'x'] 34[`t` 0002 'y'] 30[`t` 'z'] 34[`t` 0003 'w']\n"
               "commit\n"
               "p < 50[0001]\n"
               "p < 50[0002]\n"
               "p < 50[0003]\n"
               "a < 34[`t` 0001 'x']\n"
               "commit\n"
               "a < 34[`t` 0002 'y']\n"
               "a < 30[`t` 'z']\n"
               "a < 34[`t` 0003 'w']\n"
               "a > 50[0001]\n"
               "a > 50[0002]\n"
               "commit\n"
               "a < 62[0001]\n"
               "power cut 0\n"
               "a open s c service\n"
               "a > 10[`MQTT` 04 00 0000 `a`]\n"
               "a < 20[01 00]\n"
               "a < 62[0001]\n"
               "a < 3c[`t` 0002 'y']\n"
               "a < 3c[`t` 0003 'w']\n"
               "a > 70[0001] 50[0002] 50[0003]\n"
               "a < 62[0002]\n"
               "a < 62[0003]\n"
               "a > 70[0002] 70[0003]\n"
               "rows 0 outgoing\n"
               "rows 0 messages\n");
}

TEST(an_entry_that_is_acknowledged_before_its_group_is_never_written)
{
    stage_start_durable();
    stage_play("a connect 4 keep\n"
               "a > 82[0001 `t` 01]\n"
               "a < 90[0001 01]\n"
               "p connect 4\n"
               "hold\n"
               "p > 31[`r` 'keeps the store busy']\n"
               "p > 32[`t` 0001 'x']\n"
               "a < 32[`t` 0001 'x']\n"
               "a > 40[0001]\n"
               "commit\n"
               "p < 40[0001]\n");
    assert_int_equal(model_store.puts[TABLE_QUEUE] + model_store.puts[TABLE_OUTGOING], 0);
    assert_int_equal(model_store.puts[TABLE_MESSAGES], 1);
}

TEST(async_acknowledges_at_once_and_stores_all_the_same)
{
    stage_start_durable();
    stage.config.storage.durability = DURABILITY_ASYNC;
    stage_play("hold\n"
               "a connect 4 keep\n"
               "a > 82[0001 `t` 02]\n"
               "a < 90[0001 02]\n"
               "p connect 4 keep\n"
               "p > 34[`t` 0001 'x']\n"
               "p < 50[0001]\n"
               "a < 34[`t` 0001 'x']\n"
               "rows 0 sessions\n"
               "flow\n"
               "rows 2 sessions\n"
               "rows 1 outgoing\n");
}

TEST(a_client_that_leaves_gets_its_acknowledgements_unless_the_disk_hangs)
{
    stage_start_durable();
    stage_play("hold\n"
               "p open s c service\n"
               "p > 10[`MQTT` 04 00 0000 `p`] 33[`r` 0001 'x'] e000\n"
               "commit\n"
               "p < 20[00 00]\n"
               "p < 40[0001]\n"
               "p closed\n"
               "q connect 5\n"
               "q > 33[`r` 0001 [] 'x'] e000\n"
               "wait 2001\n"
               "q closed\n");
}

TEST(subscriptions_keep_their_options_and_messages_their_properties)
{
    stage_start_durable();
    stage_play("a connect 5 keep\n"
               "a > 82[0001 [0b 05] `t` 0d] 82[0002 [0b 06] `$share/g/u` 01]\n"
               "a < 90[0001 [] 01]\n"
               "a < 90[0002 [] 01]\n"
               "a drop\n"
               "power cut 0\n"
               "p connect 5\n"
               "p > 33[`t` 0001 [02 00000064 03 `text`] 'x'] 32[`u` 0002 [] 'y']\n"
               "p < 40[0001]\n"
               "p < 40[0002]\n"
               "power cut 40\n"
               "a connect 5 keep\n"
               "a < 33[`t` 0001 [02 0000003c 0b 05 03 `text`] 'x']\n"
               "a < 32[`u` 0002 [0b 06] 'y']\n"
               "a > 32[`t` 0001 [] 'its own']\n"
               "a < 40[0001 10]\n");
}

TEST(retained_messages_that_a_subscription_is_owed_come_after_a_power_cut)
{
    stage_start_durable();
    stage_play("p connect 4\n"
               "p > 33[`r/1` 0001 'x']\n"
               "p < 40[0001]\n"
               "a connect 4 keep\n"
               "hold\n"
               "a > 82[0001 `r/+` 01]\n"
               "a drop\n"
               "p > 33[`r/2` 0002 'y']\n"
               "flow\n"
               "p < 40[0002]\n"
               "power cut 0\n"
               "a open s c service\n"
               "a > 10[`MQTT` 04 00 0000 `a`]\n"
               "a < 20[01 00]\n"
               "a < 33[`r/1` 0001 'x']\n"
               "a < 32[`r/2` 0002 'y']\n"
               "rows 0 scans\n");
}

TEST(wills_are_published_after_a_power_cut_when_their_delay_is_over)
{
    stage_start_durable();
    stage_play("a open s c service\n"
               "a > 10[`MQTT` 04 26 0000 `a` `w/a` `clean`]\n"
               "a < 20[00 00]\n"
               "b open s c service\n"
               "b > 10[`MQTT` 05 24 0000 [11 ffffffff] `b` [18 00000064] `w/b` `left`]\n"
               "b < 20[00 00 [21 0400 27 01000000 22 0040]]\n"
               "b drop\n"
               "c open s c service\n"
               "c > 10[`MQTT` 05 24 0000 [11 ffffffff] `c` [18 00000064] `w/c` `stayed`]\n"
               "c < 20[00 00 [21 0400 27 01000000 22 0040]]\n"
               "d open s c service\n"
               "d > 10[`MQTT` 04 26 0000 `d` `w/d` `never`] e000\n"
               "d < 20[00 00]\n"
               "d closed\n"
               "power cut 60\n"
               "rows 2 sessions\n"
               "power cut 10\n"
               "s connect 4\n"
               "s > 82[0001 `w/+` 00]\n"
               "s < 90[0001 00]\n"
               "s < 31[`w/a` 'clean']\n"
               "wait 29000\n"
               "wait 2000\n"
               "s < 30[`w/b` 'left']\n"
               "wait 58000\n"
               "wait 2000\n"
               "s < 30[`w/c` 'stayed']\n"
               "rows 0 wills\n");
}

TEST(sessions_and_retained_messages_expire_by_the_date)
{
    stage_start_durable();
    stage_play("a open s c service\n"
               "a > 10[`MQTT` 05 00 0000 [11 00000064] `a`] 82[0001 [] `t` 01]\n"
               "a < 20[00 00 [21 0400 27 01000000 22 0040]]\n"
               "a < 90[0001 [] 01]\n"
               "a drop\n"
               "p connect 5\n"
               "p > 33[`t` 0001 [02 000000c8] 'x']\n"
               "p < 40[0001]\n"
               "power cut 90\n"
               "wait 9000\n"
               "rows 1 queue\n"
               "wait 2000\n"
               "rows 0 sessions\n"
               "rows 0 subscriptions\n"
               "rows 0 queue\n"
               "rows 1 retained\n"
               "power cut 100\n"
               "rows 0 retained\n"
               "rows 0 messages\n");
}

TEST(a_full_disk_refuses_what_would_add_rows_until_there_is_room)
{
    stage_start_durable();
    stage_play("a connect 4 keep\n"
               "a > 82[0001 `t` 01]\n"
               "a < 90[0001 01]\n"
               "a drop\n"
               "p connect 5\n"
               "p > 32[`t` 0001 [] 'x']\n"
               "p < 40[0001]\n"
               "p > 31[`r` [] 'stale']\n"
               "rows 1 retained\n"
               "store full\n"
               "p > 32[`t` 0002 [] 'y'] 32[`u` 0003 [] 'y'] 31[`r` [] 'y']\n"
               "p < 40[0002 97 [1f `not stored: the disk is full`]]\n"
               "p < 40[0003 10]\n"
               "rows 0 retained\n"
               "b open s c service\n"
               "b > 10[`MQTT` 05 00 0000 [11 ffffffff] `b`]\n"
               "b < 20[00 97 []]\n"
               "b closed\n"
               "hold\n"
               "a connect 4 keep\n"
               "a < 32[`t` 0001 'x']\n"
               "a > 40[0001]\n"
               "commit\n"
               "rows 0 messages\n"
               "flow\n"
               "a > 82[0002 `u` 01]\n"
               "a < 90[0002 80]\n"
               "store ready\n"
               "p > 32[`t` 0004 [] 'z']\n"
               "p < 40[0004]\n"
               "a < 32[`t` 0002 'z']\n");
}

TEST(a_failed_store_ends_those_who_need_it_and_serves_the_rest)
{
    stage_start_durable();
    stage_play("a connect 4 keep\n"
               "a > 82[0001 `t` 01]\n"
               "a < 90[0001 01]\n"
               "c connect 4\n"
               "c > 82[0001 `u` 01]\n"
               "c < 90[0001 01]\n"
               "p connect 5\n"
               "hold\n"
               "p > 33[`r` 0001 [] 'x']\n"
               "b open s c service\n"
               "b > 10[`MQTT` 04 00 0000 `b`]\n"
               "store failing\n"
               "wait 5000\n"
               "store failed\n"
               "b < 20[00 03]\n"
               "b closed\n"
               "p < e0[83 [1f `not stored: the store has failed`]]\n"
               "p closed\n"
               "wait 20\n"
               "a closed\n"
               "log NOT DURABLE\n"
               "a open s c service\n"
               "a > 10[`MQTT` 05 00 0000 [11 ffffffff] `a`]\n"
               "a < 20[00 88 []]\n"
               "a closed\n"
               "p connect 5\n"
               "p > 32[`t` 0001 [] 'x'] 32[`u` 0002 [] 'y']\n"
               "p < 40[0001 97 [1f `not stored: the store has failed`]]\n"
               "p < 40[0002]\n"
               "c < 32[`u` 0001 'y']\n");
}

TEST(telemetry_is_logged_and_waited_for)
{
    stage_start_durable();
    stage.config.telemetry.filters = (struct bytes_list){&BYTES_OF("{client}/#"), 1};
    stage_play("p connect 4\n"
               "hold\n"
               "p > 32[`u` 0001 'no'] 30[`p/a` 'x'] 32[`p/b` 0002 *200000] 32[`p/c` 0003]\n"
               "p < 40[0001]\n"
               "commit\n"
               "p < 40[0002]\n"
               "p < 40[0003]\n");
    assert_int_equal(model_store.telemetry_records, 3);
    assert_int_equal(model_store.telemetry_bytes, 200001);
}

TEST(clients_wait_until_all_is_loaded)
{
    struct peer *peer;

    stage_start_durable();
    stage_connect(4, "a", true);
    stage_cut_power(0);
    model_store.holds_scans = true;
    peer = stage_open("s c service");
    stage_send(peer, "10[`MQTT` 04 00 0000 `a`] c000");
    stage_expect_nothing(peer);
    assert_false(broker_is_ready(stage.broker));

    model_store.holds_scans = false;
    stage_settle();
    assert_true(broker_is_ready(stage.broker));
    stage_expect(peer, "20[01 00]");
    stage_expect(peer, "d000");
    stage_stop();
}

TEST(the_registry_keeps_when_an_identity_was_first_and_last_seen)
{
    int64_t first_s;

    stage_start_durable();
    first_s = stage.fake.env.unix_time_s;
    model_store.holds_commits = true;
    stage_connect(4, "a", false);
    model_store_commit();
    stage_cut_power(1000);
    model_store.holds_commits = false;
    stage_connect(4, "b", false);
    stage_connect(4, "c", false);

    assert_int_equal(model_store.puts[TABLE_DEVICES], 2);
    assert_int_equal(model_store_count(TABLE_DEVICES), 1);
    assert_int_equal(model_store_row(TABLE_DEVICES, 0).values[DEVICE_FIRST_SEEN_AT].number, first_s);
    assert_int_equal(model_store_row(TABLE_DEVICES, 0).values[DEVICE_LAST_SEEN_AT].number, first_s + 1000);
    stage_stop();
}
