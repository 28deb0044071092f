#include "kernel/entropy/pool.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

struct scripted_source {
    struct entropy_source source;
    uint64_t next; /* the output is a count, which passes for random here */
    uint64_t step;
    size_t chunk;
    struct instant silent_until;
};

static struct fake_env fake;
static struct entropy_pool pool;
static struct scripted_source sources[2];
static bool has_jitter;

static uint64_t counter(void)
{
    return has_jitter ? fake_env_pick(&fake, 100000) : 0;
}

static struct instant now(void)
{
    return fake.env.now;
}

static void nap(void)
{
    fake_env_advance_ms(&fake, 1);
}

static size_t read_script(struct entropy_source *source, uint8_t out[ENTROPY_READ_SIZE])
{
    struct scripted_source *script = CONTAINER_OF(source, struct scripted_source, source);

    if (!instant_reached(script->silent_until, now()))
        return 0;
    for (size_t i = 0; i < script->chunk; i += sizeof script->next)
        store_le64(out + i, script->next += script->step);
    return script->chunk;
}

static void start(unsigned source_count, bool jitter)
{
    static const struct entropy_clock clock = {counter, now, nap};
    static const char *const names[] = {"first", "second"};

    fake_env_init(&fake, 1);
    has_jitter = jitter;
    entropy_pool_init(&pool, &clock);
    for (unsigned i = 0; i < source_count; i++) {
        sources[i] = (struct scripted_source){
            .source = {.name = names[i], .bits_per_byte = 8, .read = read_script},
            .step = 1,
            .chunk = ENTROPY_READ_SIZE,
        };
        entropy_pool_add_source(&pool, &sources[i].source);
    }
}

static uint64_t gather_ms(enum entropy_verdict expected)
{
    struct instant began = now();

    assert_int_equal(entropy_pool_gather(&pool, &fake.env), expected);
    assert_int_equal(fake.heap.blocks, 0);
    return instant_us_between(began, now()) / US_PER_MS;
}

static uint64_t next_seed(void)
{
    uint8_t seed[DRBG_SEED_SIZE];

    require(entropy_pool_seed(&pool, seed));
    assert_memory_not_equal(seed, pool.state, sizeof seed);
    return load_le64(seed);
}

TEST(every_source_is_asked_for_enough_and_named_with_its_credit)
{
    start(2, true);
    sources[1].chunk = 8;
    sources[1].source.bits_per_byte = 4;
    assert_int_equal(gather_ms(ENTROPY_ENOUGH), 0);
    assert_true(fake_env_logged(&fake, "entropy: bits credited: first 512, second 256, jitter 256"));
    assert_int_not_equal(next_seed(), next_seed());
}

TEST(every_source_changes_the_seed_and_so_does_a_refresh)
{
    uint64_t seeds[5];

    for (unsigned variant = 0; variant < ARRAY_SIZE(seeds); variant++) {
        start(2, true);
        sources[0].next = variant == 1;
        sources[1].next = variant == 2;
        fake.random.state += variant == 3;
        gather_ms(ENTROPY_ENOUGH);
        sources[1].next += variant == 4;
        entropy_pool_refresh(&pool, fake.env.log);
        seeds[variant] = next_seed();
        for (unsigned earlier = 0; earlier < variant; earlier++)
            assert_int_not_equal(seeds[earlier], seeds[variant]);
    }
}

TEST(jitter_alone_is_enough_and_the_verdict_says_so)
{
    start(0, true);
    gather_ms(ENTROPY_NEEDS_JITTER);
    assert_true(fake_env_logged(&fake, "entropy: bits credited: jitter 256"));
}

TEST(without_entropy_there_is_no_seed)
{
    uint8_t seed[DRBG_SEED_SIZE];

    start(0, true);
    assert_false(entropy_pool_seed(&pool, seed));
    fake.heap.fail_in = 1;
    gather_ms(ENTROPY_TOO_LITTLE);
    assert_false(entropy_pool_seed(&pool, seed));
}

TEST(a_counter_with_no_jitter_earns_nothing)
{
    start(1, false);
    gather_ms(ENTROPY_ENOUGH);
    assert_true(fake_env_logged(&fake, "first 512, jitter 0"));
}

TEST(a_stuck_source_earns_nothing_even_a_word_at_a_time)
{
    const size_t chunks[] = {8, ENTROPY_READ_SIZE};

    for (size_t i = 0; i < ARRAY_SIZE(chunks); i++) {
        start(1, true);
        sources[0].next = UINT64_MAX;
        sources[0].step = 0;
        sources[0].chunk = chunks[i];
        assert_int_equal(gather_ms(ENTROPY_NEEDS_JITTER), 0);
        assert_true(fake_env_logged(&fake, "first repeats its output"));
        assert_true(fake_env_logged(&fake, "first 0, jitter"));
    }
}

TEST(a_source_that_sticks_later_is_dropped_and_seeds_go_on)
{
    start(1, true);
    gather_ms(ENTROPY_ENOUGH);
    sources[0].step = 0;
    entropy_pool_refresh(&pool, fake.env.log);
    assert_true(fake_env_logged(&fake, "first repeats its output"));
    assert_int_not_equal(next_seed(), next_seed());
}

TEST(a_silent_source_is_waited_for_long_only_when_it_is_needed)
{
    start(2, true);
    sources[0].silent_until = NEVER;
    assert_int_equal(gather_ms(ENTROPY_ENOUGH), ENTROPY_SHORT_WAIT_MS);
    assert_true(fake_env_logged(&fake, "first did not answer in time"));

    start(1, true);
    sources[0].silent_until = NEVER;
    assert_int_equal(gather_ms(ENTROPY_NEEDS_JITTER), ENTROPY_LONG_WAIT_MS);

    start(1, true);
    sources[0].silent_until = instant_plus_ms(now(), 700);
    assert_int_equal(gather_ms(ENTROPY_ENOUGH), 700);
}
