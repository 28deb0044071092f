/* Runs a fleet through faults, stops the faults, and then demands progress.
 *
 *     KEELMQ_SIM_FIRST=4711 KEELMQ_SIM_COUNT=1 KEELMQ_TEST_LOG=1 build/asan/tests/sim/test_fleet
 */
#include <stdio.h>
#include <stdlib.h>

#include "tests/sim/client.h"
#include "tests/unit/support/test.h"

#define DEFAULT_SEEDS 60
#define STORM_S       30
#define RECOVERY_S    600

/* Cores that still find work after this many turns at one instant never sleep. */
#define MAX_TURNS_AT_ONCE 100000

static struct world world;
static struct sim_client clients[SIM_MAX_CLIENTS];
static unsigned client_count;
static bool owes_everything;

static bool all_are_subscribed(void)
{
    for (unsigned i = 0; i < client_count; i++) {
        if (!clients[i].is_subscribed)
            return false;
    }
    return true;
}

static bool all_is_delivered(void)
{
    for (unsigned i = 0; i < client_count * client_count; i++) {
        if (!sim_client_has_all_of(&clients[i / client_count], &clients[i % client_count], owes_everything))
            return false;
    }
    return true;
}

static void run_one_instant(void)
{
    struct wire_frame frame;

    while (link_queue_receive(&world.to_clients, &frame)) {
        for (unsigned i = 0; i < client_count; i++)
            sim_socket_take_frame(&clients[i].socket, &frame);
    }
    for (unsigned i = 0; i < client_count; i++)
        sim_client_run(&clients[i]);
    for (int turns = 0; world_run_a_core(&world); turns++)
        assert_true(turns < MAX_TURNS_AT_ONCE);
}

static bool run_until(bool (*is_done)(void), uint32_t limit_s)
{
    struct instant end = instant_plus_s(world_now(&world), limit_s);

    while (!is_done()) {
        struct instant next;

        run_one_instant();
        next = world_next_event(&world);
        for (unsigned i = 0; i < client_count; i++)
            next = instant_earlier(next, sim_client_deadline(&clients[i]));
        if (instant_reached(end, next))
            return is_done();
        world.dice.env.now.us = MAX(next.us, world_now(&world).us + 1);
    }
    return true;
}

/* Each kind of fault is absent from some seeds, so that the others are seen alone. */
static uint32_t some(uint32_t most)
{
    return world_chance(&world, 400) ? 0 : 1 + world_pick(&world, most);
}

static void choose_faults(void)
{
    world.faults.inward.lost = some(100);
    world.faults.inward.doubled = some(50);
    world.faults.inward.late = some(200);
    world.faults.outward = world.faults.inward;
    world.faults.inward.damaged = some(20);
    world.faults.device_full = some(100);
    world.faults.allocation_fails = some(50);
    world.faults.core_stalls = some(5);
    world.faults.connection_breaks = some(30);
}

static void run_phase(uint64_t seed, bool with_faults, bool (*is_done)(void))
{
    if (with_faults)
        choose_faults();
    run_until(is_done, STORM_S);
    world.faults = (struct world_faults){0};
    if (!run_until(is_done, RECOVERY_S))
        fail_msg("seed %llu made no progress", (unsigned long long)seed);
}

/* Returns a hash of every frame that the broker sent. */
static uint64_t run_seed(uint64_t seed, bool with_faults)
{
    uint64_t trace;

    fprintf(stderr, "seed %llu\n", (unsigned long long)seed);
    world_start(&world, seed, 1 + (unsigned)(seed / 2 % WORLD_MAX_CORES));
    owes_everything = !with_faults;
    client_count = 2 + world_pick(&world, SIM_MAX_CLIENTS - 1);
    for (unsigned i = 0; i < client_count; i++)
        sim_client_init(&clients[i], &world, i);

    run_phase(seed, with_faults, all_are_subscribed);
    for (unsigned i = 0; i < client_count; i++)
        clients[i].message_count = 1 + world_pick(&world, SIM_MAX_MESSAGES);
    run_phase(seed, with_faults, all_is_delivered);

    for (unsigned i = 0; i < client_count; i++) {
        assert_true(with_faults || clients[i].connections == 1);
        sim_client_destroy(&clients[i]);
    }
    trace = world.to_clients.trace;
    world_stop(&world);
    return trace;
}

static uint64_t setting(const char *name, uint64_t otherwise)
{
    const char *value = getenv(name);

    return value ? strtoull(value, NULL, 10) : otherwise;
}

static void run_seeds(bool with_faults, uint64_t count)
{
    uint64_t first = setting("KEELMQ_SIM_FIRST", 0);

    for (uint64_t seed = first; seed < first + count; seed++)
        run_seed(seed, with_faults);
}

TEST(without_faults_nothing_is_lost_at_any_qos_and_no_connection_breaks)
{
    run_seeds(false, 1 + setting("KEELMQ_SIM_COUNT", DEFAULT_SEEDS) / 4);
}

TEST(what_was_acknowledged_arrives_in_order_whatever_goes_wrong)
{
    run_seeds(true, setting("KEELMQ_SIM_COUNT", DEFAULT_SEEDS));
}

TEST(a_seed_repeats_exactly)
{
    assert_int_equal(run_seed(7, true), run_seed(7, true));
}
