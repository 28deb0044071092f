#include "tests/sim/world.h"

#include "tests/unit/support/test.h"

#define START_OF_2030     INT64_C(1893456000)
#define MAX_DELAY_US      20000
#define MAX_STALL_MS      1500
#define LAST_WRITE_MS     500
#define MAX_BOOT_ATTEMPTS 1000

static struct world *world_of(struct nic *nic)
{
    return CONTAINER_OF(nic, struct world_core, nic)->world;
}

static bool nic_receive(struct nic *nic, struct nic_received *frame)
{
    struct world *world = world_of(nic);

    if (nic != &world->cores[0].nic || !link_queue_receive(&world->to_node, &world->receiving))
        return false;
    *frame = (struct nic_received){.data = world->receiving.data, .size = world->receiving.size};
    return true;
}

static bool nic_transmit(struct nic *nic, const struct nic_outgoing *outgoing)
{
    struct world *world = world_of(nic);

    if (world_chance(world, world->faults.device_full))
        return false;
    for (unsigned i = 0; i < wire_frame_count(outgoing); i++) {
        struct wire_frame frame = wire_frame_at(outgoing, i);

        link_queue_send(&world->to_clients, &frame);
    }
    return true;
}

static void nic_flush(struct nic *nic)
{
    (void)nic;
}

static void wake(struct node_platform *platform, unsigned core)
{
    struct world *world = CONTAINER_OF(platform, struct world, platform);

    world->cores[core].runs_at = world_now(world);
}

static void wake_store(struct node_platform *platform)
{
    struct world *world = CONTAINER_OF(platform, struct world, platform);

    world->disk->runs_at = world_now(world);
}

static void note_ready(struct node_platform *platform)
{
    CONTAINER_OF(platform, struct world, platform)->is_ready = true;
}

int64_t world_date_us(const struct world *world)
{
    return START_OF_2030 * US_PER_S + (int64_t)world_now(world).us + world->date_offset_us;
}

static int64_t date_us(struct node_platform *platform, struct instant now __attribute__((unused)))
{
    return world_date_us(CONTAINER_OF(platform, struct world, platform));
}

static void step_date(struct node_platform *platform, int64_t step_us)
{
    CONTAINER_OF(platform, struct world, platform)->date_offset_us += step_us;
}

static void end(struct node_platform *platform, enum node_ending ending __attribute__((unused)), bool is_overdue)
{
    struct world *world = CONTAINER_OF(platform, struct world, platform);

    world->ends_at = instant_earlier(world->ends_at, instant_plus_ms(world_now(world), LAST_WRITE_MS));
    if (is_overdue || (node_finish(world->node) && instant_reached(world->ends_at, world_now(world))))
        sim_disk_cut_power(world->disk);
}

static void (*write_to_fake)(struct log *log, enum log_level level, struct bytes line);

static void write_to_both(struct log *log, enum log_level level, struct bytes line)
{
    struct world *world = CONTAINER_OF(log, struct world, host.log.log);

    write_to_fake(log, level, line);
    log_tail_add(&world->log_tail, world_date_us(world) / US_PER_S, level, line);
}

void world_equip(struct world *world)
{
    write_to_fake = world->host.log.log.write;
    world->host.log.log.write = write_to_both;
    world->platform.log_tail = &world->log_tail;
    world->platform.date_us = date_us;
    world->platform.step_date = step_date;
    world->platform.built_unix_time_s = START_OF_2030;
    world->platform.end = end;
}

static void configure(struct world *world)
{
    static const struct bytes everything = {(const uint8_t *)"#", 1};
    static const struct config_acl_rule rule = {
        .who.text = {(const uint8_t *)"*", 1}, .publish = {&everything, 1}, .subscribe = {&everything, 1}};
    struct config *config = &world->config;
    const struct test_certificate *server;

    world->ca = TEST_ISSUE(world->pki, .usage = TEST_USAGE_CA, .name = "ca");
    server = TEST_ISSUE(world->pki, .issuer = world->ca, .usage = TEST_USAGE_SERVER, .name = "server",
                        .alternative_names = "DNS:" WORLD_SERVER_NAME);

    config_set_defaults(config);
    config->network.mode = NETWORK_STATIC;
    require(prefix_parse(BYTES_OF("10.0.0.1/24"), &config->network.address));
    config->tls.cert = (struct bytes_list){server->chain, server->chain_length};
    config->tls.key = server->key;
    config->tls.client_ca = (struct bytes_list){&world->ca->der, 1};
    config->tls.allow_tls12 = true;
    config->plain.enabled = true;
    config->plain.allow_from = (struct prefix_list){&config->network.address, 1};
    config->plain.auth = PLAIN_AUTH_ANONYMOUS;
    config->plain.persistent_sessions = true;
    config->acl = (struct config_acl_list){&rule, 1};
}

void world_set_clocks(const struct world *world, struct env *env)
{
    env->now = world_now(world);
    env->unix_time_s = world_date_us(world) / US_PER_S;
}

/* False if the power is cut meanwhile, or the node refuses to serve. */
static bool try_to_boot(struct world *world)
{
    if (world->disk && !sim_disk_open(world->disk))
        return false;
    for (unsigned i = 0; i < world->core_count; i++)
        world_set_clocks(world, &world->cores[i].env);

    world->node = node_create(&world->cores[0].env, &world->config, world->core_count, &world->platform);
    require(world->node || world->may_refuse_to_serve);
    if (!world->node)
        return false;
    if (world->disk)
        node_attach_store(world->node, world->disk->store);
    for (unsigned i = 0; i < world->core_count; i++) {
        struct world_core *core = &world->cores[i];

        core->core = node_core_create(world->node, i, &core->env, (struct node_link){.nic = &core->nic});
        require(core->core || world->may_refuse_to_serve);
        if (!core->core)
            return false;
        core->runs_at = world_now(world);
    }
    return true;
}

static void switch_off(struct world *world)
{
    if (world->node)
        node_destroy(world->node);
    world->node = NULL;
    world->is_ready = false;
    world->ends_at = NEVER;
    if (world->disk)
        sim_disk_close(world->disk);
    assert_int_equal(world->host.heap.blocks, 0);
}

static void boot(struct world *world)
{
    unsigned attempts = 0;

    world->is_booting = true;
    do {
        require(attempts++ < MAX_BOOT_ATTEMPTS);
        switch_off(world);
    } while (!try_to_boot(world));
    world->is_booting = false;
}

void world_start(struct world *world, uint64_t seed, unsigned core_count, struct sim_disk *disk)
{
    static const struct nic_steering steering = {"any forty bytes are good enough as a key"};

    memset(world, 0, sizeof *world);
    fake_env_init(&world->dice, seed);
    fake_env_init(&world->host, ~seed);
    link_queue_init(&world->to_node, &world->dice, &world->faults.inward, 1 + world_pick(world, MAX_DELAY_US));
    link_queue_init(&world->to_clients, &world->dice, &world->faults.outward, 1 + world_pick(world, MAX_DELAY_US));
    world->pki = test_pki_create(seed, START_OF_2030);
    configure(world);
    world->first_client = test_client_create(world->pki, &(struct test_client_options){.groups = "X25519"});

    world->platform.wake = wake;
    world->platform.wake_store = wake_store;
    world->platform.ready = note_ready;
    world->core_count = core_count;
    for (struct world_core *core = world->cores; core < world->cores + core_count; core++) {
        core->world = world;
        core->env = world->host.env;
        core->nic = (struct nic){
            .mac = {0x02, 0, 0, 0, 0, 1},
            .mtu = 1500,
            .checksum_offload = seed % 2,
            .segmented_max = seed % 4 == 3 ? 32 * KIB : 0,
            .steering = seed % 3 == 2 ? &steering : NULL,
            .receive = nic_receive,
            .transmit = nic_transmit,
            .flush = nic_flush,
        };
    }

    world->disk = disk;
    if (disk)
        sim_disk_init(disk, world);
}

void world_stop(struct world *world)
{
    switch_off(world);
    if (world->disk)
        sim_disk_clear(world->disk);
    test_client_destroy(world->first_client);
    test_pki_destroy(world->pki);
    link_queue_clear(&world->to_node);
    link_queue_clear(&world->to_clients);
}

static struct instant next_turn(const struct world *world, const struct world_core *core)
{
    struct instant wanted = core->runs_at;

    if (core == &world->cores[0])
        wanted = instant_earlier(wanted, link_queue_next_arrival(&world->to_node));
    return instant_reached(core->stalled_until, wanted) ? wanted : core->stalled_until;
}

static void run_turn(struct world *world, struct world_core *core)
{
    world_set_clocks(world, &core->env);
    world->host.heap.fail_in = world_chance(world, world->faults.allocation_fails) ? 1 + world_pick(world, 8) : 0;
    core->runs_at = node_core_turn(core->core) ? world_now(world) : node_core_prepare_sleep(core->core);
    world->host.heap.fail_in = 0;

    if (world_chance(world, world->faults.core_stalls))
        core->stalled_until = instant_plus_ms(world_now(world), world_pick(world, MAX_STALL_MS));
}

static bool run_store(struct world *world)
{
    if (!world->disk || !instant_reached(sim_disk_next_turn(world->disk), world_now(world)))
        return false;
    sim_disk_turn(world->disk);
    return true;
}

bool world_run_a_core(struct world *world)
{
    unsigned first = world_pick(world, world->core_count);

    if (!world->node || (world->disk && world->disk->has_no_power))
        boot(world);
    if (world->disk && world_chance(world, 300) && run_store(world))
        return true;
    for (unsigned i = 0; i < world->core_count; i++) {
        struct world_core *core = &world->cores[(first + i) % world->core_count];

        if (instant_reached(next_turn(world, core), world_now(world))) {
            run_turn(world, core);
            return true;
        }
    }
    return run_store(world);
}

struct instant world_next_event(const struct world *world)
{
    struct instant next = link_queue_next_arrival(&world->to_clients);

    for (unsigned i = 0; i < world->core_count; i++)
        next = instant_earlier(next, next_turn(world, &world->cores[i]));
    return world->disk ? instant_earlier(next, sim_disk_next_turn(world->disk)) : next;
}
