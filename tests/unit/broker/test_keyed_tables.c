#include "tests/unit/broker/stage.h"
#include "tests/unit/support/table_keys.h"

/* Sessions, their ledgers, devices, subscriptions, retained topics and their owners. */
static void fill_brokers_tables(uint64_t seed)
{
    struct peer *peer;

    stage_start_durable();
    for (uint64_t skipped = 0; skipped < seed; skipped++)
        random_u32(stage.fake.env.random);
    peer = stage_connect(4, "client", true);
    stage_subscribe(peer, 4, "some/filter", 1);
    stage_send(peer, "31[`some/topic` '1']");
    stage_stop();
}

TEST(the_brokers_tables_have_a_new_key_at_each_boot)
{
    expect_new_table_keys(fill_brokers_tables, 6);
}
