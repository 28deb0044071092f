#include "install/target.h"
#include "tests/unit/support/test.h"

#define ASKS (-1)

/* A letter for each disk: Unusable, Blank, Foreign, KeelMQ's or in Doubt. Their serial numbers are 0, 1 and 1. */
static int choose(const char *disks, const char *named, bool are_all)
{
    static const char kinds[] = "UBFKD";
    struct target targets[3];
    size_t count = strlen(disks);
    const char *why = NULL;
    size_t index;

    for (size_t i = 0; i < count; i++)
        targets[i] = (struct target){(enum target_kind)(strchr(kinds, disks[i]) - kinds), i == 0 ? "0" : "1"};
    index = target_choose(targets, count, are_all, bytes_from_string(named), &why);
    assert_int_equal(index == count, why != NULL);
    return index == count ? ASKS : (int)index;
}

TEST(unasked_it_takes_only_a_lone_disk_that_is_blank_or_ours)
{
    assert_int_equal(choose("B", "", true), 0);
    assert_int_equal(choose("UB", "", true), 1);
    assert_int_equal(choose("UK", "", true), 1);
    assert_int_equal(choose("FKB", "", true), ASKS);
    assert_int_equal(choose("KD", "", true), ASKS);
    assert_int_equal(choose("K", "", false), ASKS);
    assert_int_equal(choose("B", "", false), ASKS);
    assert_int_equal(choose("F", "", true), ASKS);
    assert_int_equal(choose("D", "", true), ASKS);
    assert_int_equal(choose("BB", "", true), ASKS);
    assert_int_equal(choose("FB", "", true), ASKS);
    assert_int_equal(choose("KK", "", true), ASKS);
}

TEST(a_named_disk_is_taken_unless_that_could_cost_our_data)
{
    assert_int_equal(choose("BF", "1", true), 1);
    assert_int_equal(choose("KF", "0", true), 0);
    assert_int_equal(choose("B", "1", true), ASKS);
    assert_int_equal(choose("BU", "1", true), ASKS);
    assert_int_equal(choose("BFF", "1", true), ASKS);
    assert_int_equal(choose("KB", "1", true), ASKS);
    assert_int_equal(choose("BD", "1", true), ASKS);
}
