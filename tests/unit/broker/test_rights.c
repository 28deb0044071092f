/* A policy that changes under sessions. */
#include "broker/rights.h"
#include "broker/subscriptions.h"
#include "tests/unit/broker/stage.h"

#define CONNECT_WITH_WILL(delay) "10[`MQTT` 05 0c 0000 [11 ffffffff] `%s` [18 " delay "] `devices/lamp/w` `gone`]"

static struct arena arena;
static struct policy policy;

static void begin(void)
{
    stage_start_durable();
    arena = (struct arena){.heap = stage.outside.env.heap};
}

static void end(void)
{
    arena_clear(&arena);
    stage_stop();
}

static void build_policy(enum access_kind kind)
{
    struct access_state state = {0};
    struct access_entry entry = {kind, access_name_digest(&state.key, REALM_CERTIFICATE, BYTES_OF("lamp")),
                                 .unix_time_s = stage.fake.env.unix_time_s, .name = BYTES_OF("lamp")};

    if (kind != 0)
        access_state_put(&arena, &state, &entry);
    require(policy_build(&arena, &stage.config, &state, &policy));
}

/* Returns the number of turns that the review took. */
static unsigned review(void)
{
    unsigned turns = 0;

    rights_set_policy(stage.broker, &policy);
    for (rights_start_review(stage.broker, true, true); rights_are_under_review(stage.broker); turns++)
        broker_run(stage.broker);
    stage_settle();
    return turns;
}

static struct peer *watch(void)
{
    struct peer *watcher = stage_open("s c service");

    stage_send(watcher, "10[`MQTT` 04 00 0000 `watcher`]");
    stage_take(watcher);
    stage_subscribe(watcher, 4, "devices/#", 1);
    return watcher;
}

TEST(no_will_of_a_revoked_client_is_published_whether_it_is_here_or_away)
{
    for (enum access_kind kind = ACCESS_REVOKED_NAME; kind <= ACCESS_REVOKED_CERTIFICATE; kind++) {
        begin();

        struct peer *watcher = watch();
        struct peer *here = stage_open("d c lamp");
        struct peer *away = stage_open("d c lamp");

        stage_send(here, CONNECT_WITH_WILL("00000000"), "here");
        stage_send(away, CONNECT_WITH_WILL("00000005"), "away");
        stage_drop(away);
        build_policy(kind);
        review();
        if (kind == ACCESS_REVOKED_CERTIFICATE) {
            assert_false(here->closed);
            stage_fault(here, MQTT_NOT_AUTHORIZED);
        }
        assert_true(here->closed);
        stage_advance_ms(10000);
        stage_expect_nothing(watcher);
        assert_int_equal(model_store_count(TABLE_WILLS), 0);
        end();
    }
}

TEST(a_will_that_is_still_on_the_disk_is_dropped_at_boot)
{
    for (enum access_kind kind = 0; kind <= ACCESS_REVOKED_CERTIFICATE; kind++) {
        begin();
        watch();
        stage_send(stage_open("d c lamp"), CONNECT_WITH_WILL("00000000"), "here");
        build_policy(kind);
        stage.policy = &policy;
        stage_cut_power(1);
        stage_advance_ms(10000);
        assert_int_equal(model_store_count(TABLE_QUEUE), kind == 0);
        end();
    }
}

TEST(the_replacement_of_a_revoked_certificate_keeps_its_wills)
{
    for (unsigned power_fails = 0; power_fails <= 1; power_fails++) {
        struct peer *lamp;

        begin();
        stage_drop(watch());
        build_policy(ACCESS_REVOKED_CERTIFICATE);
        stage.policy = &policy;
        review();
        stage_advance_ms(100000);
        lamp = stage_open("d c lamp");
        stage_send(lamp, CONNECT_WITH_WILL("00000005"), "new");
        if (power_fails) {
            stage_cut_power(1);
        } else {
            stage_drop(lamp);
            rights_start_review(stage.broker, true, false);
        }
        stage_advance_ms(10000);
        assert_int_equal(model_store_count(TABLE_QUEUE), 1);
        end();
    }
}

TEST(a_connect_that_was_on_its_way_meets_the_new_policy)
{
    struct peer *late;

    begin();
    late = stage_open("d c lamp");
    build_policy(ACCESS_REVOKED_NAME);
    review();
    stage_send(late, "10[`MQTT` 04 02 0000 `late`]");
    stage_expect(late, "20[00 05]");
    end();
}

TEST(a_new_acl_reaches_every_subscription_in_steps)
{
    static const struct bytes secret[] = {{(const uint8_t *)"devices/+/secret", 16}};
    static const struct bytes everything[] = {{(const uint8_t *)"#", 1}};
    static const struct config_acl_rule rules[] = {
        {.who = {WHO_ROLE, .role = ROLE_SERVICE}, .deny = {secret, 1}},
        {.who.kind = WHO_EVERYONE, .publish = {everything, 1}},
    };
    struct peer *watcher;
    struct peer *lamp = NULL;

    begin();
    watcher = watch();
    for (unsigned client = 0; client < 3; client++) {
        lamp = stage_open("d c lamp");
        stage_send(lamp, "10[`MQTT` 04 02 0000 `c%u`]", client);
        for (unsigned i = 0; i < 4200; i++)
            stage_send(lamp, "82[0001 `devices/lamp/%u` 00]", i);
    }
    stage_send(lamp, "30[`devices/lamp/secret` '1']");
    stage_expect(watcher, "30[`devices/lamp/secret` '1']");

    build_policy(0);
    policy.config.acl = (struct config_acl_list){rules, ARRAY_SIZE(rules)};
    assert_true(review() > 1);
    stage_send(lamp, "30[`devices/lamp/secret` '2'] 30[`devices/other/open` '3']");
    stage_expect(watcher, "30[`devices/other/open` '3']");
    end();
}

TEST(a_subscription_spells_its_filter)
{
    static const char *const filters[] = {"a",   "#", "+", "/", "/#", "+/+", "a/b/+/c//+/#", "/+/", "$share/g/a/+",
                                          "+//#"};
    struct subscription_set set = {0};
    struct subscriptions *index;
    struct fake_env *fake = &stage.outside;
    uint8_t room[16];
    size_t count = 0;

    stage_start();
    index = subscriptions_create(fake->env.heap, &(struct hash_key){0}, 16);
    for (size_t i = 0; i < ARRAY_SIZE(filters); i++) {
        struct mqtt_filter filter;
        struct subscription *subscription;

        require(mqtt_filter_parse(bytes_from_string(filters[i]), &filter));
        subscription = subscriptions_add(index, &set, NULL, &filter);
        assert_bytes_equal(subscriptions_spell(subscription, room, sizeof room), filter.topics);
        assert_int_equal(subscriptions_spell(subscription, room, filter.topics.size).size, 0);
    }
    for (struct subscription *each = NULL; (each = subscriptions_next(&set, each));)
        count++;
    assert_int_equal(count, ARRAY_SIZE(filters));
    while (set.count > 0)
        subscriptions_remove_any(index, &set);
    subscriptions_destroy(index);
    stage_stop();
}
