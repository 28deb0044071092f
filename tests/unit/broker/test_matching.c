/* Who gets what, against a model that tries every subscription on every topic; and both indexes at scale. */
#include "tests/unit/broker/stage.h"
#include "tests/unit/mqtt/reference.h"

#define CLIENTS     4
#define ENTRIES_MAX 512

struct name_set {
    struct topic_text names[ENTRIES_MAX];
    size_t count;
};

struct model {
    struct peer *peers[CLIENTS];
    struct name_set filters[CLIENTS];
    struct name_set retained;
};

/* True if it was there. */
static bool set_remove(struct name_set *set, struct bytes name)
{
    for (size_t i = 0; i < set->count; i++) {
        if (bytes_equal(bytes_from_string(set->names[i].text), name)) {
            set->names[i] = set->names[--set->count];
            return true;
        }
    }
    return false;
}

static void set_add(struct name_set *set, struct topic_text name)
{
    set_remove(set, bytes_from_string(name.text));
    require(set->count < ENTRIES_MAX);
    set->names[set->count++] = name;
}

static void subscribe(struct model *model, size_t client, struct topic_text filter)
{
    static struct name_set expected;
    struct bytes packet;

    expected.count = 0;
    for (size_t i = 0; i < model->retained.count; i++) {
        if (reference_matches(filter.text, model->retained.names[i].text))
            expected.names[expected.count++] = model->retained.names[i];
    }
    set_add(&model->filters[client], filter);
    stage_subscribe(model->peers[client], 5, filter.text, 0);
    while ((packet = stage_take(model->peers[client])).size > 0)
        assert_true(packet.data[0] == 0x31 && set_remove(&expected, BYTES(packet.data + 4, packet.data[3])));
    assert_int_equal(expected.count, 0);
}

static void unsubscribe(struct model *model, size_t client, struct topic_text filter)
{
    bool existed = set_remove(&model->filters[client], bytes_from_string(filter.text));

    stage_send(model->peers[client], "a2[0001 [] `%s`]", filter.text);
    stage_expect(model->peers[client], "b0[0001 [] %s]", existed ? "00" : "11");
}

static void retain(struct model *model, struct topic_text topic, const char *payload)
{
    if (*payload)
        set_add(&model->retained, topic);
    else
        set_remove(&model->retained, bytes_from_string(topic.text));
    stage_send(model->peers[0], "31[`%s` [] '%s']", topic.text, payload);

    for (size_t client = 0; client < CLIENTS; client++) {
        bool wanted = false;

        for (size_t i = 0; i < model->filters[client].count; i++)
            wanted |= reference_matches(model->filters[client].names[i].text, topic.text);
        if (wanted)
            stage_expect(model->peers[client], "30[`%s` [] '%s']", topic.text, payload);
        stage_expect_nothing(model->peers[client]);
    }
}

TEST(deliveries_and_retained_messages_agree_with_a_naive_model)
{
    static struct model model;
    struct fake_env *dice = &stage.outside;

    stage_start();
    for (size_t i = 0; i < CLIENTS; i++) {
        model.peers[i] = stage_open("o c root");
        stage_send(model.peers[i], "10[`MQTT` 05 02 0000 [] `%zu`]", i);
        stage_take(model.peers[i]);
    }
    for (int round = 0; round < 20000; round++) {
        size_t client = fake_env_pick(dice, CLIENTS);
        const struct name_set *filters = &model.filters[client];
        uint32_t action = fake_env_pick(dice, 8);

        /* The clients keep about 3, 6, 12 and 24 filters. */
        if (action < 3 && fake_env_pick(dice, 6u << client) >= filters->count)
            subscribe(&model, client, reference_random_filter(dice, 4));
        else if (action < 3)
            unsubscribe(&model, client, filters->names[fake_env_pick(dice, (uint32_t)filters->count)]);
        else if (action == 3)
            unsubscribe(&model, client, reference_random_filter(dice, 4));
        else
            retain(&model, reference_random_topic(dice, 4), action < 6 ? "x" : "");
    }
    while (model.retained.count > 0)
        retain(&model, model.retained.names[0], "");
    stage_stop_empty();
}

TEST(the_deepest_topics_match)
{
    char topic[256] = "a";
    char filters[3][256] = {"+", "a", "a"};
    struct peer *peer;

    for (size_t level = 1; level < 128; level++) {
        memcpy(topic + 2 * level - 1, "/a", 3);
        memcpy(filters[0] + 2 * level - 1, "/+", 3);
        memcpy(filters[1] + 2 * level - 1, level == 127 ? "/#" : "/a", 3);
        memcpy(filters[2] + 2 * level - 1, level == 70 ? "/+" : "/a", 3);
    }
    stage_start();
    for (size_t i = 0; i < ARRAY_SIZE(filters); i++) {
        peer = stage_connect(4, "a", false);
        stage_subscribe(peer, 4, filters[i], 0);
        stage_send(peer, "30[`%s`]", topic);
        stage_expect(peer, "30[`%s`]", topic);
    }
    stage_stop_empty();
}

TEST(all_of_12500_retained_topics_are_paced_by_the_subscriber_and_not_by_its_queue)
{
    struct peer *publisher;
    struct peer *subscriber;
    size_t before;

    stage_start();
    stage.config.limits.role[ROLE_SERVICE].queue_messages = 10;
    publisher = stage_connect(4, "p", false);
    for (unsigned i = 0; i < 12500; i++)
        stage_write(publisher, mqtt_notation("33[`homeassistant/sensor/%u/config` 0001 *200]", i));
    subscriber = stage_connect(4, "a", false);
    before = stage.fake.heap.used;
    stage_subscribe(subscriber, 4, "homeassistant/+/+/config", 1);
    stage_advance_ms(5000);
    assert_in_range(stage.fake.heap.used - before, 0, 4 * KIB);

    for (unsigned i = 0; i < 12500; i++) {
        stage_expect(subscriber, "33[`homeassistant/sensor/%u/config` %04x *200]", i, i + 1);
        stage_send(subscriber, "40[%04x]", i + 1);
    }
    stage_expect_nothing(subscriber);
    stage_stop();
}

TEST(a_scan_that_finds_nothing_takes_several_turns)
{
    struct peer *peer;
    size_t turns;

    stage_start();
    peer = stage_connect(5, "p", false);
    for (unsigned i = 0; i < 50000; i++)
        stage_write(peer, mqtt_notation("31[`%u` [02 00000005] 'x']", i));
    stage_settle();
    turns = stage.turns;
    stage_subscribe(peer, 5, "+/none", 0);
    assert_in_range(stage.turns - turns, 5, 20);
    stage_expect_nothing(peer);
    stage_stop_empty();
}

TEST(memory_returns_after_100000_filters)
{
    struct peer *peer;
    size_t before;

    stage_start();
    peer = stage_connect(4, "a", false);
    before = stage.fake.heap.used;
    for (unsigned i = 0; i < 100000; i++)
        stage_write(peer, mqtt_notation("82[0001 `site/%u/+/%u` 00]", i % 300, i));
    stage_settle();
    assert_int_equal(stage_stats()->subscriptions, 100000);
    for (unsigned i = 0; i < 100000; i++)
        stage_write(peer, mqtt_notation("a2[0001 `site/%u/+/%u`]", i % 300, i));
    stage_settle();
    assert_int_equal(stage.fake.heap.used, before);
    stage_stop_empty();
}
