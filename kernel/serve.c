/* Runs the node on every core: the kernel's side of the contract in node/node.h. */
#include "kernel/serve.h"

#include "base/built.h"
#include "kernel/chores.h"
#include "kernel/clock.h"
#include "kernel/console/console.h"
#include "kernel/console/keyboard.h"
#include "kernel/core.h"
#include "kernel/diag/diag.h"
#include "kernel/drivers/devices.h"
#include "kernel/drivers/virtio/net.h"
#include "kernel/edition.h"
#include "kernel/fatal.h"
#include "kernel/host.h"
#include "kernel/install/hidden.h"
#include "kernel/install/trial.h"
#include "kernel/libc/libc.h"
#include "kernel/memory/map.h"
#include "kernel/memory/pages.h"
#include "kernel/memory/slab.h"
#include "kernel/power.h"
#include "kernel/preflight.h"
#include "kernel/randomness.h"
#include "kernel/storage.h"
#include "kernel/watchdog.h"
#include "node/node.h"

/* Sleeping and waking cost some tens of microseconds. A core polls through gaps that have lately been
 * shorter than POLL_MAX_US, and soon stops once they are not. */
#define POLL_MIN_US 10u
#define POLL_MAX_US 100u

/* Its instance of OpenSSL takes about half of this. A lack would show as another fault, such as a failed self-test. */
#define MEMORY_PER_CORE MIB

/* All that one core needs to serve. */
struct station {
    struct slab_heap heap;
    struct env env;
    struct randomness randomness;
    struct virtio_net_port port;
    struct node_core *node_core;
    struct node *button_stops; /* NULL unless this core hears the power button */
    struct storage *storage;   /* NULL unless the store runs here */
    bool is_ready;             /* it came through the latest step of boot */
    unsigned poll_us;
};

struct server {
    struct node_platform platform;
    struct storage_loop storage_loop;
    struct station *stations;
    struct node *node;
    struct virtio_net net;
    struct storage storage;
    const struct machine_boot *boot;
    bool entropy_is_jitter;
};

static void open_station(struct station *station)
{
    slab_heap_init(&station->heap, core_count());
    station->env = (struct env){.heap = &station->heap.heap, .log = &console_log};
    clock_update(&station->env);
    libc_attach(&station->env);
}

static bool start_generator(struct station *station)
{
    return randomness_start(&station->randomness, &station->env) || preflight_refuse("there is too little memory");
}

static bool seed(struct server *server, const struct machine *machine, const struct config *config)
{
    struct station *station = &server->stations[0];

    return preflight_entropy(machine, &station->env, config, &server->entropy_is_jitter) && start_generator(station);
}

static bool check_for_hidden_disk(const struct machine *machine, struct env *env)
{
    char text[LOG_LINE_MAX];
    struct writer reason = writer_of(text, sizeof text);

    return hidden_disk_is_absent(machine, env, &reason) || preflight_refuse(writer_string(&reason));
}

static bool open_network(struct virtio_net *net, const struct config *config)
{
    for (struct virtio_device *device; (device = devices_take(VIRTIO_TYPE_NET));) {
        if (virtio_net_init(net, device, (uint16_t)config->network.mtu, core_count()))
            return true;
    }
    return preflight_refuse("there is no network device. Give the machine a virtio-net device.");
}

static void wake(struct node_platform *platform, unsigned core)
{
    (void)platform;
    core_wake(core);
}

static void wake_store(struct node_platform *platform)
{
    storage_wake(&CONTAINER_OF(platform, struct server, platform)->storage);
}

static void note_ready(struct node_platform *platform)
{
    struct storage *storage = &CONTAINER_OF(platform, struct server, platform)->storage;

    trial_note_ready();
    if (storage->store)
        storage_wake(storage);
}

static void end(struct node_platform *platform, enum node_ending ending, bool is_overdue)
{
    bool is_flushed = storage_stop(&CONTAINER_OF(platform, struct server, platform)->storage);

    if (!is_flushed && !is_overdue)
        return;
    if (!is_flushed)
        log_error(&console_log, "store: gave up waiting for the disk; what was acknowledged as durable is on it");
    if (ending == NODE_REBOOT)
        power_reset();
    power_off();
}

static int64_t read_date(struct node_platform *platform, struct instant now)
{
    (void)platform;
    return clock_unix_time_us(now);
}

static void step_date(struct node_platform *platform, int64_t step_us)
{
    (void)platform;
    clock_step_date(step_us);
}

static void wake_broker(struct storage_loop *loop)
{
    node_wake_broker(CONTAINER_OF(loop, struct server, storage_loop)->node);
}

/* Returns when the node needs the core again. That may be now. */
static struct instant prepare_node_to_sleep(struct station *station)
{
    struct instant now = station->env.now;
    struct instant deadline = node_core_prepare_sleep(station->node_core);

    if (instant_reached(deadline, now))
        return now;
    return instant_earlier(deadline, virtio_net_prepare_sleep(&station->port, now));
}

static struct instant prepare_for_worker(struct storage_loop *loop)
{
    return prepare_node_to_sleep(&CONTAINER_OF(loop, struct server, storage_loop)->stations[core_index()]);
}

static bool open_storage(struct server *server, struct station *station)
{
    char text[LOG_LINE_MAX];
    struct writer reason = writer_of(text, sizeof text);

    if (server->boot->is_live) {
        log_info(&console_log, "disk: this is a live system, which uses no disk");
        return true;
    }
    server->storage_loop = (struct storage_loop){.prepare_sleep = prepare_for_worker, .wake_broker = wake_broker};
    if (!storage_open(&server->storage, &station->env, &server->storage_loop, &reason))
        return preflight_refuse(writer_string(&reason));
    if (server->boot->slot && !server->storage.store)
        return preflight_refuse("the disk that booted cannot be found, so nothing would be kept. "
                                "Attach it by virtio-blk or virtio-scsi.");
    if (server->storage.store) {
        station->storage = &server->storage;
        node_attach_store(server->node, server->storage.store);
    }
    return true;
}

/* Core 0 has its heap and generator already. */
static void equip_station(void *argument)
{
    struct server *server = argument;
    unsigned core = core_index();
    struct station *station = &server->stations[core];

    if (core != 0) {
        open_station(station);
        if (!start_generator(station))
            return;
    }
    station->is_ready = core != node_store_core(server->node) || open_storage(server, station);
}

static void join_node(void *argument)
{
    struct server *server = argument;
    unsigned core = core_index();
    struct station *station = &server->stations[core];

    virtio_net_port_init(&station->port, &server->net, core);
    clock_update(&station->env);
    station->node_core =
        node_core_create(server->node, core, &station->env, (struct node_link){.nic = &station->port.nic});
    station->is_ready = station->node_core;
}

static bool succeeds_everywhere(struct server *server, void (*step)(void *server))
{
    core_run_on_all(step, server);
    for (unsigned core = 0; core < core_count(); core++) {
        if (!server->stations[core].is_ready)
            return false;
    }
    return true;
}

/* No core serves until all can, so that a refusal never leaves a port open. The node announces its own. */
static bool create_node(struct server *server, const struct config *config)
{
    struct env *env = &server->stations[0].env;

    clock_update(env);
    server->platform = (struct node_platform){.wake = wake,
                                              .wake_store = wake_store,
                                              .end = end,
                                              .date_us = read_date,
                                              .step_date = step_date,
                                              .built_unix_time_s = built_unix_time_s,
                                              .ready = note_ready,
                                              .signer = preflight_signer(server->boot),
                                              .accepts = edition_accepts,
                                              .log_tail = &console_tail,
                                              .diag_report = diag_json(),
                                              .entropy_is_jitter = server->entropy_is_jitter};
    server->node = node_create(env, config, core_count(), &server->platform);
    return server->node && succeeds_everywhere(server, equip_station) && succeeds_everywhere(server, join_node);
}

static bool take_turn(struct station *station)
{
    bool worked;

    clock_update(&station->env);
    watchdog_begin_turn();
    if (station->button_stops && UNLIKELY(power_button_pressed()))
        node_stop(station->button_stops, NODE_POWER_OFF, "the power button was pressed");
    randomness_keep_fresh(&station->randomness, &station->env);
    slab_heap_collect(&station->heap);
    console_poll();
    chores_poll(station->env.now);
    worked = node_core_turn(station->node_core);
    return (station->storage && storage_turn(station->storage)) || worked;
}

static void sleep_until_needed(struct station *station)
{
    struct instant now = station->env.now;
    struct instant deadline = prepare_node_to_sleep(station);

    if (station->storage && !instant_reached(deadline, now))
        deadline = instant_earlier(deadline, storage_prepare_sleep(station->storage));
    if (instant_reached(deadline, now))
        return;

    deadline = instant_earlier(deadline, slab_heap_rest(&station->heap, now));
    slab_heap_park(&station->heap);
    core_sleep(deadline);
    slab_heap_resume(&station->heap);
}

/* Returns after the next turn that finds work. */
static void wait_for_work(struct station *station)
{
    struct instant start = station->env.now;

    do {
        if (instant_us_between(start, station->env.now) >= station->poll_us)
            sleep_until_needed(station);
    } while (!take_turn(station));

    if (instant_us_between(start, station->env.now) <= POLL_MAX_US)
        station->poll_us = MIN(MAX(2 * station->poll_us, POLL_MIN_US), POLL_MAX_US);
    else
        station->poll_us /= 2;
}

static void serve_for_ever(void *argument)
{
    struct server *server = argument;
    struct station *station = &server->stations[core_index()];

    watchdog_start(&station->env);
    for (;;) {
        if (!take_turn(station))
            wait_for_work(station);
    }
}

static bool prepare(struct server *server, const struct machine *machine, struct bytes module)
{
    struct station *first = pages_alloc_zeroed(pages_for(core_count() * sizeof *first));
    const struct config *config;

    if (!first || pages_free_count() < pages_for(core_count() * MEMORY_PER_CORE))
        return preflight_refuse("there is too little memory. Give the machine more, or fewer cores.");
    server->stations = first;
    server->boot = &machine->boot;
    open_station(first);

    config = preflight_config(&first->env, &machine->boot, module);
    if (!config)
        return false;
    console_log.level = config->log.level;

    devices_discover(machine, &first->env);
    screen_release();
    screen_set_state(SCREEN_STARTING);
    screen_open(machine, &first->env, config);
    keyboard_open(machine, &first->env, config);
    host_open(config);
    return check_for_hidden_disk(machine, &first->env) && seed(server, machine, config) &&
           open_network(&server->net, config) && create_node(server, config);
}

void kernel_serve(const struct machine *machine, struct bytes module)
{
    static struct server server;

    if (!prepare(&server, machine, module))
        fatal_hold_refusal(machine);
    host_follow(server.stations[0].node_core, server.storage.store);
    if (power_button_listen())
        server.stations[0].button_stops = server.node;
    map_lock();
    core_run_on_all(serve_for_ever, &server);
}
