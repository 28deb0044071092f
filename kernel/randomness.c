#include "kernel/randomness.h"

#include "kernel/clock.h"
#include "kernel/core.h"
#include "kernel/cpu.h"
#include "kernel/drivers/devices.h"
#include "kernel/drivers/virtio/rng.h"
#include "kernel/spinlock.h"

#define RESEED_INTERVAL_S 60
#define RESEED_RETRY_S    1

/* For each word. The instructions report that they are drained for a moment by failing. */
#define INSTRUCTION_TRIES 100

struct instruction_source {
    struct entropy_source source;
    enum cpu_random kind;
};

struct firmware_source {
    struct entropy_source source;
    struct bytes seed;
};

_Static_assert(MACHINE_SEED_MAX <= ENTROPY_READ_SIZE, "the firmware's seed is read at once");

static struct spinlock pool_lock;
static struct entropy_pool pool;

static size_t read_instruction(struct entropy_source *source, uint8_t out[ENTROPY_READ_SIZE])
{
    enum cpu_random kind = CONTAINER_OF(source, struct instruction_source, source)->kind;
    size_t size = 0;

    for (unsigned failures = 0; size < ENTROPY_READ_SIZE && failures < INSTRUCTION_TRIES;) {
        uint64_t word;

        if (cpu_random_read(kind, &word)) {
            store_le64(out + size, word);
            size += sizeof word;
            failures = 0;
        } else {
            failures++;
            spin_pause();
        }
    }
    return size;
}

static size_t read_firmware(struct entropy_source *source, uint8_t out[ENTROPY_READ_SIZE])
{
    struct bytes seed = CONTAINER_OF(source, struct firmware_source, source)->seed;

    bytes_copy(out, seed);
    source->exhausted = true;
    return seed.size;
}

static void add_device(void)
{
    static struct virtio_rng rng;

    for (struct virtio_device *device; (device = devices_take(VIRTIO_TYPE_RNG));) {
        if (virtio_rng_init(&rng, device)) {
            entropy_pool_add_source(&pool, &rng.source);
            return;
        }
    }
}

static void add_instructions(void)
{
    /* A generator's output is stretched from its seed, so it earns less. */
    static struct instruction_source instructions[] = {
        {.source = {.read = read_instruction, .bits_per_byte = 8}, .kind = CPU_RANDOM_SEED},
        {.source = {.read = read_instruction, .bits_per_byte = 4}, .kind = CPU_RANDOM_GENERATOR},
    };

    for (size_t i = 0; i < ARRAY_SIZE(instructions); i++) {
        instructions[i].source.name = cpu_random_name(instructions[i].kind);
        if (instructions[i].source.name)
            entropy_pool_add_source(&pool, &instructions[i].source);
    }
}

static void add_firmware(const struct machine *machine)
{
    static struct firmware_source firmware = {
        .source = {.name = "firmware", .read = read_firmware, .bits_per_byte = 8},
    };

    firmware.seed = BYTES(machine->seed, machine->seed_size);
    if (firmware.seed.size > 0)
        entropy_pool_add_source(&pool, &firmware.source);
}

static void nap(void)
{
    core_sleep(instant_plus_ms(clock_now(), 1));
}

enum entropy_verdict randomness_gather(const struct machine *machine, struct env *env)
{
    static const struct entropy_clock clock = {.counter = cpu_cycles, .now = clock_now, .nap = nap};
    static enum entropy_verdict verdict;

    if (pool.clock)
        return verdict;
    entropy_pool_init(&pool, &clock);
    add_device();
    add_instructions();
    add_firmware(machine);
    verdict = entropy_pool_gather(&pool, env);
    return verdict;
}

const struct entropy_pool *randomness_pool(void)
{
    return &pool;
}

bool randomness_start(struct randomness *randomness, struct env *env)
{
    uint8_t seed[DRBG_SEED_SIZE];
    bool seeded;

    spinlock_acquire(&pool_lock);
    seeded = entropy_pool_seed(&pool, seed);
    spinlock_release(&pool_lock);

    randomness->drbg = seeded ? drbg_create(env->heap, seed) : NULL;
    wipe(seed, sizeof seed);
    if (!randomness->drbg)
        return false;
    randomness->reseed_at = instant_plus_s(env->now, RESEED_INTERVAL_S);
    env->random = drbg_random(randomness->drbg);
    return true;
}

/* The generator is sound without this, so it never waits for another core. */
void randomness_reseed(struct randomness *randomness, struct env *env)
{
    uint8_t seed[DRBG_SEED_SIZE];
    bool seeded = false;

    if (spinlock_try(&pool_lock)) {
        entropy_pool_refresh(&pool, env->log);
        seeded = entropy_pool_seed(&pool, seed);
        spinlock_release(&pool_lock);
    }
    if (seeded)
        drbg_reseed(randomness->drbg, seed);
    wipe(seed, sizeof seed);
    randomness->reseed_at = instant_plus_s(env->now, seeded ? RESEED_INTERVAL_S : RESEED_RETRY_S);
}
