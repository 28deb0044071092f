#include <pthread.h>

#include "kernel/memory/pages.h"
#include "tests/unit/support/test.h"

#define LARGE_ZONE 512
#define SMALL_ZONE 64
#define LARGE_RUN  (LARGE_ZONE - 2) /* less the pages that describe it */
#define SMALL_RUN  (SMALL_ZONE - 1)
#define THREADS    3
#define HELD_MAX   24

struct held {
    uint8_t *start;
    size_t count;
};

/* It starts out dirty, as RAM does. */
static void add_memory_once(void)
{
    static _Alignas(PAGE_SIZE) uint8_t memory[SMALL_ZONE + LARGE_ZONE][PAGE_SIZE];

    if (pages_total_count() > 0)
        return;
    memset(memory, 0x5a, sizeof memory);
    pages_add(memory[0], SMALL_ZONE);
    pages_add(memory[SMALL_ZONE], LARGE_ZONE);
}

static void assert_all_is_free_and_merged(void)
{
    void *large = pages_alloc(LARGE_RUN);
    void *small = pages_alloc(SMALL_RUN);

    require(large && small);
    assert_int_equal(pages_free_count(), 0);
    assert_null(pages_alloc(1));
    pages_free(large, LARGE_RUN);
    pages_free(small, SMALL_RUN);
    assert_int_equal(pages_free_count(), pages_total_count());
}

TEST(a_run_never_spans_two_zones)
{
    add_memory_once();
    assert_null(pages_alloc(LARGE_RUN + 1));
    assert_null(pages_alloc(SIZE_MAX));
    assert_all_is_free_and_merged();
}

TEST(a_run_may_come_back_in_parts)
{
    uint8_t *run;

    add_memory_once();
    run = pages_alloc(100);
    require(run);
    for (size_t step = 0; step < 100; step++)
        pages_free(run + step * 37 % 100 * PAGE_SIZE, 1);
    assert_all_is_free_and_merged();
}

TEST(the_one_run_that_fits_is_found_among_many_that_nearly_do)
{
    uint8_t *large;
    uint8_t *small;

    add_memory_once();
    large = pages_alloc(LARGE_RUN);
    small = pages_alloc(SMALL_RUN);
    pages_free(small, 3);
    for (size_t index = 0; index < LARGE_RUN; index += 3)
        pages_free(large + index * PAGE_SIZE, 2);
    assert_ptr_equal(pages_alloc(3), small);

    pages_free(small, SMALL_RUN);
    for (size_t index = 2; index < LARGE_RUN; index += 3)
        pages_free(large + index * PAGE_SIZE, 1);
    assert_all_is_free_and_merged();
}

TEST(an_aligned_run_keeps_no_slack)
{
    add_memory_once();
    for (size_t alignment = PAGE_SIZE; alignment <= 64 * KIB; alignment *= 2) {
        uint8_t *run = pages_alloc_aligned(3, alignment);

        require(run);
        assert_int_equal((uintptr_t)run % alignment, 0);
        assert_int_equal(run[3 * PAGE_SIZE - 1], 0);
        assert_int_equal(pages_free_count(), pages_total_count() - 3);
        pages_free(run, 3);
    }
    assert_all_is_free_and_merged();
}

/* Each page and its word must hold `expected`, and get `next`. */
static bool relabel(struct held held, uintptr_t expected, uintptr_t next)
{
    bool intact = true;

    for (uint8_t *page = held.start; page < held.start + held.count * PAGE_SIZE; page += PAGE_SIZE) {
        intact &= *pages_word(page + 1) == expected && (expected == 0 || load_le64(page) == expected);
        *pages_word(page) = next;
        store_le64(page, next);
    }
    return intact;
}

static void *churn(void *result)
{
    struct held held[HELD_MAX] = {0};
    uint32_t state = (uint32_t)(uintptr_t)result;
    bool intact = true;

    for (unsigned step = 0; step < 20000 + HELD_MAX; step++) {
        struct held *slot;

        state = state * 1664525 + 1013904223;
        slot = &held[(step < 20000 ? state >> 8 : step) % HELD_MAX];
        if (slot->start) {
            intact &= relabel(*slot, (uintptr_t)slot, 1);
            pages_free(slot->start, slot->count);
            slot->start = NULL;
        } else if (step < 20000) {
            slot->count = 1 + (state >> 27);
            slot->start = pages_alloc(slot->count);
            intact &= !slot->start || relabel(*slot, 0, (uintptr_t)slot);
        }
    }
    *(bool *)result = intact;
    return NULL;
}

TEST(threads_never_share_a_page)
{
    pthread_t threads[THREADS];
    bool intact[THREADS];

    add_memory_once();
    for (unsigned index = 0; index < THREADS; index++)
        assert_int_equal(pthread_create(&threads[index], NULL, churn, &intact[index]), 0);
    for (unsigned index = 0; index < THREADS; index++) {
        pthread_join(threads[index], NULL);
        assert_true(intact[index]);
    }
    assert_all_is_free_and_merged();
}
