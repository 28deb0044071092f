#include "node/calendar.h"
#include "tests/unit/support/test.h"

#define HOUR  INT64_C(3600)
#define DAY   (24 * HOUR)
#define YEAR  (365 * DAY)
#define BUILT INT64_C(1800000000)

static struct calendar calendar;
static struct instant now;
static int64_t date_us;

static int64_t date_s(void)
{
    return date_us / US_PER_S;
}

static void review(void)
{
    date_us += calendar_review(&calendar, now, date_us);
}

static void boot(int64_t clock_s, int64_t floor_s, bool has_servers)
{
    calendar = (struct calendar){.has_servers = has_servers, .max_step_s = HOUR};
    now = (struct instant){US_PER_S};
    date_us = clock_s * US_PER_S;
    date_us += calendar_take_floor(&calendar, now, date_us, floor_s);
    review();
}

static void run(int64_t seconds)
{
    for (; seconds > 0; seconds -= HOUR) {
        now = instant_plus_s(now, HOUR);
        date_us += HOUR * US_PER_S;
        review();
    }
}

static enum calendar_outcome vote(int64_t voted_s)
{
    int64_t step_us;
    enum calendar_outcome outcome = calendar_take_vote(&calendar, date_us, voted_s * US_PER_S, &step_us);

    date_us += step_us;
    review();
    return outcome;
}

TEST(a_dead_clock_starts_from_the_floor_which_rises_with_running_time)
{
    boot(0, BUILT, false);
    assert_int_equal(date_s(), BUILT);
    assert_int_equal(calendar.source, DATE_FROM_FLOOR);
    run(2 * DAY);
    assert_int_equal(calendar.floor_s, BUILT + 2 * DAY);
}

TEST(a_little_drift_is_no_fault)
{
    boot(BUILT - 2, BUILT, false);
    assert_int_equal(date_s(), BUILT);
    assert_int_equal(calendar.source, DATE_FROM_MACHINE);
}

TEST(the_floor_follows_a_near_clock_at_once_and_a_far_one_after_a_week)
{
    boot(BUILT + 30 * DAY, BUILT, false);
    assert_int_equal(calendar.floor_s, BUILT + 30 * DAY);

    boot(BUILT + YEAR, BUILT, false);
    run(6 * DAY);
    assert_int_equal(calendar.floor_s, BUILT + 6 * DAY);
    run(DAY);
    assert_int_equal(calendar.floor_s, date_s());
}

TEST(a_wild_jump_while_running_leaves_the_floor_alone)
{
    boot(BUILT, BUILT, false);
    run(10 * DAY);
    date_us += 50 * YEAR * US_PER_S;
    run(DAY);
    assert_int_equal(calendar.floor_s, BUILT + 11 * DAY);
}

TEST(a_wild_clock_leaves_the_floor_alone_however_long_it_stands)
{
    boot(BUILT + 60 * YEAR, BUILT, false);
    run(30 * DAY);
    assert_int_equal(calendar.floor_s, BUILT + 30 * DAY);
}

TEST(a_floor_that_is_a_little_ahead_waits_for_the_clock)
{
    boot(BUILT, BUILT + 10 * HOUR, false);
    run(9 * HOUR);
    assert_int_equal(calendar.floor_s, BUILT + 10 * HOUR);
    run(3 * HOUR);
    assert_int_equal(calendar.floor_s, BUILT + 12 * HOUR);

    boot(BUILT, BUILT + 10 * HOUR, true);
    assert_int_equal(vote(BUILT), CALENDAR_BELOW_FLOOR);
    run(11 * HOUR);
    assert_int_equal(vote(BUILT + 11 * HOUR), CALENDAR_STEPPED);
    assert_int_equal(date_s(), BUILT + 11 * HOUR);
}

TEST(steps_are_limited_both_ways_and_never_pass_the_floor)
{
    boot(BUILT + DAY, BUILT, true);
    assert_int_equal(vote(BUILT + YEAR), CALENDAR_LIMITED);
    assert_int_equal(date_s(), BUILT + DAY + HOUR);
    assert_int_equal(vote(BUILT), CALENDAR_LIMITED);
    assert_int_equal(date_s(), BUILT + DAY);
    assert_int_equal(vote(BUILT - HOUR), CALENDAR_BELOW_FLOOR);
    assert_int_equal(date_s(), BUILT + DAY);
    assert_int_equal(calendar.floor_s, BUILT);
}

TEST(with_servers_the_floor_leaps_only_to_a_date_that_they_confirm)
{
    boot(BUILT + DAY, BUILT, true);
    assert_int_equal(vote(BUILT + DAY + 60), CALENDAR_STEPPED);
    assert_int_equal(calendar.floor_s, BUILT);
    assert_int_equal(vote(BUILT + DAY + 60), CALENDAR_AGREES);
    assert_int_equal(calendar.floor_s, BUILT + DAY + 60);
}

TEST(a_good_clock_is_stepped_by_the_limit_however_old_the_floor_is)
{
    static const int64_t votes_s[] = {BUILT, BUILT + 2 * YEAR, BUILT + 60 * YEAR};

    for (size_t i = 0; i < ARRAY_SIZE(votes_s); i++) {
        boot(BUILT + YEAR, BUILT, true);
        assert_int_equal(vote(votes_s[i]), CALENDAR_LIMITED);
        assert_int_equal(date_s(), BUILT + YEAR + (i == 0 ? -HOUR : HOUR));
    }
}

TEST(wild_servers_cannot_set_a_dead_clock)
{
    boot(0, BUILT, true);
    assert_int_equal(vote(BUILT + 60 * YEAR), CALENDAR_LIMITED);
    assert_int_equal(date_s(), BUILT + HOUR);
    assert_int_equal(vote(BUILT + YEAR), CALENDAR_STEPPED);
}

TEST(only_the_first_vote_may_set_a_worthless_date_outright)
{
    static const int64_t clocks_s[] = {0, BUILT + 60 * YEAR};

    for (size_t i = 0; i < ARRAY_SIZE(clocks_s); i++) {
        boot(clocks_s[i], BUILT, true);
        assert_int_equal(vote(BUILT + YEAR), CALENDAR_STEPPED);
        assert_int_equal(vote(BUILT + YEAR), CALENDAR_AGREES);
        assert_int_equal(calendar.source, DATE_FROM_SERVERS);
        assert_int_equal(calendar.floor_s, BUILT);
        assert_int_equal(vote(BUILT + 9 * YEAR), CALENDAR_LIMITED);
    }
}
