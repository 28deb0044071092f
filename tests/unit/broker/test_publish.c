/* PUBLISH in both directions: QoS, properties, aliases, expiry and limits. */
#include "tests/unit/broker/script.h"

TEST(a_message_has_the_lower_of_the_two_qos)
{
    stage_start();
    stage_play("a connect 4\n"
               "a > 82[0001 `0` 00 `1` 01 `2` 02]\n"
               "a < 90[0001 00 01 02]\n"
               "p connect 4\n"
               "p > 34[`0` 0001 'a'] 34[`1` 0002 'b'] 34[`2` 0003 'c'] 32[`2` 0004 'd'] 30[`2` 'e']\n"
               "p < 50[0001]\n"
               "p < 50[0002]\n"
               "p < 50[0003]\n"
               "p < 40[0004]\n"
               "a < 30[`0` 'a']\n"
               "a < 32[`1` 0001 'b']\n"
               "a < 34[`2` 0002 'c']\n"
               "a < 32[`2` 0003 'd']\n"
               "a < 30[`2` 'e']\n"
               "a > 40[0001] 50[0002] 50[0002] 40[0003]\n"
               "a < 62[0002]\n"
               "a < 62[0002]\n"
               "a > 70[0002]\n");
}

TEST(qos_2_is_delivered_once_even_across_connections)
{
    stage_start();
    stage_play("a connect 4\n"
               "a > 82[0001 `t` 00]\n"
               "a < 90[0001 00]\n"
               "p connect 5 keep\n"
               "p > 34[`t` 0007 [] 'x'] 3c[`t` 0007 [] 'x']\n"
               "p < 50[0007]\n"
               "p < 50[0007]\n"
               "a < 30[`t` 'x']\n"
               "p drop\n"
               "p connect 5 keep\n"
               "p > 3c[`t` 0007 [] 'x'] 62[0007] 62[0007] 34[`t` 0007 [] 'y']\n"
               "p < 50[0007]\n"
               "p < 70[0007]\n"
               "p < 70[0007 92]\n"
               "p < 50[0007]\n"
               "a < 30[`t` 'y']\n");
}

TEST(a_session_resends_in_order_and_then_its_queue)
{
    stage_start();
    stage_play("a connect 4 keep\n"
               "a > 82[0001 `t` 02]\n"
               "a < 90[0001 02]\n"
               "p connect 4\n"
               "p > 32[`t` 0001 '1'] 34[`t` 0002 '2'] 34[`t` 0003 '3']\n"
               "p < 40[0001]\n"
               "p < 50[0002]\n"
               "p < 50[0003]\n"
               "a < 32[`t` 0001 '1']\n"
               "a < 34[`t` 0002 '2']\n"
               "a < 34[`t` 0003 '3']\n"
               "a > 50[0002]\n"
               "a < 62[0002]\n"
               "a drop\n"
               "p > 30[`t` 'not queued'] 32[`t` 0004 '4']\n"
               "p < 40[0004]\n"
               "a connect 5 keep\n"
               "a < 62[0002]\n"
               "a < 3a[`t` 0001 [] '1']\n"
               "a < 3c[`t` 0003 [] '3']\n"
               "a < 32[`t` 0004 [] '4']\n"
               "a > 40[0001] 70[0002] 50[0003 80] 40[0004] 40[0063] 50[0064]\n"
               "a < 62[0064 92]\n"
               "a drop\n"
               "a connect 5 keep\n");
}

TEST(the_clients_receive_maximum_holds_for_resends_too)
{
    stage_start();
    stage_play("a open s c s\n"
               "a > 10[`MQTT` 05 00 0000 [11 ffffffff 21 0002] `a`] 82[0001 [] `t` 01]\n"
               "a < 20[00 00 [" STAGE_LIMITS "]]\n"
               "a < 90[0001 [] 01]\n"
               "p connect 4\n"
               "p > 32[`t` 0001 '1'] 32[`t` 0001 '2'] 32[`t` 0001 '3']\n"
               "p < 40[0001]\n"
               "p < 40[0001]\n"
               "p < 40[0001]\n"
               "a < 32[`t` 0001 [] '1']\n"
               "a < 32[`t` 0002 [] '2']\n"
               "a > c0[]\n"
               "a < d0[]\n"
               "a drop\n"
               "a open s c s\n"
               "a > 10[`MQTT` 05 00 0000 [21 0001] `a`]\n"
               "a < 20[01 00 [" STAGE_LIMITS "]]\n"
               "a < 3a[`t` 0001 [] '1']\n"
               "a > 40[0002]\n"
               "a > 40[0001]\n"
               "a < 32[`t` 0003 [] '3']\n");
}

TEST(our_receive_maximum_binds_only_those_who_were_told)
{
    stage_start();
    stage.config.limits.receive_maximum = 1;
    stage_play("a connect 5\n"
               "a > 34[`t` 0001 []] 62[0001] 34[`t` 0002 []] 34[`t` 0003 []]\n"
               "a < 50[0001 10]\n"
               "a < 70[0001]\n"
               "a < 50[0002 10]\n"
               "a < e0[93 [1f `receive maximum exceeded`]]\n"
               "a closed\n"
               "b connect 4\n"
               "b > 34[`t` 0002] 34[`t` 0001]\n"
               "b < 50[0002]\n"
               "b < 50[0001]\n");
}

TEST(properties_are_forwarded_in_order_to_version_5_only)
{
    stage_start();
    stage_play("a connect 5\n"
               "a > 82[0001 [] `t` 00]\n"
               "a < 90[0001 [] 00]\n"
               "b connect 4\n"
               "b > 82[0001 `t` 00]\n"
               "b < 90[0001 00]\n"
               "p connect 5\n"
               "p > 30[`t` [26 `b` `1` 23 0001 01 01 08 `reply` 02 0000003c 09 `42` 26 `a` `2`] 'x']\n"
               "a < 30[`t` [02 0000003c 26 `b` `1` 01 01 08 `reply` 09 `42` 26 `a` `2`] 'x']\n"
               "b < 30[`t` 'x']\n");
}

TEST(a_queued_message_ages_and_expires)
{
    stage_start();
    stage_play("a connect 5 keep\n"
               "a > 82[0001 [] `t` 01]\n"
               "a < 90[0001 [] 01]\n"
               "a drop\n"
               "p connect 5\n"
               "p > 32[`t` 0001 [02 00000002] 'short'] 32[`t` 0002 [02 0000000a] 'long']\n"
               "p < 40[0001]\n"
               "p < 40[0002]\n"
               "wait 3000\n"
               "log dropped a message on \"t\": the message expired\n"
               "a connect 5 keep\n"
               "a < 32[`t` 0001 [02 00000007] 'long']\n"
               "a drop\n"
               "wait 60000\n"
               "a connect 5 keep\n"
               "a < 3a[`t` 0001 [02 00000000] 'long']\n");
}

TEST(aliases_from_a_client_last_for_its_connection)
{
    stage_start();
    stage_play("a connect 4\n"
               "a > 82[0001 `#` 00]\n"
               "a < 90[0001 00]\n"
               "p connect 5 keep\n"
               "p > 30[`x` [23 0040] '1'] 30[`` [23 0040] '2'] 30[`y` [23 0040] '3'] 30[`` [23 0040] '4']\n"
               "a < 30[`x` '1']\n"
               "a < 30[`x` '2']\n"
               "a < 30[`y` '3']\n"
               "a < 30[`y` '4']\n"
               "p > 30[`x` [23 0041]]\n"
               "p < e0[94 [1f `above limits.topic_aliases`]]\n"
               "p closed\n"
               "p connect 5 keep\n"
               "p > 30[`` [23 0040]]\n"
               "p < e0[82 [1f `a topic alias that was never set`]]\n"
               "p closed\n");
}

TEST(aliases_to_a_client_stay_within_its_maximum)
{
    stage_start();
    stage_play("a open s c s\n"
               "a > 10[`MQTT` 05 02 0000 [22 0001] `a`] 82[0001 [] `#` 01]\n"
               "a < 20[00 00 [" STAGE_LIMITS "]]\n"
               "a < 90[0001 [] 01]\n"
               "a > 30[`x` [] '1'] 30[`y` [] '2'] 32[`x` 0009 [] '3']\n"
               "a < 30[`x` [23 0001] '1']\n"
               "a < 30[`y` [] '2']\n"
               "a < 32[`` 0001 [23 0001] '3']\n"
               "a < 40[0009]\n");
}

TEST(a_message_above_the_clients_maximum_is_skipped)
{
    stage_start();
    stage_play("a open s c s\n"
               "a > 10[`MQTT` 05 02 0000 [27 00000020 21 0001] `a`] 82[0001 [] `t` 01]\n"
               "a < 20[00 00 [" STAGE_LIMITS "]]\n"
               "a < 90[0001 [] 01]\n"
               "p connect 4\n"
               "p > 30[`t` *27] 32[`t` 0001 *25] 32[`t` 0002 *24] 30[`t` *26]\n"
               "p < 40[0001]\n"
               "p < 40[0002]\n"
               "a < 32[`t` 0001 [] *24]\n"
               "a < 30[`t` [] *26]\n"
               "log above its maximum packet size\n");
}

TEST(a_two_megabyte_message_passes_whole)
{
    stage_start();
    stage_play("a connect 5\n"
               "a > 82[0001 [] `t` 01]\n"
               "a < 90[0001 [] 01]\n"
               "b connect 4\n"
               "b > 82[0001 `t` 00]\n"
               "b < 90[0001 00]\n"
               "p connect 5\n"
               "p > 33[`t` 0001 [03 `json`] *2000000] 30[`t` [] 'next']\n"
               "p < 40[0001]\n"
               "a < 32[`t` 0001 [03 `json`] *2000000]\n"
               "a < 30[`t` [] 'next']\n"
               "b < 30[`t` *2000000]\n"
               "b < 30[`t` 'next']\n");
}

TEST(each_limit_has_its_reason_code)
{
    stage_start();
    stage.config.limits.topic_levels = 3;
    stage.config.limits.user_properties = 1;
    stage.config.limits.filters_per_packet = 2;
    stage_play("a connect 5\n"
               "a > 30[`a/b/c` [26 `k` `v`]] 30[`a/b/c/` []]\n"
               "a < e0[90 [1f `more levels than limits.topic_levels`]]\n"
               "a closed\n"
               "a connect 5\n"
               "a > 30[`t` [26 `k` `v` 26 `k` `v`]]\n"
               "a < e0[97 [1f `more user properties than limits.user_properties`]]\n"
               "a closed\n"
               "a connect 5\n"
               "a > 82[0001 [] `$share/g/+/+/+` 00 `+/+/+/#` 00] a2[0002 [] `a` `b` `c`]\n"
               "a < 90[0001 [] 00 8f]\n"
               "a < e0[97 [1f `more filters than limits.filters_per_packet`]]\n"
               "a closed\n"
               "a open s c s\n"
               "a > 10[`MQTT` 05 06 0000 [] `a` [] `///` ``]\n"
               "a < 20[00 90 []]\n"
               "a closed\n");
}

TEST(a_full_persistent_queue_keeps_what_it_has)
{
    stage_start();
    stage.config.limits.role[ROLE_SERVICE].queue_messages = 2;
    stage_play("a connect 4 keep\n"
               "a > 82[0001 `t` 01] e0[]\n"
               "a < 90[0001 01]\n"
               "a closed\n"
               "p connect 5\n"
               "p > 32[`t` 0001 [] '1'] 32[`t` 0002 [] '2'] 32[`t` 0003 [] '3']\n"
               "p < 40[0001]\n"
               "p < 40[0002]\n"
               "p < 40[0003]\n"
               "log client \"a\": dropped a message on \"t\": its queue is full\n"
               "a connect 4 keep\n"
               "a < 32[`t` 0001 '1']\n"
               "a < 32[`t` 0002 '2']\n");
}

TEST(a_role_can_refuse_the_publish_instead)
{
    stage_start();
    stage.config.limits.role[ROLE_SERVICE].queue_messages = 1;
    stage.config.limits.role[ROLE_SERVICE].queue_full = QUEUE_FULL_REFUSE;
    stage_play("a connect 4 keep\n"
               "a > 82[0001 `t` 01] e0[]\n"
               "a < 90[0001 01]\n"
               "a closed\n"
               "w connect 4\n"
               "w > 82[0001 `t` 00]\n"
               "w < 90[0001 00]\n"
               "p connect 5\n"
               "p > 32[`t` 0001 [] '1'] 35[`t` 0002 [] '2'] 62[0002]\n"
               "p < 40[0001]\n"
               "p < 50[0002 97 [1f `publish refused: a subscriber's queue is full`]]\n"
               "p < 70[0002 92]\n"
               "w < 30[`t` '1']\n"
               "q connect 4\n"
               "q > 32[`t` 0001 '3']\n"
               "q closed\n"
               "w > 82[0002 `t` 00]\n"
               "w < 90[0002 00]\n");
}

TEST(packet_identifiers_skip_one_that_is_never_acknowledged)
{
    struct peer *subscriber;
    struct peer *publisher;

    stage_start();
    subscriber = stage_connect(4, "a", false);
    publisher = stage_connect(4, "p", false);
    stage_subscribe(subscriber, 4, "t", 1);
    for (unsigned i = 0; i < 66000; i++) {
        unsigned id = i < 65535 ? i + 1 : i - 65535 + 1 + (i >= 65536);
        uint8_t puback[] = {0x40, 2, (uint8_t)(id >> 8), (uint8_t)id};

        stage_send_bytes(publisher, BYTES_OF("\x32\x05\0\1t\0\1"));
        assert_bytes_equal(bytes_after(stage_take(subscriber), 5), BYTES(puback + 2, 2));
        if (id != 2)
            stage_write(subscriber, BYTES(puback, sizeof puback));
    }
    stage_stop_empty();
}
