#include "kernel/entropy/jitter.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

static struct fake_env fake;
static uint32_t samples[JITTER_SAMPLES];

static void fill_with_noise(uint32_t values, uint32_t step)
{
    fake_env_init(&fake, 1);
    for (size_t i = 0; i < JITTER_SAMPLES; i++)
        samples[i] = 5000 + step * fake_env_pick(&fake, values);
}

TEST(noise_is_worth_at_most_one_bit_a_sample_whatever_the_counters_step)
{
    const uint32_t steps[] = {1, 26, 256, 4096};

    for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
        fill_with_noise(1000, steps[i]);
        assert_int_equal(jitter_assess(samples), JITTER_SAMPLES);
    }
}

TEST(a_fair_coin_is_worth_less_than_its_true_bit)
{
    fill_with_noise(2, 1);
    assert_in_range(jitter_assess(samples), JITTER_SAMPLES / 2, JITTER_SAMPLES * 7 / 8);
}

TEST(the_repetition_count_test_fails_at_its_cutoff)
{
    fill_with_noise(1000, 1);
    for (size_t i = 1; i <= 20; i++)
        samples[JITTER_SAMPLES - i] = 7;
    assert_int_equal(jitter_assess(samples), JITTER_SAMPLES);
    samples[JITTER_SAMPLES - 21] = 7;
    assert_int_equal(jitter_assess(samples), 0);
}

TEST(the_adaptive_proportion_test_fails_at_its_cutoff)
{
    fill_with_noise(1000, 1);
    for (size_t i = 0; i < 310; i++)
        samples[512 + i + i / 2] = 7;
    assert_true(jitter_assess(samples) > 0);
    samples[JITTER_SAMPLES - 1] = 7;
    assert_int_equal(jitter_assess(samples), 0);
}

TEST(patterns_that_pass_the_health_tests_are_still_worth_nothing)
{
    const size_t periods[] = {2, 7, 128};

    for (size_t p = 0; p < ARRAY_SIZE(periods); p++) {
        fill_with_noise(1000, 1);
        for (size_t i = periods[p]; i < JITTER_SAMPLES; i++)
            samples[i] = samples[i - periods[p]];
        assert_int_equal(jitter_assess(samples), 0);
    }

    for (uint32_t i = 0; i < JITTER_SAMPLES; i++)
        samples[i] = 3 * i;
    assert_int_equal(jitter_assess(samples), 0);

    for (uint32_t i = 0; i < JITTER_SAMPLES; i++)
        samples[i] = i * i;
    assert_int_equal(jitter_assess(samples), 0);
}

static uint64_t stopped_counter(void)
{
    return 42;
}

TEST(walks_grow_longer_while_the_counter_shows_nothing)
{
    static struct jitter jitter;
    unsigned first_steps;

    jitter_init(&jitter, stopped_counter);
    first_steps = jitter.steps;
    assert_int_equal(jitter_round(&jitter), 0);
    assert_int_equal(jitter.steps, 2 * first_steps);
}
