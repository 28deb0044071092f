#include "node/load.h"
#include "tests/unit/support/test.h"

TEST(load_is_the_time_between_sleeps)
{
    struct instant now = {US_PER_S};
    struct load load = load_from(now);

    for (int i = 0; i < 1000; i++) {
        load_note_turn(&load, now = instant_plus_ms(now, 1));
        load.may_have_slept = true;
        load_note_turn(&load, now = instant_plus_ms(now, 3));
    }
    assert_int_equal(load.percent, 25);
    assert_int_equal(load.busy_us, US_PER_S);

    load.may_have_slept = true;
    load_note_turn(&load, instant_plus_s(now, 3600));
    assert_int_equal(load.percent, 0);
}
