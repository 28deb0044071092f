/* Runs a fleet through faults, stops the faults, and then demands progress.
 *
 *     KEELMQ_SIM_FIRST=4711 KEELMQ_SIM_COUNT=1 KEELMQ_TEST_LOG=1 build/asan/tests/sim/test_fleet
 */
#include <stdio.h>

#include "tests/sim/fleet.h"
#include "tests/unit/support/test.h"

#define DEFAULT_SEEDS 60
#define STORM_S       30
#define RECOVERY_S    600

static void run_phase(uint64_t seed, bool with_faults, bool (*is_done)(void))
{
    if (with_faults)
        fleet_choose_faults();
    fleet_run_until(is_done, STORM_S);
    fleet.world.faults = (struct world_faults){0};
    if (!fleet_run_until(is_done, RECOVERY_S))
        fail_msg("seed %llu: %s", (unsigned long long)seed,
                 fleet.world.broken_promise ? fleet.world.broken_promise : "no progress");
}

/* Returns a hash of every frame that the broker sent. */
static uint64_t run_seed(uint64_t seed, bool with_faults)
{
    fprintf(stderr, "seed %llu\n", (unsigned long long)seed);
    fleet_start(seed, NULL);
    fleet.owes_everything = !with_faults;
    for (unsigned left = 2 + world_pick(&fleet.world, SIM_MAX_CLIENTS - 1); left > 0; left--)
        fleet_add_client();

    run_phase(seed, with_faults, fleet_is_subscribed);
    for (unsigned i = 0; i < fleet.client_count; i++)
        fleet.clients[i].message_count = 1 + world_pick(&fleet.world, SIM_MAX_MESSAGES);
    run_phase(seed, with_faults, fleet_has_delivered_all);

    for (unsigned i = 0; i < fleet.client_count; i++)
        assert_true(with_faults || fleet.clients[i].connections == 1);
    return fleet_stop();
}

static void run_seeds(bool with_faults, uint64_t count)
{
    uint64_t first = fleet_setting("KEELMQ_SIM_FIRST", 0);

    for (uint64_t seed = first; seed < first + count; seed++)
        run_seed(seed, with_faults);
}

TEST(without_faults_nothing_is_lost_at_any_qos_and_no_connection_breaks)
{
    run_seeds(false, 1 + fleet_setting("KEELMQ_SIM_COUNT", DEFAULT_SEEDS) / 4);
}

TEST(what_was_acknowledged_arrives_in_order_whatever_goes_wrong)
{
    run_seeds(true, fleet_setting("KEELMQ_SIM_COUNT", DEFAULT_SEEDS));
}

TEST(a_seed_repeats_exactly)
{
    assert_int_equal(run_seed(7, true), run_seed(7, true));
}
