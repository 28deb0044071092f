#include "kernel/calibrate.h"
#include "tests/unit/support/test.h"

#define NS_PER_S     UINT64_C(1000000000)
#define PIT_HZ       1193182
#define TICKS_PER_NS 3
#define READ_NS      700

static uint64_t now_ns;
static uint64_t dice;
static uint64_t reads_per_stall;

static uint64_t draw(uint64_t limit)
{
    dice = dice * UINT64_C(6364136223846793005) + 1442695040888963407;
    return (dice >> 24) % limit;
}

/* The host may stop the vCPU before any read, for up to 1.5 s. */
static void pass_time(void)
{
    now_ns += READ_NS;
    if (reads_per_stall > 0 && draw(reads_per_stall) == 0)
        now_ns += draw(3 * NS_PER_S / 2) >> draw(12);
}

static uint64_t read_tsc(void)
{
    pass_time();
    return now_ns * TICKS_PER_NS;
}

static uint64_t read_pit(void)
{
    pass_time();
    return now_ns * PIT_HZ / NS_PER_S & UINT16_MAX;
}

static uint64_t read_nothing(void)
{
    return UINT16_MAX;
}

static void check(uint64_t seed, uint64_t stall_interval)
{
    static const struct calibration calibration = {read_tsc, read_pit, UINT16_MAX, PIT_HZ, 10};
    uint64_t hz = TICKS_PER_NS * NS_PER_S;

    dice = seed;
    now_ns = draw(NS_PER_S);
    reads_per_stall = stall_interval;
    assert_in_range(calibrate_hz(&calibration), hz - hz / 2000, hz + hz / 2000);
}

TEST(an_undisturbed_measurement_takes_two_rounds)
{
    uint64_t start_ns;

    dice = 1;
    start_ns = draw(NS_PER_S);
    check(1, 0);
    assert_in_range(now_ns - start_ns, NS_PER_S / 51, NS_PER_S / 49);
}

TEST(stalls_do_not_spoil_the_result)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        check(seed, 10000);
        check(seed, 1000);
        check(seed, 50);
    }
}

TEST(a_counter_that_stands_still_gives_no_rate)
{
    reads_per_stall = 0;
    assert_int_equal(calibrate_hz(&(struct calibration){read_tsc, read_nothing, UINT16_MAX, PIT_HZ, 10}), 0);
    assert_int_equal(calibrate_hz(&(struct calibration){read_nothing, read_pit, UINT16_MAX, PIT_HZ, 10}), 0);
}
