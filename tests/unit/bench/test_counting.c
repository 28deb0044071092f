#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"
#include "tool/bench/histogram.h"
#include "tool/bench/tally.h"

static struct fake_env fake;
static struct histogram histogram;

TEST(a_tally_agrees_with_a_list_of_all_that_came)
{
    static bool has_come[3 * TALLY_HORIZON];
    struct tally tally = {0};
    uint32_t next = 0;

    fake_env_init(&fake, 1);
    for (uint32_t position = 0; position < ARRAY_SIZE(has_come) - 8; position++) {
        uint32_t number = position + fake_env_pick(&fake, 8);
        enum tally_verdict expected = has_come[number] ? TALLY_DUPLICATE
                                      : number < next  ? TALLY_REORDERED
                                                       : TALLY_IN_ORDER;

        require(tally_add(&tally, fake.env.heap, number) == expected);
        has_come[number] = true;
        next = MAX(next, number + 1);
    }
    tally_clear(&tally, fake.env.heap);
}

TEST(a_tally_forgets_what_lies_beyond_its_horizon)
{
    struct tally tally = {0};
    uint32_t far = UINT32_MAX - 1;

    fake_env_init(&fake, 1);
    assert_int_equal(tally_add(&tally, fake.env.heap, far), TALLY_IN_ORDER);
    assert_int_equal(tally_add(&tally, fake.env.heap, far - TALLY_HORIZON + 1), TALLY_REORDERED);
    assert_int_equal(tally_add(&tally, fake.env.heap, far - TALLY_HORIZON), TALLY_DUPLICATE);
    assert_int_equal(tally_add(&tally, fake.env.heap, far), TALLY_DUPLICATE);
    tally_clear(&tally, fake.env.heap);
}

TEST(a_bucket_ends_less_than_a_hundredth_above_its_values)
{
    for (unsigned bits = 0; bits < 64; bits++) {
        for (uint64_t value = (UINT64_MAX >> bits) - 1, i = 0; i < 3; i++, value++) {
            memset(&histogram, 0, sizeof histogram);
            histogram_add(&histogram, value);
            assert_true(histogram_quantile(&histogram, 500) >= value);
            assert_true(histogram_quantile(&histogram, 500) - value <= value / 100);
        }
    }
}

TEST(quantiles_are_by_rank)
{
    memset(&histogram, 0, sizeof histogram);
    assert_int_equal(histogram_quantile(&histogram, 990), 0);
    for (unsigned i = 1; i <= 1000; i++)
        histogram_add(&histogram, i <= 500 ? 10 : i <= 990 ? 20 : i <= 999 ? 30 : 40);
    assert_int_equal(histogram_quantile(&histogram, 500), 10);
    assert_int_equal(histogram_quantile(&histogram, 501), 20);
    assert_int_equal(histogram_quantile(&histogram, 990), 20);
    assert_int_equal(histogram_quantile(&histogram, 999), 30);
    assert_int_equal(histogram_quantile(&histogram, 1000), 40);
}
