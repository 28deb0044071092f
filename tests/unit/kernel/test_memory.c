#include "kernel/libc/memory.h"
#include "tests/kernel/memory_check.h"
#include "tests/unit/support/test.h"

static void *copy(void *to, const void *from, size_t size)
{
    memory_copy(to, from, size);
    return to;
}

static void *move(void *to, const void *from, size_t size)
{
    memory_move(to, from, size);
    return to;
}

static void *fill(void *to, int value, size_t size)
{
    memory_fill(to, (uint8_t)value, size);
    return to;
}

static int compare(const void *a, const void *b, size_t size)
{
    return memory_compare(a, b, size);
}

TEST(ours_agree_with_plain_loops_at_every_size_alignment_and_overlap)
{
    assert_null(check_memory_functions(&(struct memory_functions){copy, move, fill, compare}, 8));
}

TEST(the_check_passes_the_hosts_and_finds_a_move_that_only_copies)
{
    assert_null(check_memory_functions(&(struct memory_functions){memcpy, memmove, memset, memcmp}, 1));
    assert_string_equal(check_memory_functions(&(struct memory_functions){copy, copy, fill, compare}, 1), "memmove");
}
