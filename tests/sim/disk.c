#include "tests/sim/disk.h"

#include "tests/sim/world.h"
#include "tests/unit/store/bed.h"

#define MAX_FLUSH_US  20000
#define DAMAGED_PAGES 32

static struct sim_disk *of_disk(struct disk *disk)
{
    return CONTAINER_OF(disk, struct sim_disk, disk);
}

static void set_power(struct sim_disk *disk, bool is_on)
{
    disk->has_no_power = !is_on;
    disk->model.fails_reads = !is_on;
    disk->model.fails_writes = !is_on;
    disk->model.fails_flushes = !is_on;
}

/* The store runs on to the end of its turn, but nothing that it does has any effect. */
void sim_disk_cut_power(struct sim_disk *disk)
{
    model_disk_cut_power(&disk->model, disk->cut_seed);
    set_power(disk, false);
}

static void step(struct sim_disk *disk)
{
    if (!disk->has_no_power && ++disk->steps == disk->cut_at_step)
        sim_disk_cut_power(disk);
}

static void after_write(struct model_disk *model)
{
    step(CONTAINER_OF(model, struct sim_disk, model));
}

static bool read_disk(struct disk *base, uint64_t offset, void *to, size_t size)
{
    struct disk *model = &of_disk(base)->model.disk;

    return model->read(model, offset, to, size);
}

static bool write_disk(struct disk *base, uint64_t offset, const void *from, size_t size)
{
    struct sim_disk *disk = of_disk(base);

    disk->checkpoints += offset == disk->database_start;
    return disk->model.disk.write(&disk->model.disk, offset, from, size);
}

static bool flush_disk(struct disk *base)
{
    struct sim_disk *disk = of_disk(base);

    if (disk->is_busy && !disk->has_no_power)
        disk->run_others(instant_plus_us(world_now(disk->world), world_pick(disk->world, MAX_FLUSH_US)));
    step(disk);
    return disk->model.disk.flush(&disk->model.disk);
}

static uint64_t size_of_disk(struct disk *base)
{
    return of_disk(base)->model.size;
}

static void yield(struct store_host *host)
{
    world_set_clocks(CONTAINER_OF(host, struct sim_disk, host)->world, host->env);
}

/* The store waits by itself only for memory. */
static bool wait_until(struct store_host *host, struct instant until)
{
    struct sim_disk *disk = CONTAINER_OF(host, struct sim_disk, host);

    require(disk->is_busy && until.us != NEVER.us);
    if (!disk->has_no_power)
        disk->run_others(until);
    yield(host);
    return !disk->has_no_power;
}

static void wake_broker(struct store_host *host)
{
    node_wake_broker(CONTAINER_OF(host, struct sim_disk, host)->world->node);
}

void sim_disk_init(struct sim_disk *disk, struct world *world)
{
    char error_memory[LOG_LINE_MAX];
    struct writer error = writer_of(error_memory, sizeof error_memory);

    memset(disk, 0, sizeof *disk);
    disk->world = world;
    model_disk_init(&disk->model, STORE_DISK_SIZE_MIN, world_chance(world, 500) ? 512 : 4096, 4096);
    disk->model.after_write = after_write;
    disk->disk = disk->model.disk;
    disk->disk.read = read_disk;
    disk->disk.write = write_disk;
    disk->disk.flush = flush_disk;
    disk->disk.size = size_of_disk;
    disk->disk.discard = NULL;
    disk->disk.write_zeroes = NULL;

    require(child_sandbox_open(&disk->sandbox, child_sandbox_program(), sandbox_heap_size(0), &error));
    disk->env = world->host.env;
    disk->host = (struct store_host){&disk->env, &disk->disk, &disk->sandbox.sandbox, yield, wait_until, wake_broker};
}

void sim_disk_clear(struct sim_disk *disk)
{
    child_sandbox_close(&disk->sandbox);
    model_disk_clear(&disk->model);
}

bool sim_disk_open(struct sim_disk *disk)
{
    char error_memory[LOG_LINE_MAX];
    struct writer error = writer_of(error_memory, sizeof error_memory);
    struct store_description description;

    set_power(disk, true);
    yield(&disk->host);
    disk->store = store_open(&disk->host, STORE_SERVE, &error);
    if (disk->has_no_power) {
        sim_disk_close(disk);
        return false;
    }
    if (!disk->store && disk->world->may_refuse_to_serve && strstr(writer_string(&error), "memory"))
        return false;
    if (!disk->store)
        fail_msg("the disk cannot be opened: %s", writer_string(&error));
    store_describe(disk->store, &description);
    disk->database_start = bed_position(&description, REGION_DATABASE, 0);
    disk->runs_at = world_now(disk->world);
    return true;
}

void sim_disk_close(struct sim_disk *disk)
{
    if (disk->store)
        store_close(disk->store);
    disk->store = NULL;
}

void sim_disk_turn(struct sim_disk *disk)
{
    struct instant next;

    disk->is_busy = true;
    disk->runs_at = NEVER;
    yield(&disk->host);
    next = store_turn(disk->store);
    disk->runs_at = instant_earlier(disk->runs_at, next); /* It may have been woken meanwhile. */
    disk->is_busy = false;
}

struct store_description sim_disk_describe(const struct sim_disk *disk)
{
    struct store_description description;

    store_describe(disk->store, &description);
    return description;
}

/* Many pages, since the WAL replaces some. */
void sim_disk_damage_database(struct sim_disk *disk)
{
    for (uint64_t page = 0; page < DAMAGED_PAGES; page++)
        model_disk_flip_bit(&disk->model, disk->database_start + page * disk->disk.physical_size);
}
