/* SUBSCRIBE, UNSUBSCRIBE, retained messages, share groups, and the ACL as clients meet it. */
#include "tests/unit/broker/script.h"

static const struct bytes everything[] = {{(const uint8_t *)"#", 1}, {(const uint8_t *)"$SYS/#", 6}};
static const struct bytes secrets[] = {{(const uint8_t *)"secret/#", 8}};
static const struct config_acl_rule all_for_all = {
    .who = {.kind = WHO_EVERYONE, .text = {(const uint8_t *)"*", 1}},
    .publish = {everything, 2},
    .subscribe = {everything, 2},
};
static const struct config_acl_rule no_secrets_for_devices = {
    .who = {.kind = WHO_ROLE, .role = ROLE_DEVICE, .text = {(const uint8_t *)"role:device", 11}},
    .deny = {secrets, 1},
};

TEST(overlapping_subscriptions_get_one_copy_with_every_identifier)
{
    stage_start();
    stage_play("a connect 5\n"
               "a > 82[0001 [0b 01] `a/#` 00] 82[0002 [] `a/+` 01] 82[0003 [0b ff7f] `a/b` 00]\n"
               "a < 90[0001 [] 00]\n"
               "a < 90[0002 [] 01]\n"
               "a < 90[0003 [] 00]\n"
               "p connect 4\n"
               "p > 32[`a/b` 0001 'x'] 30[`a/b` 'y'] 30[`a` 'z']\n"
               "p < 40[0001]\n"
               "a < 32[`a/b` 0001 [0b 01 0b ff7f] 'x']\n"
               "a < 30[`a/b` [0b 01 0b ff7f] 'y']\n"
               "a < 30[`a` [0b 01] 'z']\n");
}

TEST(subscribing_again_replaces_the_options)
{
    stage_start();
    stage_play("a connect 5\n"
               "a > 82[0001 [0b 05] `t` 04] 30[`t` [] '1']\n"
               "a < 90[0001 [] 00]\n"
               "a > 82[0002 [] `t` 08] 31[`t` [] '2']\n"
               "a < 90[0002 [] 00]\n"
               "a < 31[`t` [] '2']\n"
               "a > a2[0003 [] `t` `t` `#/`] 30[`t` [] '3']\n"
               "a < b0[0003 [] 00 11 8f]\n");
}

TEST(a_bad_filter_gets_a_code_or_ends_an_older_client)
{
    stage_start();
    stage_play("a connect 5\n"
               "a > 82[0001 [] `a#` 00 `` 00 `$share/g` 00 `ok` 02]\n"
               "a < 90[0001 [] 8f 8f 8f 02]\n"
               "b connect 4\n"
               "b > a2[0001 `none`] 82[0002 `a#` 00]\n"
               "b < b0[0001]\n"
               "b closed\n");
}

TEST(retained_messages_follow_the_options)
{
    stage_start();
    stage_play(
        "p connect 4\n"
        "p > 33[`a` 0001 '1'] 31[`a/b` '2'] 31[`a/b` '3'] 31[`c` '4'] 31[`c`]\n"
        "p < 40[0001]\n"
        "a connect 5\n"
        "a > 82[0001 [0b 07] `#` 11] 82[0002 [] `#` 11] 82[0003 [] `+` 20] 82[0004 [] `a/+` 00] 82[0005 [] `a/+` 00]\n"
        "a < 90[0001 [] 01]\n"
        "a < 33[`a` 0001 [0b 07] '1']\n"
        "a < 31[`a/b` [0b 07] '3']\n"
        "a < 90[0002 [] 01]\n"
        "a < 90[0003 [] 00]\n"
        "a < 90[0004 [] 00]\n"
        "a < 31[`a/b` [] '3']\n"
        "a < 90[0005 [] 00]\n"
        "a < 31[`a/b` [] '3']\n"
        "p > 31[`a/b`]\n"
        "a < 30[`a/b` []]\n");
}

TEST(a_scan_that_waits_comes_before_newer_messages_and_ends_with_its_subscription)
{
    stage_start();
    stage_play("p connect 4\n"
               "p > 33[`1` 0001 'old'] 33[`2` 0001 'old'] 33[`3` 0001 'old'] 33[`4` 0001 'old'] 33[`5` 0001 'old']\n"
               "p < 40[0001]\n"
               "p < 40[0001]\n"
               "p < 40[0001]\n"
               "p < 40[0001]\n"
               "p < 40[0001]\n"
               "a open s c s\n"
               "a > 10[`MQTT` 05 02 0000 [21 0001] `a`] 82[0001 [] `+` 01]\n"
               "a < 20[00 00 [" STAGE_LIMITS "]]\n"
               "a < 90[0001 [] 01]\n"
               "a < 33[`1` 0001 [] 'old']\n"
               "p > 31[`3` 'new'] 31[`4`] 30[`5` 'live']\n"
               "a > 40[0001]\n"
               "a < 33[`2` 0002 [] 'old']\n"
               "a > 40[0002]\n"
               "a < 33[`5` 0003 [] 'old']\n"
               "a < 30[`3` [] 'new']\n"
               "a < 30[`4` []]\n"
               "a < 30[`5` [] 'live']\n"
               "a > 82[0002 [] `#` 01] a2[0003 [] `#`]\n"
               "a < 90[0002 [] 01]\n"
               "a < b0[0003 [] 00]\n"
               "a > 40[0003]\n"
               "a < 33[`1` 0004 [] 'old']\n"
               "a > 40[0004]\n");
}

TEST(a_retained_message_ages_and_expires)
{
    stage_start();
    stage_play("p connect 5\n"
               "p > 31[`t` [02 00000005] 'x']\n"
               "wait 2000\n"
               "p > 82[0001 [] `t` 00]\n"
               "p < 90[0001 [] 00]\n"
               "p < 31[`t` [02 00000003] 'x']\n"
               "wait 3000\n"
               "p > 82[0001 [] `t` 00]\n"
               "p < 90[0001 [] 00]\n");
}

/* 3.1.1 MQTT-3.3.1-7 */
TEST(a_message_that_cannot_be_retained_still_discards_the_one_before)
{
    stage_start();
    stage.config.limits.role[ROLE_SERVICE].retained = 1;
    stage_play("o open s c other\n"
               "o > 10[`MQTT` 04 02 0000 `o`] 31[`state` 'stale']\n"
               "o < 20[00 00]\n"
               "p connect 4\n"
               "p > 31[`mine` 'x'] 31[`state` 'new'] 82[0001 `state` 00]\n"
               "p < 90[0001 00]\n");
}

TEST(quotas_on_subscriptions_and_retained_messages)
{
    stage_start();
    stage.config.limits.role[ROLE_SERVICE].subscriptions = 1;
    stage.config.limits.role[ROLE_SERVICE].retained = 1;
    stage_play("a connect 5\n"
               "a > 82[0001 [] `#` 00 `b` 00 `#` 00]\n"
               "a < 90[0001 [] 00 97 00]\n"
               "p connect 5\n"
               "p > 33[`1` 0001 [] 'a'] 33[`1` 0002 [] 'b'] 33[`2` 0003 [] 'c']\n"
               "p < 40[0001]\n"
               "p < 40[0002]\n"
               "p < 40[0003 97 [1f `not retained: over the role's limit on retained messages`]]\n"
               "a < 30[`1` [] 'a']\n"
               "a < 30[`1` [] 'b']\n"
               "q connect 4\n"
               "q > 33[`2` 0001 'd'] 31[`1`] 31[`3` 'e']\n"
               "q < 40[0001]\n"
               "a < 30[`2` [] 'd']\n"
               "a < 30[`1` []]\n"
               "a < 30[`3` [] 'e']\n"
               "q > 82[0001 `+` 00]\n"
               "q < 90[0001 00]\n"
               "q < 31[`3` 'e']\n");
}

TEST(a_share_group_takes_turns_and_gets_no_retained_messages)
{
    stage_start();
    stage_play("p connect 4\n"
               "p > 31[`t` 'kept']\n"
               "a connect 4\n"
               "a > 82[0001 `$share/g/t` 00]\n"
               "a < 90[0001 00]\n"
               "b connect 5\n"
               "b > 82[0001 [] `$share/g/t` 00 `$share/h/+` 00]\n"
               "b < 90[0001 [] 00 00]\n"
               "p > 30[`t` '1'] 30[`t` '2']\n"
               "a < 30[`t` '1']\n"
               "b < 30[`t` [] '1']\n"
               "b < 30[`t` [] '2']\n"
               "b < 30[`t` [] '2']\n"
               "b > a2[0002 [] `$share/g/t` `$share/h/+` `t`]\n"
               "b < b0[0002 [] 00 00 11]\n"
               "p > 30[`t` '3'] 30[`t` '4']\n"
               "a < 30[`t` '3']\n"
               "a < 30[`t` '4']\n");
}

TEST(an_offline_member_gets_a_queue_only_when_none_is_online)
{
    stage_start();
    stage_play("a connect 4 keep\n"
               "a > 82[0001 `$share/g/t` 01] e0[]\n"
               "a < 90[0001 01]\n"
               "a closed\n"
               "b connect 4\n"
               "b > 82[0001 `$share/g/t` 00]\n"
               "b < 90[0001 00]\n"
               "p connect 4\n"
               "p > 32[`t` 0001 '1'] 32[`t` 0001 '2']\n"
               "p < 40[0001]\n"
               "p < 40[0001]\n"
               "b < 30[`t` '1']\n"
               "b < 30[`t` '2']\n"
               "b drop\n"
               "p > 32[`t` 0001 '3']\n"
               "p < 40[0001]\n"
               "a connect 4 keep\n"
               "a < 32[`t` 0001 '3']\n"
               "p > 30[`t` '4']\n"
               "a < 30[`t` '4']\n");
}

TEST(a_member_that_ends_hands_on_all_but_qos_2_that_it_may_have)
{
    stage_start();
    stage_play("a connect 5\n"
               "a > 82[0001 [] `$share/g/t` 02 `$share/h/t` 01]\n"
               "a < 90[0001 [] 02 01]\n"
               "p connect 4\n"
               "p > 33[`t` 0001 '1'] 34[`t` 0002 '2'] 31[`t`]\n"
               "p < 40[0001]\n"
               "p < 50[0002]\n"
               "a < 32[`t` 0001 [] '1']\n"
               "a < 32[`t` 0002 [] '1']\n"
               "a < 34[`t` 0003 [] '2']\n"
               "a < 32[`t` 0004 [] '2']\n"
               "a < 30[`t` []]\n"
               "a < 30[`t` []]\n"
               "b connect 4\n"
               "b > 82[0001 `$share/g/t` 02 `t` 02]\n"
               "b < 90[0001 02 02]\n"
               "a drop\n"
               "b < 32[`t` 0001 '1']\n"
               "p > 82[0001 `t` 00]\n"
               "p < 90[0001 00]\n");
}

TEST(a_device_reaches_only_its_own_topics)
{
    stage_start();
    stage_play("s connect 4\n"
               "s > 31[`devices/fan/key` 'k'] 82[0001 `+/+/out` 00]\n"
               "s < 90[0001 00]\n"
               "a open d c lamp\n"
               "a > 10[`MQTT` 05 02 0000 [17 01] `fan`] 82[0001 [] `devices/lamp/in` 00 `devices/fan/#` 00 `#` 00 "
               "`$share/g/+/+/key` 00]\n"
               "a < 20[00 00 [" STAGE_LIMITS "]]\n"
               "a < 90[0001 [] 00 87 87 87]\n"
               "a > 32[`devices/fan/out` 0001 []] 32[`devices/lamp/out` 0002 []] 31[`devices/fan/key` []]\n"
               "a < 40[0001 87 [1f `not authorized to publish`]]\n"
               "a < 40[0002]\n"
               "s < 30[`devices/lamp/out`]\n"
               "log cert:lamp, client \"fan\": \"devices/fan/out\": not authorized to publish; denied: no rule\n"
               "b open d l lamp\n"
               "b > 10[`MQTT` 04 02 0000 `b`] 82[0001 `devices/lamp/#` 00] 34[`devices/lamp/out` 0001] 62[0001]\n"
               "b < 20[00 00]\n"
               "b < 90[0001 80]\n"
               "b < 50[0001]\n"
               "b < 70[0001]\n"
               "c open d c lamp\n"
               "c > 10[`MQTT` 05 06 0000 [] `c` [] `devices/fan/out` `will`]\n"
               "c < 20[00 87 []]\n"
               "c closed\n"
               "s > 82[0002 `+/fan/key` 00]\n"
               "s < 90[0002 00]\n"
               "s < 31[`devices/fan/key` 'k']\n");
}

TEST(reason_strings_come_only_on_request)
{
    stage_start();
    stage_play("a open d c lamp\n"
               "a > 10[`MQTT` 05 02 0000 [] `a`] 32[`t` 0001 []]\n"
               "a < 20[00 00 [" STAGE_LIMITS "]]\n"
               "a < 40[0001 87]\n");
}

TEST(deny_screens_a_wider_subscription)
{
    stage_start();
    stage.config.acl = (struct config_acl_list){(struct config_acl_rule[]){all_for_all, no_secrets_for_devices}, 2};
    stage_play("p connect 4\n"
               "p > 31[`secret/a` '1'] 31[`open/a` '2']\n"
               "a open d c lamp\n"
               "a > 10[`MQTT` 05 02 0000 [] `a`] 82[0001 [] `+/a` 00 `secret/+` 00 `$share/g/+/b` 00]\n"
               "a < 20[00 00 [" STAGE_LIMITS "]]\n"
               "a < 90[0001 [] 00 80 00]\n"
               "a < 31[`open/a` [] '2']\n"
               "b connect 4\n"
               "b > 82[0001 `$share/g/+/b` 00]\n"
               "b < 90[0001 00]\n"
               "p > 30[`secret/a` '3'] 30[`secret/b` '4'] 30[`secret/b` '5'] 30[`open/a` '6']\n"
               "b < 30[`secret/b` '4']\n"
               "b < 30[`secret/b` '5']\n"
               "a < 30[`open/a` [] '6']\n");
}

TEST(only_operators_reach_sys_whatever_the_rules_say)
{
    stage_start();
    stage.config.acl = (struct config_acl_list){&all_for_all, 1};
    stage.config.access.accept_any_filter = true;
    stage_play("o open o c root\n"
               "o > 10[`MQTT` 04 02 0000 `o`] 31[`$SYS/x` '1'] 82[0001 `#` 00 `$SYS/y` 00]\n"
               "o < 20[00 00]\n"
               "o < 90[0001 00 00]\n"
               "a open p a anonymous\n"
               "a > 10[`MQTT` 04 02 0000 `a`] 82[0001 `$SYS/#` 00 `+/x` 00] 30[`$SYS/y` '2']\n"
               "a < 20[00 00]\n"
               "a < 90[0001 00 00]\n"
               "o > 30[`$SYS/y` '3']\n"
               "o < 30[`$SYS/y` '3']\n");
}

TEST(accept_any_filter_screens_delivery)
{
    stage_start();
    stage.config.access.accept_any_filter = true;
    stage_play("a open d c lamp\n"
               "a > 10[`MQTT` 04 02 0000 `a`] 82[0001 `#` 00]\n"
               "a < 20[00 00]\n"
               "a < 90[0001 00]\n"
               "p connect 4\n"
               "p > 30[`devices/fan/x` '1'] 30[`devices/lamp/x` '2']\n"
               "a < 30[`devices/lamp/x` '2']\n");
}
