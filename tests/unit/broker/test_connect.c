/* CONNECT, DISCONNECT, sessions, takeover and wills. */
#include "tests/unit/broker/script.h"

TEST(mqtt_3_1_is_served)
{
    stage_start();
    stage_play("a open s c s\n"
               "a > 10[`MQIsdp` 03 00 003c `longer-than-twenty-three-characters`]\n"
               "a < 20[00 00]\n"
               "a > 8a[0001 `t` 01] 32[`t` 0002 'x'] c0[]\n"
               "a < 90[0001 01]\n"
               "a < 32[`t` 0001 'x']\n"
               "a < 40[0002]\n"
               "a < d0[]\n"
               "a drop\n"
               "a open s c s\n"
               "a > 10[`MQIsdp` 03 00 003c `longer-than-twenty-three-characters`]\n"
               "a < 20[00 00]\n"
               "a < 3a[`t` 0001 'x']\n");
}

TEST(a_bridge_gets_no_local_and_retain_as_published)
{
    stage_start();
    stage_play("a open s c s\n"
               "a > 10[`MQTT` 84 02 003c `a`] 82[0001 `#` 00]\n"
               "a < 20[00 00]\n"
               "a < 90[0001 00]\n"
               "b open s c s\n"
               "b > 10[`MQIsdp` 83 02 003c `b`] 82[0001 `#` 00]\n"
               "b < 20[00 00]\n"
               "b < 90[0001 00]\n"
               "a > 31[`t` 'x']\n"
               "b < 31[`t` 'x']\n"
               "b > 31[`t` 'y']\n"
               "a < 31[`t` 'y']\n");
}

TEST(a_connect_that_does_not_parse_is_refused_in_its_own_version)
{
    stage_start();
    stage_play("a open s c s\n"
               "a > 10[`MQTT` 05 02 0000 [15 `SCRAM-SHA-1`] `a`]\n"
               "a < 20[00 8c []]\n"
               "a closed\n"
               "a open s c s\n"
               "a > 10[`MQTT` 04 00 0000 ``]\n"
               "a < 20[00 02]\n"
               "a closed\n"
               "a open s c s\n"
               "a > c0[]\n"
               "a closed\n");
}

TEST(what_a_client_may_not_send_ends_it)
{
    stage_start();
    stage_play("a connect 5\n"
               "a > 10[`MQTT` 05 02 0000 [] `a`] c0[]\n"
               "a < e0[82 [1f `a second CONNECT`]]\n"
               "a closed\n"
               "log mqtt: cert:service, client \"a\": closed: protocol error (0x82): a second CONNECT\n"
               "a connect 5\n"
               "a > f0[]\n"
               "a < e0[82 [1f `a type of packet that a client may not send`]]\n"
               "a closed\n"
               "a connect 5\n"
               "a > c0[00]\n"
               "a < e0[81 [1f `in PINGREQ`]]\n"
               "a closed\n"
               "a connect 4\n"
               "a > c1[]\n"
               "a closed\n");
}

TEST(a_fault_is_explained_and_publishes_the_will)
{
    stage_start();
    stage_play("w connect 4\n"
               "w > 82[0001 `will` 00]\n"
               "w < 90[0001 00]\n"
               "a open s c s\n"
               "a > 10[`MQTT` 05 06 0001 [] `a` [] `will` `gone`]\n"
               "a < 20[00 00 [" STAGE_LIMITS "]]\n"
               "a fault 8d\n"
               "a < e0[8d [1f `keep-alive timeout`]]\n"
               "a closed\n"
               "w < 30[`will` 'gone']\n"
               "a connect 5\n"
               "a fault 95\n"
               "a < e0[95 [1f `packet too large`]]\n"
               "a closed\n");
}

TEST(only_a_normal_disconnect_cancels_the_will)
{
    stage_start();
    stage_play("w connect 5\n"
               "w > 82[0001 [] `will` 01]\n"
               "w < 90[0001 [] 01]\n"
               "a open s c s\n"
               "a > 10[`MQTT` 04 06 0000 `a` `will` `1`] e0[] 30[`will` 'too late']\n"
               "a < 20[00 00]\n"
               "a closed\n"
               "a open s c s\n"
               "a > 10[`MQTT` 05 0e 0000 [] `a` [26 `k` `v` 18 00000000 02 00000009 03 `text`] `will` `2`]\n"
               "a < 20[00 00 [" STAGE_LIMITS "]]\n"
               "wait 60000\n"
               "a > e0[04]\n"
               "a closed\n"
               "w < 32[`will` 0001 [02 00000009 26 `k` `v` 03 `text`] '2']\n");
}

TEST(a_takeover_publishes_the_will_first)
{
    stage_start();
    stage_play("a open s c s\n"
               "a > 10[`MQTT` 04 26 0000 `id` `state` `offline`]\n"
               "a < 20[00 00]\n"
               "b open s c s\n"
               "b > 10[`MQTT` 04 26 0000 `id` `state` `offline`] 31[`state` 'online']\n"
               "b < 20[00 00]\n"
               "a closed\n"
               "w connect 4\n"
               "w > 82[0001 `state` 00]\n"
               "w < 90[0001 00]\n"
               "w < 31[`state` 'online']\n");
}

/* Returns a subscriber to "t". The client "id" has more packets held than a takeover routes at once. */
static struct peer *start_with_a_long_takeover(void)
{
    struct peer *old;

    stage_start();
    stage.config.limits.role[ROLE_SERVICE].messages_per_s = 1;
    old = stage_connect(4, "id", false);
    for (int i = 0; i < 30000; i++)
        stage_write(old, mqtt_notation("30[`x`]"));
    stage_settle();
    stage_subscribe(stage_connect(4, "watcher", false), 4, "t", 0);
    return stage.peers[1];
}

TEST(clients_that_publish_and_close_during_a_takeover_are_heard_in_order)
{
    struct peer *watcher = start_with_a_long_takeover();
    struct peer *closer = stage_open("s c service");
    struct peer *resetter = stage_open("s c service");
    struct peer *stayer = stage_open("s c service");

    stage_write(closer, mqtt_notation("10[`MQTT` 04 02 0000 `id`] 30[`t` '1'] e0[]"));
    stage_fault(closer, MQTT_SUCCESS);
    stage_write(resetter, mqtt_notation("10[`MQTT` 04 02 0000 `id`] 30[`t` '2']"));
    stage_drop(resetter);
    stage_send(stayer, "10[`MQTT` 04 02 0000 `id`] 30[`t` '3']");
    stage_advance_ms(100);
    for (int number = 1; number <= 3; number++)
        stage_expect(watcher, "30[`t` '%d']", number);
    stage_expect(stayer, "20[00 00]");
    assert_false(stayer->closed);
    stage_stop_empty();
}

TEST(a_client_that_waits_for_a_takeover_can_be_refused_or_outlive_the_broker)
{
    struct peer *watcher = start_with_a_long_takeover();
    struct peer *peer = stage_open("s c service");

    stage_write(peer, mqtt_notation("10[`MQTT` 04 02 0000 `id`] 30[`t` '1']"));
    stage_fault(peer, MQTT_MALFORMED_PACKET);
    stage_advance_ms(100);
    stage_expect_nothing(watcher);
    stage_stop_empty();

    start_with_a_long_takeover();
    peer = stage_open("s c service");
    stage_write(peer, mqtt_notation("10[`MQTT` 04 02 0000 `id`]"));
    stage_drop(peer);
    stage_stop();
}

TEST(a_takeover_keeps_a_persistent_session_and_says_why)
{
    stage_start();
    stage_play("a connect 5 keep\n"
               "a > 82[0001 [] `t` 00]\n"
               "a < 90[0001 [] 00]\n"
               "b open s c service\n"
               "b > 10[`MQTT` 04 00 0000 `a`] 30[`t` 'x']\n"
               "a < e0[8e [1f `session taken over`]]\n"
               "a closed\n"
               "b < 20[01 00]\n"
               "b < 30[`t` 'x']\n"
               "c open s c service\n"
               "c > 10[`MQTT` 04 02 0000 `a`] 30[`t` 'x']\n"
               "b closed\n"
               "c < 20[00 00]\n");
}

TEST(a_client_id_belongs_to_its_identity)
{
    stage_start();
    stage_play("a open d c x\n"
               "a > 10[`MQTT` 04 00 0000 `id`]\n"
               "a < 20[00 00]\n"
               "b open d c y\n"
               "b > 10[`MQTT` 04 00 0000 `id`]\n"
               "b < 20[00 00]\n"
               "c open d l x\n"
               "c > 10[`MQTT` 04 00 0000 `id`]\n"
               "c < 20[00 00]\n"
               "d open p l x\n"
               "d > 10[`MQTT` 04 00 0000 `id`]\n"
               "d < 20[00 00]\n"
               "e open d c xi\n"
               "e > 10[`MQTT` 04 00 0000 `d`]\n"
               "e < 20[00 00]\n");
}

TEST(plain_sessions_are_clean)
{
    stage_start();
    stage_play("a open p l x\n"
               "a > 10[`MQTT` 05 00 0000 [11 00000010] `id`] e0[00 [11 00000020]]\n"
               "a < 20[00 00 [" STAGE_LIMITS " 11 00000000]]\n"
               "a closed\n"
               "a open p l x\n"
               "a > 10[`MQTT` 04 00 0000 `id`]\n"
               "a < 20[00 00]\n"
               "a drop\n"
               "a open p l x\n"
               "a > 10[`MQTT` 04 00 0000 `id`]\n"
               "a < 20[00 00]\n");
}

TEST(plain_sessions_persist_when_configured)
{
    stage_start();
    stage.config.plain.persistent_sessions = true;
    stage_play("a open p l x\n"
               "a > 10[`MQTT` 04 00 0000 `id`]\n"
               "a < 20[00 00]\n"
               "a drop\n"
               "a open p l x\n"
               "a > 10[`MQTT` 04 00 0000 `id`]\n"
               "a < 20[01 00]\n");
}

TEST(a_session_expires_on_time)
{
    stage_start();
    stage_play("a open s c s\n"
               "a > 10[`MQTT` 05 00 0000 [11 00000005] `a`]\n"
               "a < 20[00 00 [" STAGE_LIMITS "]]\n"
               "wait 9000\n"
               "a drop\n"
               "wait 4999\n"
               "a open s c s\n"
               "a > 10[`MQTT` 05 00 0000 [11 ffffffff] `a`] e0[00 [11 00000002]]\n"
               "a < 20[01 00 [" STAGE_LIMITS "]]\n"
               "a closed\n"
               "wait 2000\n"
               "a open s c s\n"
               "a > 10[`MQTT` 05 00 0000 [] `a`] e0[00 [11 00000002]]\n"
               "a < 20[00 00 [" STAGE_LIMITS "]]\n"
               "a < e0[82 [1f `a session expiry in DISCONNECT, but none in CONNECT`]]\n"
               "a closed\n");
}

TEST(the_server_caps_expiry_and_keep_alive)
{
    stage_start();
    stage.config.limits.max_session_expiry_s = 10;
    stage.config.limits.max_keep_alive_s = 60;
    stage_play("a open s c s\n"
               "a > 10[`MQTT` 05 00 0078 [11 0000000b] `a`]\n"
               "a < 20[00 00 [" STAGE_LIMITS " 11 0000000a 13 003c]]\n"
               "b open s c s\n"
               "b > 10[`MQTT` 05 00 0000 [] `b`]\n"
               "b < 20[00 00 [" STAGE_LIMITS " 13 003c]]\n"
               "c connect 4 keep\n"
               "c drop\n"
               "wait 10000\n"
               "c open s c service\n"
               "c > 10[`MQTT` 04 00 0000 `c`]\n"
               "c < 20[00 00]\n");
}

TEST(maximum_packet_size_is_never_above_the_largest_length)
{
    stage_start();
    stage.config.limits.max_packet_bytes = MQTT_VARINT_MAX + MQTT_HEADER_MAX;
    stage_play("a open s c s\n"
               "a > 10[`MQTT` 05 02 0000 [] `a`]\n"
               "a < 20[00 00 [21 0400 27 0fffffff 22 0040]]\n");
}

TEST(a_will_waits_for_its_delay_or_the_end_of_its_session)
{
    stage_start();
    stage_play("w connect 4\n"
               "w > 82[0001 `will` 00]\n"
               "w < 90[0001 00]\n"
               "a open s c s\n"
               "a > 10[`MQTT` 05 04 0000 [11 0000000a] `a` [18 00000003] `will` `delay`]\n"
               "a < 20[00 00 [" STAGE_LIMITS "]]\n"
               "a drop\n"
               "wait 2999\n"
               "wait 1\n"
               "w < 30[`will` 'delay']\n"
               "a open s c s\n"
               "a > 10[`MQTT` 05 04 0000 [11 00000002] `a` [18 00000009] `will` `expiry`]\n"
               "a < 20[01 00 [" STAGE_LIMITS "]]\n"
               "a drop\n"
               "wait 1999\n"
               "wait 1\n"
               "w < 30[`will` 'expiry']\n"
               "a open s c s\n"
               "a > 10[`MQTT` 05 04 0000 [11 0000000a] `a` [18 00000003] `will` `void`]\n"
               "a < 20[00 00 [" STAGE_LIMITS "]]\n"
               "a drop\n"
               "a open s c s\n"
               "a > 10[`MQTT` 05 04 0000 [11 0000000a] `a` [18 00000003] `will` `clean start`]\n"
               "a < 20[01 00 [" STAGE_LIMITS "]]\n"
               "wait 20000\n"
               "a drop\n"
               "a open s c s\n"
               "a > 10[`MQTT` 05 02 0000 [] `a`]\n"
               "a < 20[00 00 [" STAGE_LIMITS "]]\n"
               "w < 30[`will` 'clean start']\n"
               "wait 20000\n");
}

TEST(a_reply_never_passes_the_clients_maximum_packet_size)
{
    stage_start();
    stage_play("a open d c lamp\n"
               "a > 10[`MQTT` 05 02 0000 [27 00000010 17 01] `a`] 32[`t` 0001 []] f0[]\n"
               "a < 20[00 00 [" STAGE_LIMITS "]]\n"
               "a < 40[0001 87]\n"
               "a < e0[82]\n"
               "a closed\n"
               "a open d c lamp\n"
               "a > 10[`MQTT` 05 02 0000 [27 0000000f] `a`]\n"
               "a < 20[00 95 []]\n"
               "a closed\n"
               "a open d c lamp\n"
               "a > 10[`MQTT` 05 02 0000 [27 00000002] `a`]\n"
               "a closed\n");
}

TEST(keep_alive_reaches_the_edge)
{
    static const struct {
        const char *connect;
        uint16_t keep_alive_s;
    } cases[] = {
        {"10[`MQTT` 04 02 0000 `a`]", 0},     {"10[`MQTT` 04 02 0078 `b`]", 120},
        {"10[`MQTT` 05 02 0000 [] `c`]", 60}, {"10[`MQTT` 05 02 0078 [] `d`]", 60},
        {"10[`MQTT` 05 02 001e [] `e`]", 30},
    };

    stage_start();
    stage.config.limits.max_keep_alive_s = 60;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct peer *peer = stage_open("s c s");

        stage_send(peer, "%s", cases[i].connect);
        assert_true(peer->accepted);
        assert_int_equal(peer->keep_alive_s, cases[i].keep_alive_s);
    }
    stage_stop_empty();
}

TEST(an_assigned_id_is_unique_and_names_its_session)
{
    char ids[2][23] = {0};
    struct peer *peer;

    stage_start();
    for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
        struct bytes connack;

        peer = stage_open("s c s");
        stage_send(peer, "10[`MQTT` 05 00 0000 [11 0000000a] ``]");
        connack = stage_take(peer);
        bytes_copy(ids[i], bytes_after(connack, connack.size - 22));
        assert_bytes_equal(connack, mqtt_notation("20[00 00 [" STAGE_LIMITS " 12 `%s`]]", ids[i]));
    }
    assert_string_not_equal(ids[0], ids[1]);
    peer = stage_open("s c s");
    stage_send(peer, "10[`MQTT` 05 00 0000 [] `%s`]", ids[0]);
    stage_expect(peer, "20[01 00 [" STAGE_LIMITS "]]");
    stage_stop_empty();
}

TEST(every_end_is_counted_by_its_cause)
{
    stage_start();
    stage_send(stage_connect(4, "a", false), "e0[]");
    stage_drop(stage_connect(4, "a", false));
    stage_send(stage_connect(4, "a", false), "36[`t` 0001]");
    stage_connect(4, "a", false);
    stage_fault(stage_connect(4, "a", false), MQTT_KEEP_ALIVE_TIMEOUT);

    assert_int_equal(stage_stats()->disconnects, 1);
    assert_int_equal(stage_stats()->connections_lost, 1);
    assert_int_equal(stage_stats()->closes[MQTT_MALFORMED_PACKET], 1);
    assert_int_equal(stage_stats()->closes[MQTT_SESSION_TAKEN_OVER], 1);
    assert_int_equal(stage_stats()->closes[MQTT_KEEP_ALIVE_TIMEOUT], 1);
    stage_stop_empty();
}
