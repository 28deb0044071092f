/* Time is the test's own here, so that what is computed from it has one right value. */
#include "crypto/primitives.h"
#include "diag/crypto_speed.h"
#include "diag/machine_speed.h"
#include "diag/sanity.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

static struct fake_env fake;
static uint64_t now_ns;
static uint64_t step_ns; /* passes with each look at the clock */

static struct instant read_clock(struct stopwatch *stopwatch)
{
    (void)stopwatch;
    now_ns += step_ns;
    return (struct instant){now_ns / NS_PER_US};
}

static struct stopwatch stopwatch = {read_clock};

TEST(percentiles_are_by_nearest_rank)
{
    static struct samples samples;

    for (uint64_t i = 0; i < 200; i++)
        samples_add(&samples, i * 77 % 200 + 1);
    assert_int_equal(samples_percentile(&samples, 50), 100);
    assert_int_equal(samples_percentile(&samples, 99), 198);
    assert_int_equal(samples_percentile(&samples, 100), 200);
}

static unsigned awkward_cycles;

/* At 2 GHz, and the host stops every third burst for a while. */
static void simple_chain(uint64_t rounds)
{
    static unsigned bursts;

    now_ns += rounds * CHAIN_LENGTH / 2 + (bursts++ % 3 == 0 ? 5000000 : 0);
}

static void awkward_chain(uint64_t rounds)
{
    now_ns += rounds * CHAIN_LENGTH * awkward_cycles / 2;
}

TEST(the_clock_is_measured_on_a_processor_and_not_on_an_emulator)
{
    static const struct chains chains = {simple_chain, awkward_chain};
    struct diag_cpu real = {0};
    struct diag_cpu emulated = {0};

    step_ns = 0;
    awkward_cycles = 3;
    diag_measure_clock(&real, &stopwatch, &chains);
    assert_in_range(real.clock_mhz, 1995, 2005);
    awkward_cycles = 12;
    diag_measure_clock(&emulated, &stopwatch, &chains);
    assert_int_equal(emulated.clock_mhz, 0);
    assert_non_null(strstr(emulated.clock_problem, "not measurable"));
}

TEST(memory_is_measured_in_whole_steps)
{
    static uint8_t memory[3 * MIB + 5];
    struct diag_memory result = {0};

    step_ns = 10000000;
    diag_measure_memory(&result, &stopwatch, memory, 2 * MIB - 1);
    assert_int_equal(result.read_bytes_per_s, 0);
    diag_measure_memory(&result, &stopwatch, memory, sizeof memory);
    assert_int_equal(result.tested_bytes, 3 * MIB);
    assert_int_equal(result.copy_bytes_per_s, 8 * MIB * 1000 / 90); /* eight steps, and nine looks at the clock */
}

static void (*flaw)(uint8_t *draw, unsigned number);

static void fill_flawed(struct random *random, void *to, size_t size)
{
    static unsigned draws;

    (void)random;
    random_fill(fake.env.random, to, size);
    flaw(to, draws++ % 1024);
}

static void stick_a_bit(uint8_t *draw, unsigned number)
{
    (void)number;
    for (size_t i = 0; i < 32; i += 2)
        draw[i] |= 1;
}

static void alternate(uint8_t *draw, unsigned number)
{
    (void)number;
    memset(draw, 0x55, 4);
}

static void drop_out_once(uint8_t *draw, unsigned number)
{
    if (number == 500)
        memset(draw, 0, 7);
}

static void repeat_once(uint8_t *draw, unsigned number)
{
    if (number == 3 || number == 900)
        store_le64(draw, UINT64_C(0x9e3779b97f4a7c15));
}

static void expect_failures(struct random *random, const char *expected)
{
    struct diag_entropy entropy = {0};
    char text[256];
    struct writer failed = writer_of(text, sizeof text);

    assert_true(diag_test_generator(&entropy, fake.env.heap, random));
    for (size_t i = 0; i < entropy.tests.list.count; i++) {
        if (!entropy.tests.items[i].passed)
            write_format(&failed, "%s;", entropy.tests.items[i].name);
    }
    assert_string_equal(writer_string(&failed), expected);
}

TEST(each_flaw_of_a_generator_fails_its_test)
{
    struct random flawed = {fill_flawed};

    fake_env_init(&fake, 1);
    for (unsigned run = 0; run < 20; run++)
        expect_failures(fake.env.random, "");
    flaw = stick_a_bit;
    expect_failures(&flawed, "ones;byte chi-square;");
    flaw = alternate;
    expect_failures(&flawed, "bit changes;byte chi-square;");
    flaw = drop_out_once;
    expect_failures(&flawed, "longest run;");
    flaw = repeat_once;
    expect_failures(&flawed, "repeated words;");
}

TEST(every_primitive_and_handshake_is_run)
{
    static struct diag_crypto result;

    fake_env_init(&fake, 1);
    step_ns = 1000000;
    diag_measure_crypto(&result, &fake.env, &stopwatch, 2);
    assert_string_equal(result.problem, "");
    assert_int_equal(result.primitives.list.count, primitives_count());
    assert_int_equal(result.primitives.items[0].median_ns, step_ns);
    assert_int_equal(result.handshakes.list.count, 3);
    assert_int_equal(result.handshakes.items[2].server_ns, 3 * step_ns); /* two flights, and the end */
    assert_int_equal(fake.heap.blocks, 0);
}

TEST(a_lack_of_memory_is_reported)
{
    static struct diag_crypto result;

    step_ns = 1000000;
    for (size_t allocation = 1; allocation <= 40; allocation += 3) {
        fake_env_init(&fake, 1);
        fake.heap.fail_in = allocation;
        memset(&result, 0, sizeof result);
        diag_measure_crypto(&result, &fake.env, &stopwatch, 0);
        assert_true(fake.heap.fail_in > 0 || strstr(result.problem, "memory"));
        assert_int_equal(fake.heap.blocks, 0);
    }
}
