#include "kernel/memory/pages.h"
#include "kernel/memory/slab.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

static _Alignas(PAGE_SIZE) uint8_t ram[16 * MIB];
static struct slab_heap heaps[2];
static struct heap *const own = &heaps[0].heap;
static struct heap *const other = &heaps[1].heap;
static void *blocks[sizeof ram / 400];

static void start(void)
{
    if (pages_total_count() == 0)
        pages_add(ram, sizeof ram / PAGE_SIZE);
    slab_heap_init(&heaps[0], 2);
    slab_heap_init(&heaps[1], 2);
}

/* All but what the caches may hold is back even before they are trimmed. */
static void expect_all_free(void)
{
    assert_true(own->available(own) >= own->capacity - own->capacity / 64);
    slab_heap_trim(&heaps[0]);
    slab_heap_trim(&heaps[1]);
    assert_int_equal(own->available(own), own->capacity);
}

static size_t fill(size_t size)
{
    size_t count = 0;

    for (void *block; (block = heap_alloc(own, size));)
        blocks[count++] = block;
    return count;
}

static void free_all(struct heap *heap, size_t count)
{
    for (size_t i = 0; i < count; i++)
        heap_free(heap, blocks[i]);
}

TEST(every_size_is_aligned_and_rounded_up_by_little)
{
    start();
    for (size_t size = 1; size <= 70000; size++) {
        void *before = heap_alloc(own, size); /* the first of a slab would prove little */
        void *block = heap_alloc(own, size);
        size_t alignment = size % HEAP_ALIGNMENT == 0 ? HEAP_ALIGNMENT : HEAP_ALIGNMENT / 2;
        size_t slack = size <= 8 ? 15 : size <= 512 ? 7 : size <= 16 * KIB ? size / 8 : PAGE_SIZE - 1;

        require(block && (uintptr_t)block % (size % PAGE_SIZE == 0 ? PAGE_SIZE : alignment) == 0);
        require(slab_block_size(block) >= size && slab_block_size(block) <= size + slack);
        heap_free(own, before);
        heap_free(own, block);
    }
    expect_all_free();
}

TEST(blocks_never_overlap)
{
    static struct fake_env fake;
    uint8_t *live[251] = {0};

    start();
    fake_env_init(&fake, 1);
    for (unsigned step = 0; step < 30000 + ARRAY_SIZE(live); step++) {
        uint8_t i = step < 30000 ? fake_env_pick(&fake, ARRAY_SIZE(live)) : step - 30000;

        if (live[i]) {
            require(live[i][0] == i && memcmp(live[i], live[i] + 1, slab_block_size(live[i]) - 1) == 0);
            heap_free(&heaps[step % 2].heap, live[i]);
            live[i] = NULL;
        } else if (step < 30000) {
            live[i] = heap_alloc(&heaps[step % 3 % 2].heap, 1 + fake_env_pick(&fake, 2u << fake_env_pick(&fake, 16)));
            require(live[i]);
            memset(live[i], i, slab_block_size(live[i]));
        }
        if (step % 100 == 0)
            slab_heap_collect(&heaps[step / 100 % 2]);
    }
    slab_heap_collect(&heaps[0]);
    slab_heap_collect(&heaps[1]);
    expect_all_free();
}

TEST(memory_is_used_to_the_last_few_percent_and_then_serves_any_other_size)
{
    const size_t sizes[] = {400, 32 * KIB, 512, 1536, 4 * KIB, 1024};

    start();
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        size_t count = fill(sizes[i]);

        assert_true(count * sizes[i] >= own->capacity / 100 * 96);
        free_all(own, count);
    }
    blocks[0] = heap_alloc(own, own->capacity);
    assert_non_null(blocks[0]);
    free_all(own, 1);
    expect_all_free();
}

TEST(impossible_sizes_fail)
{
    start();
    assert_null(heap_alloc(own, own->capacity + 1));
    assert_null(heap_alloc(own, SIZE_MAX));
    expect_all_free();
}

TEST(a_core_that_runs_out_takes_back_what_others_have_freed)
{
    size_t count;

    start();
    count = fill(400);
    free_all(other, count);
    assert_int_equal(own->available(own) / PAGE_SIZE, 0);
    assert_int_equal(fill(400), count);
    free_all(own, count);
    expect_all_free();
}

TEST(blocks_are_not_stranded_while_their_core_sleeps)
{
    size_t count;

    start();
    count = fill(400);
    heap_free(other, blocks[--count]);
    slab_heap_park(&heaps[0]);
    free_all(other, count);
    assert_true(other->available(other) >= other->capacity - other->capacity / 64);
    slab_heap_resume(&heaps[0]);
    expect_all_free();
}

TEST(a_core_at_rest_gives_its_cached_pages_back)
{
    struct instant now = {5 * US_PER_S};
    struct instant due;

    start();
    heap_free(own, heap_alloc(own, 20 * KIB));
    assert_int_equal(slab_heap_rest(&heaps[0], now).us, NEVER.us);
    assert_int_equal(own->available(own), own->capacity);

    /* Not between two packets. */
    heap_free(own, heap_alloc(own, 20 * KIB));
    due = slab_heap_rest(&heaps[0], instant_plus_ms(now, 1));
    assert_int_equal(due.us, instant_plus_s(now, 1).us);
    assert_int_equal(own->available(own), own->capacity - 20 * KIB);

    assert_int_equal(slab_heap_rest(&heaps[0], due).us, NEVER.us);
    assert_int_equal(own->available(own), own->capacity);
}
