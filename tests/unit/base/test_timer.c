#include "base/timer.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

static struct fake_env fake;
static struct timer_wheel wheel;

static uint64_t random_span_us(void)
{
    return (uint64_t)fake_env_pick(&fake, 1000) << fake_env_pick(&fake, 30);
}

TEST(timers_expire_in_their_tick_and_never_early)
{
    struct timer timers[200] = {0};
    struct instant deadlines[ARRAY_SIZE(timers)] = {0};
    struct instant now = {12345678};
    unsigned expired = 0;

    fake_env_init(&fake, 1);
    timer_wheel_init(&wheel, now);
    for (int step = 0; step < 50000; step++) {
        size_t chosen = fake_env_pick(&fake, ARRAY_SIZE(timers));
        struct instant next;

        deadlines[chosen] = fake_env_pick(&fake, 8) == 0 ? NEVER : instant_plus_us(now, random_span_us());
        timer_set(&wheel, &timers[chosen], deadlines[chosen]);
        now = instant_plus_us(now, random_span_us() >> 8);

        for (struct timer *timer; (timer = timer_wheel_take_expired(&wheel, now)); expired++)
            assert_true(instant_reached(deadlines[timer - timers], now));

        next = timer_wheel_next(&wheel);
        assert_false(instant_reached(next, now));
        for (size_t i = 0; i < ARRAY_SIZE(timers); i++)
            assert_true(!timer_is_set(&timers[i]) || next.us < deadlines[i].us + US_PER_MS);
    }
    assert_true(expired > 10000);
}

TEST(an_empty_wheel_needs_no_wake_up)
{
    struct timer timer = {0};

    timer_wheel_init(&wheel, (struct instant){0});
    timer_set(&wheel, &timer, (struct instant){5000});
    assert_ptr_equal(timer_wheel_take_expired(&wheel, (struct instant){5000}), &timer);
    assert_int_equal(timer_wheel_next(&wheel).us, NEVER.us);
}
