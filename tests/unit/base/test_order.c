#include "base/order.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

static struct fake_env fake;

static int compare_numbers(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

TEST(sorting_orders_every_item_and_loses_none)
{
    fake_env_init(&fake, 1);
    for (size_t count = 0; count < 100; count++) {
        int numbers[100];
        const void *items[ARRAY_SIZE(numbers)];
        bool seen[ARRAY_SIZE(numbers)] = {0};

        for (size_t i = 0; i < count; i++) {
            numbers[i] = (int)fake_env_pick(&fake, 50);
            items[i] = &numbers[i];
        }
        order_sort(items, count, compare_numbers);
        for (size_t i = 0; i < count; i++) {
            assert_true(i == 0 || compare_numbers(items[i - 1], items[i]) <= 0);
            assert_false(seen[(const int *)items[i] - numbers]);
            seen[(const int *)items[i] - numbers] = true;
        }
    }
}

TEST(a_prefix_comes_first)
{
    assert_true(order_of_bytes(NO_BYTES, BYTES_OF("a")) < 0);
    assert_true(order_of_bytes(BYTES_OF("ab"), BYTES_OF("a")) > 0);
    assert_true(order_of_bytes(BYTES_OF("ab"), BYTES_OF("b")) < 0);
    assert_int_equal(order_of_bytes(NO_BYTES, BYTES_OF("")), 0);
}
