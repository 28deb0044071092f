#include "linux/spares.h"
#include "tests/unit/support/test.h"

#define LARGEST ((size_t)SPARE_CLASSES * SPARE_STEP - sizeof(size_t))

static struct spare blocks[3];

TEST(a_block_is_never_too_small_whatever_sizes_malloc_gives)
{
    for (size_t size = 1; size <= LARGEST + 2 * SPARE_STEP; size++) {
        for (size_t wanted = 1; wanted <= LARGEST + 2 * SPARE_STEP; wanted++) {
            struct spares spares = {0};
            bool was_kept = spares_keep(&spares, blocks, size, MIB);
            const struct spare *spare = spares_take(&spares, wanted);

            assert_int_equal(was_kept, size >= sizeof *spare && size <= LARGEST);
            assert_true(!spare || (was_kept && spare == blocks && spare->size == size && size >= wanted));
            assert_int_equal(spares.bytes, was_kept && !spare ? size : 0);
        }
    }
}

TEST(a_block_serves_each_size_that_malloc_rounds_up_to_it)
{
    for (size_t wanted = 1; wanted <= LARGEST; wanted++) {
        size_t size = MAX(ALIGN_UP(wanted + sizeof(size_t), (size_t)SPARE_STEP), (size_t)32) - sizeof(size_t);
        struct spares spares = {0};

        assert_true(spares_keep(&spares, blocks, size, MIB));
        assert_ptr_equal(spares_take(&spares, wanted), blocks);
        assert_null(spares_take(&spares, wanted));
    }
}

TEST(no_more_is_kept_than_the_limit)
{
    struct spares spares = {0};

    assert_true(spares_keep(&spares, &blocks[0], 40, 80));
    assert_true(spares_keep(&spares, &blocks[1], 40, 80));
    assert_false(spares_keep(&spares, &blocks[2], 40, 80));
    assert_ptr_equal(spares_take(&spares, 40), &blocks[1]);
    assert_true(spares_keep(&spares, &blocks[2], 40, 80));
}
