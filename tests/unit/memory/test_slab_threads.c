#include <pthread.h>
#include <sched.h>

#include "kernel/memory/pages.h"
#include "kernel/memory/slab.h"
#include "tests/unit/support/test.h"

#define CORES 3
#define STEPS 20000

static _Alignas(PAGE_SIZE) uint8_t ram[16 * MIB];
static struct slab_heap heaps[CORES];
static size_t *_Atomic shelf[61];

/* A block holds its size in its first and last words. */
static void check_and_free(struct slab_heap *heap, size_t *block)
{
    if (block)
        ASSERT(*block <= slab_block_size(block) && block[*block / sizeof *block - 1] == *block);
    heap_free(&heap->heap, block);
}

/* Swaps its blocks for those of any core, dozes now and then, and ends asleep. */
static void *trade_blocks(void *argument)
{
    struct slab_heap *heap = argument;

    for (size_t step = 0; step < STEPS; step++) {
        size_t size = sizeof(size_t) * (1 + step * 7919 % (step % 16 == 0 ? 5000 : 40));
        size_t *block = heap_alloc(&heap->heap, size);

        ASSERT(block);
        block[0] = block[size / sizeof *block - 1] = size;
        check_and_free(heap, atomic_exchange(&shelf[step * 31 % ARRAY_SIZE(shelf)], block));

        if (step % 5 == 0)
            slab_heap_collect(heap);
        if (step % 7 == 0) {
            slab_heap_park(heap);
            if (step % 70 == 0)
                sched_yield();
            slab_heap_resume(heap);
        }
    }
    slab_heap_park(heap);
    return NULL;
}

TEST(blocks_that_cross_between_waking_and_sleeping_cores_all_come_back)
{
    static struct slab_heap last;
    pthread_t threads[CORES];

    pages_add(ram, sizeof ram / PAGE_SIZE);
    slab_heap_init(&last, CORES);
    for (size_t i = 0; i < CORES; i++) {
        slab_heap_init(&heaps[i], CORES);
        require(pthread_create(&threads[i], NULL, trade_blocks, &heaps[i]) == 0);
    }
    for (size_t i = 0; i < CORES; i++)
        pthread_join(threads[i], NULL);

    for (size_t i = 0; i < ARRAY_SIZE(shelf); i++)
        check_and_free(&last, shelf[i]);
    slab_heap_trim(&last);
    for (size_t i = 0; i < CORES; i++) {
        slab_heap_resume(&heaps[i]);
        slab_heap_trim(&heaps[i]);
    }
    assert_int_equal(pages_free_count(), pages_total_count());
}
