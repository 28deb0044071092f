#include "tests/sim/fleet.h"
#include "tests/unit/support/table_keys.h"
#include "tests/unit/support/test.h"

#define PATIENCE_S 60

/* TCP connections and neighbours, besides sessions and subscriptions. */
static void fill_networks_tables(uint64_t seed)
{
    fleet_start(seed, NULL);
    fleet_add_client();
    assert_true(fleet_run_until(fleet_is_subscribed, PATIENCE_S));
    fleet_stop();
}

TEST(the_networks_tables_have_a_new_key_at_each_boot)
{
    expect_new_table_keys(fill_networks_tables, 4);
}
