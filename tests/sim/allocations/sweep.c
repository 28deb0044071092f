#include "tests/sim/allocations/sweep.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/arena.h"
#include "tests/sim/allocations/failures.h"
#include "tests/unit/support/test.h"

#define WITNESSES         3
#define MESSAGES_PER_STEP 3
#define RECOVERY_S        600
#define PAUSE_MS          500
#define PROMISES_MAX      4096

/* A failure may still spoil so many attempts after its own, as through a wait before the next connection. */
#define GRACE_ATTEMPTS 2

static struct sim_disk disk;
static struct arena arena;
static struct visitor *auditor;
static char promises[PROMISES_MAX][48];
static size_t promise_count;
static unsigned last_number;
static uintptr_t scenario_number;

struct arena *sweep_arena(void)
{
    return &arena;
}

unsigned sweep_next_number(void)
{
    return ++last_number;
}

void sweep_note_promise(const char *topic, unsigned number)
{
    require(promise_count < PROMISES_MAX);
    snprintf(promises[promise_count++], sizeof promises[0], "%s #%u\n", topic, number);
}

bool sweep_publish(struct visitor *visitor)
{
    unsigned number = sweep_next_number();

    if (!ASK(visitor, "32[`kept/news` 0001 [] '#%u']", number))
        return false;
    sweep_note_promise("kept/news", number);
    return true;
}

void sweep_wait_ms(uint32_t ms)
{
    fleet_run_to(instant_plus_ms(world_now(&fleet.world), ms));
}

static bool is_ready(void)
{
    return fleet.world.is_ready && !disk.has_no_power;
}

/* Without memory for its access state, a node admits only operators until it is next started. */
bool sweep_cut_power(void)
{
    fleet.world.host.log.size = 0;
    if (fleet.world.disk && fleet.world.node)
        sim_disk_cut_power(&disk);
    return fleet_run_until(is_ready, RECOVERY_S) && !fake_env_logged(&fleet.world.host, "ONLY OPERATORS");
}

/* `settle` follows each attempt. */
static void repeat(const struct sweep_step *step, void (*settle)(void))
{
    uint64_t at_first = failures.count;
    unsigned spoilt = 0;

    for (;;) {
        uint64_t before = failures.count;
        bool went_well;

        if (getenv("KEELMQ_TEST_LOG"))
            fprintf(stderr, "step %s\n", step->name);
        went_well = step->run();
        if (went_well && failures.count == before)
            return;
        spoilt = failures.count == before ? spoilt + 1 : 0;
        if (spoilt > (failures.count > at_first ? GRACE_ATTEMPTS : 0))
            fail_msg("%s goes wrong, although no allocation fails", step->name);
        settle();
    }
}

static void check_promises(void)
{
    if (fleet.world.broken_promise)
        fail_msg("%s", fleet.world.broken_promise);
}

static void let_settle(void)
{
    sweep_wait_ms(PAUSE_MS);
    check_promises();
}

static bool subscribe(void)
{
    bool is_subscribed = fleet_run_until(fleet_is_subscribed, RECOVERY_S) && visitor_resumes(auditor, "auditor") &&
                         ASK(auditor, "82[0001 [] `kept/#` 01]");

    visitor_hang_up(auditor);
    return is_subscribed;
}

static bool fleet_has_everything(void)
{
    return fleet_run_until(fleet_has_delivered_all, RECOVERY_S);
}

static bool newcomer_has_the_retained(void)
{
    if (fleet.world.disk && fleet.client_count == WITNESSES)
        fleet_add_client();
    return !fleet.world.disk || fleet_run_until(fleet_last_has_all_retained, RECOVERY_S);
}

static bool auditor_has_everything(void)
{
    bool has_all = visitor_resumes(auditor, "auditor");

    for (size_t i = 0; has_all && i < promise_count; i++)
        has_all = visitor_hears(auditor, promises[i]);
    return has_all;
}

static void run_steps(const struct sweep_step *steps, bool has_traffic)
{
    for (const struct sweep_step *step = steps; step->run; step++) {
        for (struct sim_client *client = fleet.clients; has_traffic && client < fleet.clients + WITNESSES; client++)
            client->message_count = MIN(client->message_count + MESSAGES_PER_STEP, (uint32_t)SIM_MAX_MESSAGES);
        failures.step = scenario_number << 16 | (has_traffic ? (uintptr_t)(step - steps) + 1 : 0);
        repeat(step, let_settle);
    }
}

static void run(const struct scenario *scenario, uint64_t seed)
{
    struct world *world = &fleet.world;

    failures.heap = NULL;
    memset(&disk, 0, sizeof disk);
    fleet_start(seed, scenario->has_no_disk ? NULL : &disk);
    world_equip(world);
    world->may_refuse_to_serve = true;
    world->config.storage.scrub_kib_per_s = 0;
    arena = (struct arena){.heap = world->dice.env.heap};
    promise_count = 0;
    scenario->prepare(world);
    auditor = visitor_create(world->config.plain.port, NULL);
    while (fleet.client_count < WITNESSES) {
        fleet_add_client();
        fleet.clients[fleet.client_count - 1].qos = 1 + fleet.client_count % 2;
    }

    failures.heap = world->host.env.heap;
    failures.is_booting = &world->is_booting;
    run_steps(STEPS(STEP(sweep_cut_power), STEP(subscribe)), false);
    run_steps(scenario->steps, true);
    run_steps(STEPS(STEP(sweep_cut_power), STEP(fleet_has_everything), STEP(newcomer_has_the_retained),
                    STEP(auditor_has_everything)),
              false);
    check_promises();

    if (scenario->finish)
        scenario->finish();
    visitors_destroy();
    fleet_stop();
    failures.heap = NULL;
    arena_clear(&arena);
}

/* Round 0 has two cores. */
void sweep_node(const struct scenario *scenario)
{
    uint64_t before;

    failures.round = fleet_setting("KEELMQ_SIM_FIRST", 0);
    scenario_number++;
    do {
        before = failures.count;
        run(scenario, failures.round + 2);
    } while (failures.count > before);
}

static struct fake_heap *lone_heap;
static size_t blocks_before;

static void check_heap(void)
{
    assert_int_equal(lone_heap->blocks, blocks_before);
}

void sweep_steps(struct fake_heap *heap, const struct sweep_step *steps)
{
    lone_heap = heap;
    blocks_before = heap->blocks;
    failures = (struct failures){.heap = &heap->heap, .step = ++scenario_number << 16, .count = failures.count};
    for (const struct sweep_step *step = steps; step->run; step++) {
        failures.step++;
        repeat(step, check_heap);
        check_heap();
    }
    failures.heap = NULL;
}
