/* Cuts the power of a durable node under a fleet, and demands all that was acknowledged.
 *
 * A run formats a blank disk, and goes on through commits, growth, a checkpoint and a backup. It is made once to
 * count the disk's steps, and then again for each step that is cut: a sample of them, or all with KEELMQ_SIM_COUNT.
 * Another run does the same for a restore.
 *
 *     KEELMQ_SIM_STEP=123 KEELMQ_TEST_LOG=1 build/asan/tests/sim/test_power
 */
#include <inttypes.h>
#include <stdio.h>

#include "tests/sim/fleet.h"
#include "tests/unit/support/test.h"

#define SWEPT_SEED    1
#define SAMPLED_STEPS 24
#define DEFAULT_SEEDS 8
#define CUTS_PER_SEED 4
#define STORM_S       10
#define RECOVERY_S    600
#define IN_FLIGHT     4 /* so few that the commits fill the WAL */
#define ABSENCE_MS    1500
#define GROWN_SIZE    (2 * (uint64_t)STORE_DISK_SIZE_MIN)

#define RESTORED_MESSAGES 12 /* from each client */
#define QUIET_S           3

/* With SWEPT_SEED, it comes while the client that reads nothing is owed messages. */
#define STEP_IN_ABSENCE 100

#define LOST "an acknowledged message was lost"

static struct sim_disk disk;
static unsigned cuts_left;

static void start(uint64_t seed)
{
    static const struct bytes logged = {(const uint8_t *)"t/0", 3};
    struct world *world = &fleet.world;

    fleet_start(seed, &disk);
    world->config.storage.backup_interval_s = 1;
    world->config.storage.scrub_kib_per_s = 0;
    world->config.telemetry.filters = (struct bytes_list){&logged, 1};
    cuts_left = 0;
    for (unsigned i = 0; i < 3; i++) {
        fleet_add_client();
        fleet.clients[i].qos = i == 0 ? 1 : 2;
        fleet.clients[i].in_flight = IN_FLIGHT;
    }
}

/* Plans the next of several cuts when the last has happened. */
static bool has_delivered_all(void)
{
    if (cuts_left > 0 && disk.steps >= disk.cut_at_step) {
        cuts_left--;
        disk.cut_at_step = disk.steps + 1 + world_pick(&fleet.world, 100);
        disk.cut_seed = world_pick(&fleet.world, 6);
    }
    return fleet_has_delivered_all();
}

static uint64_t commits_backed_up(void)
{
    struct store_description description = sim_disk_describe(&disk);

    return MAX(description.backups[0].commits, description.backups[1].commits);
}

static bool has_grown_and_backed_up(void)
{
    return !disk.has_no_power && commits_backed_up() > 0 && sim_disk_describe(&disk).partition_size > GROWN_SIZE / 2;
}

static const char *run_phase(bool with_faults, bool (*is_done)(void), const char *otherwise)
{
    if (with_faults)
        fleet_choose_faults();
    fleet_run_until(is_done, STORM_S);
    fleet.world.faults = (struct world_faults){0};
    if (fleet_run_until(is_done, RECOVERY_S))
        return NULL;
    return fleet.world.broken_promise ? fleet.world.broken_promise : otherwise;
}

/* The functions from here on return the promise that was broken, or NULL. */

static const char *subscribe(bool with_faults)
{
    return run_phase(with_faults, fleet_is_subscribed, "the clients could not subscribe");
}

/* One client reads nothing at first, so that others are acknowledged for what only the disk has. */
static const char *exchange(bool with_faults)
{
    const char *broken;

    for (unsigned i = 0; i < fleet.client_count; i++)
        fleet.clients[i].message_count = SIM_MAX_MESSAGES;
    fleet.clients[1].reads_again_at = instant_plus_ms(world_now(&fleet.world), ABSENCE_MS);
    disk.model.size = GROWN_SIZE;
    broken = run_phase(with_faults, has_delivered_all, LOST);
    return broken ? broken : run_phase(false, has_grown_and_backed_up, "the disk did not grow, or has no backup");
}

/* After one more cut, a newcomer must find the retained messages, and the others must be given nothing again. */
static const char *audit(void)
{
    disk.cut_at_step = 0;
    sim_disk_cut_power(&disk);
    fleet_add_client();
    fleet_run_to(instant_plus_s(world_now(&fleet.world), SIM_PING_INTERVAL_S + STORM_S));
    return run_phase(false, fleet_last_has_all_retained, "a retained message was lost");
}

static const char *run(bool with_faults)
{
    const char *broken = subscribe(with_faults);

    broken = broken ? broken : exchange(with_faults);
    return broken ? broken : audit();
}

static uint64_t count_steps(void)
{
    uint64_t steps;

    start(SWEPT_SEED);
    assert_null(subscribe(false));
    disk.checkpoints = 0;
    assert_null(exchange(false));
    assert_true(disk.checkpoints > 0);
    steps = disk.steps;
    assert_null(audit());
    fleet_stop();
    return steps;
}

static void plan_cut(uint64_t step)
{
    disk.cut_at_step = step;
    disk.cut_seed = step % 4 < 2 ? step % 4 : step;
}

static void cut_at(uint64_t step)
{
    const char *broken;

    start(SWEPT_SEED);
    plan_cut(step);
    broken = run(false);
    if (broken)
        fail_msg("after a cut at step %llu, %s", (unsigned long long)step, broken);
    assert_true(disk.steps >= step);
    fleet_stop();
}

TEST(a_cut_at_any_step_loses_nothing_and_repeats_no_qos_2_message)
{
    uint64_t steps = count_steps();
    uint64_t only = fleet_setting("KEELMQ_SIM_STEP", 0);
    uint64_t stride = fleet_setting("KEELMQ_SIM_COUNT", 0) > 0 ? 1 : steps / SAMPLED_STEPS | 1;

    fprintf(stderr, "%llu steps\n", (unsigned long long)steps);
    for (uint64_t step = 1; step <= steps; step++) {
        if (only > 0 ? step == only : (steps - step) % stride == 0)
            cut_at(step);
    }
}

/* A restore loses what came after the backup, so the fleet first comes to rest: one client reads nothing, which leaves
 * QoS 2 messages half-way in both directions, and a full queue. */
static void damage_after_a_backup(void)
{
    uint64_t commits;

    start(SWEPT_SEED);
    assert_null(subscribe(false));
    for (unsigned i = 0; i < fleet.client_count; i++)
        fleet.clients[i].message_count = RESTORED_MESSAGES;
    fleet.clients[1].reads_again_at = instant_plus_s(world_now(&fleet.world), 2 * QUIET_S + 1);
    fleet_run_to(instant_plus_s(world_now(&fleet.world), QUIET_S));
    commits = commits_backed_up();
    fleet_run_to(instant_plus_s(world_now(&fleet.world), QUIET_S));
    assert_int_equal(commits_backed_up(), commits);
    assert_false(fleet_has_delivered_all());

    sim_disk_cut_power(&disk);
    sim_disk_damage_database(&disk);
}

static bool has_restored(void)
{
    return !disk.is_busy && fake_env_logged(&fleet.world.host, "RESTORING");
}

TEST(a_cut_at_any_step_of_a_restore_loses_nothing_that_the_backup_has)
{
    uint64_t first, last;

    damage_after_a_backup();
    first = disk.steps + 1;
    assert_true(fleet_run_until(has_restored, RECOVERY_S));
    last = disk.steps;
    fleet_stop();

    fprintf(stderr, "%" PRIu64 " steps of a restore\n", last - first + 1);
    for (uint64_t step = first; step <= last; step += fleet_setting("KEELMQ_SIM_COUNT", 0) > 0 ? 1 : 3) {
        const char *broken;

        damage_after_a_backup();
        plan_cut(step);
        broken = run_phase(false, fleet_has_delivered_all, LOST) ?: audit();
        if (broken)
            fail_msg("after a cut at step %llu, %s", (unsigned long long)step, broken);
        assert_true(disk.steps >= step && has_restored());
        fleet_stop();
    }
}

TEST(several_cuts_among_other_faults_do_no_more)
{
    uint64_t first = fleet_setting("KEELMQ_SIM_FIRST", 0);

    for (uint64_t seed = first; seed < first + fleet_setting("KEELMQ_SIM_COUNT", DEFAULT_SEEDS); seed++) {
        const char *broken;

        fprintf(stderr, "seed %llu\n", (unsigned long long)seed);
        start(seed);
        cuts_left = CUTS_PER_SEED;
        broken = run(true);
        if (broken)
            fail_msg("with seed %llu, %s", (unsigned long long)seed, broken);
        fleet_stop();
    }
}

TEST(the_same_run_fails_on_a_disk_that_ignores_flushes)
{
    const char *broken;

    cut_at(STEP_IN_ABSENCE);
    start(SWEPT_SEED);
    assert_null(subscribe(false));
    disk.model.ignores_flushes = true;
    disk.cut_at_step = STEP_IN_ABSENCE;
    broken = exchange(false);
    require(broken);
    assert_string_equal(broken, LOST);
    fleet_stop();
}
