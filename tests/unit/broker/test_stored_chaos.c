/* Clients, a store and a heap that do anything. The model store checks each group, and in the end no row may be left.
 */
#include "tests/unit/broker/stage.h"

#define SEEDS   60
#define STEPS   400
#define CLIENTS 4
#define TOPICS  3

static struct peer *peers[CLIENTS];

static unsigned pick(unsigned bound)
{
    return fake_env_pick(&stage.outside, bound);
}

static void connect_at_random(unsigned index)
{
    static const unsigned expiries_s[] = {0, 3, UINT32_MAX, UINT32_MAX};
    unsigned flags = pick(6) == 0 ? 0x02 : 0;
    unsigned expiry_s = expiries_s[pick(4)];

    peers[index] = stage_open("s c service");
    if (pick(2))
        stage_send(peers[index], "10[`MQTT` 05 %02x 0000 [11 %08x 21 0004] `%u`]", flags, expiry_s, index);
    else
        stage_send(peers[index], "10[`MQTT` 05 %02x 0000 [11 %08x] `%u` [18 %08x] `t/%u` `will`]",
                   flags | 0x04 | pick(3) << 3 | pick(2) << 5, expiry_s, index, pick(3), pick(TOPICS));
}

static void publish_at_random(struct peer *peer)
{
    unsigned size = pick(40) == 0 ? pick(400000) : pick(4) * 10;

    stage_write(peer, mqtt_notation("%02x[`t/%u` %04x [%s] *%u]", 0x30 | (1 + pick(2)) << 1 | (pick(4) == 0),
                                    pick(TOPICS), 1 + pick(8), pick(3) == 0 ? "02 00000002" : "", size));
}

/* To PUBLISH, PUBREC and PUBREL, as a client should. */
static void answer(struct peer *peer)
{
    for (struct bytes packet; (packet = stage_take(peer)).size > 0;) {
        unsigned qos = packet.data[0] >> 1 & 3;
        size_t body = 2;

        while (packet.data[body - 1] >= 128)
            body++;
        if (packet.data[0] >> 4 == 3 && qos > 0)
            stage_write(peer, mqtt_notation("%02x[%04x]", qos == 1 ? 0x40 : 0x50, load_be16(packet.data + body + 5)));
        else if (packet.data[0] == 0x50 || packet.data[0] == 0x62)
            stage_write(peer,
                        mqtt_notation("%02x[%04x]", packet.data[0] == 0x50 ? 0x62 : 0x70, load_be16(packet.data + 2)));
    }
}

static void act_as_client(unsigned index)
{
    static const char *const filters[] = {"t/0", "t/+", "#", "$share/g/t/+"};
    struct peer *peer = peers[index];
    unsigned choice = pick(20);

    if (!peer || peer->closed || choice == 0)
        connect_at_random(index);
    else if (choice == 1)
        stage_drop(peer);
    else if (choice == 2)
        stage_send(peer, "e000");
    else if (choice < 6)
        stage_send(peer, "82[0001 [0b 01] `%s` %02x]", filters[pick(4)], pick(3));
    else if (choice == 6)
        stage_send(peer, "a2[0001 [] `%s`]", filters[pick(4)]);
    else if (choice == 7)
        stage_send(peer, "30[`t/0` [] 'at most once']");
    else if (choice < 12)
        answer(peer);
    else
        publish_at_random(peer);
}

static void act_as_world(void)
{
    unsigned choice = pick(40);

    if (choice == 0)
        stage_cut_power(pick(3));
    else if (choice == 1 && pick(4) == 0)
        model_store_set_state(STORE_FAILED);
    else if (choice < 5 && !model_store.has_failed)
        model_store_set_state(choice == 2 ? STORE_FULL : STORE_READY);
    else if (choice < 10)
        model_store.holds_commits = pick(2);
    else if (choice < 14)
        model_store.holds_scans = pick(3) == 0;
    else if (choice < 20)
        stage.fake.heap.fail_in = 1 + pick(20);
    else if (choice < 26)
        stage_advance_ms(pick(1500));
    else
        model_store_commit();
    stage_settle();
}

static void clean_up(void)
{
    struct peer *peer = NULL;

    stage_cut_power(0);
    stage.fake.heap.fail_in = 0;
    model_store.holds_commits = false;
    model_store.holds_scans = false;
    for (unsigned i = 0; i < CLIENTS; i++)
        peer = stage_connect(4, (char[]){(char)('0' + i), '\0'}, false);
    for (unsigned i = 0; i < TOPICS; i++)
        stage_send(peer, "31[`t/%u`]", i);
}

TEST(whatever_happens_each_group_is_whole_and_every_row_goes_with_its_owner)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        stage_start_durable();
        stage.outside.random.state = seed;
        stage.fake.heap.heap.capacity = 32 * MIB;
        memset((void *)peers, 0, sizeof peers);
        stage_settle();
        for (unsigned step = 0; step < STEPS; step++) {
            if (pick(4) == 0)
                act_as_world();
            else
                act_as_client(pick(CLIENTS));
        }

        clean_up();
        assert_int_equal(stage_stats()->rows_skipped, 0);
        for (enum table_id table = TABLE_SESSIONS; table < TABLE_DEVICES; table++)
            assert_int_equal(model_store_count(table), 0);
        stage_stop();
    }
}
