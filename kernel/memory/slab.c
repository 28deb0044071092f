#include "kernel/memory/slab.h"

#include "kernel/memory/freed.h"
#include "kernel/memory/pages.h"
#include "kernel/spinlock.h"

/* Sizes go up in steps of 8 bytes to 512, and then in eight steps to each doubling. */
#define FINE_STEP       8
#define FINE_BITS       9
#define FINE_MAX        ((size_t)1 << FINE_BITS)
#define FINE_CLASSES    (FINE_MAX / FINE_STEP)
#define DOUBLING_BITS   3
#define DOUBLING_STEPS  (1u << DOUBLING_BITS)
#define SLAB_BLOCK_MAX  (16 * KIB)
#define SLAB_PAGES_MAX  8
#define WASTE_DIVISOR   32  /* a slab is the shortest that wastes no more than this part of itself */
#define CROWD_BLOCK_MAX 128 /* connections are made of such blocks, by the million, so their slabs waste less */
#define CROWD_DIVISOR   128
#define CACHE_DIVISOR   64 /* all caches together hold no more than this part of memory */
#define CACHE_PAGES_MAX 256
#define CACHE_KEPT_S    1

/* A page's word is the address of its slab, or for the first page of a run, its length and this tag. It is
 * 0 while nothing in the page is in use. */
#define WORD_RUN 1u

#define FREE_OF_NO_BLOCK "free of what is not a block in use"

struct heap_guard heap_guard = {.mask = (uintptr_t)0xa5a5a5a5a5a5a5a5, .sealer = (uintptr_t)0x9e3779b97f4a7c15};

/* Starts its first page. The blocks follow. */
struct slab {
    _Alignas(HEAP_ALIGNMENT) struct link link;
    struct slab_heap *owner;
    struct slab_block *freed;
    uint16_t block_size;
    uint16_t capacity;
    uint16_t used;
    uint16_t touched; /* blocks from here on were never handed out, so a new slab needs no list built */
    uint8_t size_class;
    uint8_t pages;
};

static unsigned class_of(size_t size)
{
    unsigned bits;

    if (size <= FINE_MAX)
        return (unsigned)((size - 1) / FINE_STEP);
    bits = 63 - (unsigned)__builtin_clzll(size - 1);
    return FINE_CLASSES + (bits - FINE_BITS) * DOUBLING_STEPS +
           (unsigned)((size - 1) >> (bits - DOUBLING_BITS)) % DOUBLING_STEPS;
}

static size_t size_of_class(unsigned size_class)
{
    size_t coarse = size_class - FINE_CLASSES;

    if (size_class < FINE_CLASSES)
        return (size_t)(size_class + 1) * FINE_STEP;
    return (FINE_MAX / DOUBLING_STEPS << coarse / DOUBLING_STEPS) * (DOUBLING_STEPS + 1 + coarse % DOUBLING_STEPS);
}

static size_t slab_waste(size_t pages, size_t block_size)
{
    return (pages * PAGE_SIZE - sizeof(struct slab)) % block_size + sizeof(struct slab);
}

static size_t slab_pages(size_t block_size)
{
    size_t divisor = block_size <= CROWD_BLOCK_MAX ? CROWD_DIVISOR : WASTE_DIVISOR;
    size_t best = 1;

    for (size_t pages = 1; pages <= SLAB_PAGES_MAX; pages++) {
        if (slab_waste(pages, block_size) * divisor <= pages * PAGE_SIZE)
            return pages;
        if (slab_waste(pages, block_size) * best < slab_waste(best, block_size) * pages)
            best = pages;
    }
    return best;
}

static struct slab_block *pop(struct slab_block **list)
{
    struct slab_block *block = *list;

    *list = freed_unlink(block);
    return block;
}

static void push(struct slab_block **list, struct slab_block *block)
{
    freed_link(block, *list);
    *list = block;
}

void slab_heap_trim(struct slab_heap *heap)
{
    for (size_t pages = 1; pages <= SLAB_CACHED_PAGES_MAX; pages++) {
        while (heap->cached_runs[pages])
            pages_free(pop(&heap->cached_runs[pages]), pages);
    }
    heap->cached_pages = 0;
}

struct instant slab_heap_rest(struct slab_heap *heap, struct instant now)
{
    if (heap->cached_pages > 0 && instant_reached(heap->next_trim, now)) {
        slab_heap_trim(heap);
        heap->next_trim = instant_plus_s(now, CACHE_KEPT_S);
    }
    return heap->cached_pages > 0 ? heap->next_trim : NEVER;
}

/* It was all zeros when it was cached. NULL if there is none of that length. */
static void *take_cached_run(struct slab_heap *heap, size_t pages)
{
    if (pages > SLAB_CACHED_PAGES_MAX || !heap->cached_runs[pages])
        return NULL;
    heap->cached_pages -= pages;
    return pop(&heap->cached_runs[pages]);
}

/* It may hold anything. */
static void *take_new_run(struct slab_heap *heap, size_t pages)
{
    void *run = pages_alloc(pages);

    if (run)
        return run;
    slab_heap_collect(heap);
    slab_heap_trim(heap);
    return pages_alloc(pages);
}

static void *hand_out(void *block, size_t size)
{
    return UNLIKELY(heap_guard.tag) ? heap_guard.tag(block, size) : block;
}

/* The run is all zeros. */
static void release_run(struct slab_heap *heap, void *run, size_t pages)
{
    if (pages > SLAB_CACHED_PAGES_MAX || pages > heap->cached_pages_max) {
        pages_free(run, pages);
        return;
    }

    /* A full cache starts over, or it would stay full of lengths that are no longer asked for. */
    if (heap->cached_pages + pages > heap->cached_pages_max)
        slab_heap_trim(heap);
    push(&heap->cached_runs[pages], run);
    heap->cached_pages += pages;
}

static void *alloc_large(struct slab_heap *heap, size_t size)
{
    size_t pages = pages_for(size);
    struct slab_block *run = take_cached_run(heap, pages);

    if (run) {
        freed_check_zeros(run, pages * PAGE_SIZE);
    } else {
        run = take_new_run(heap, pages);
        if (!run)
            return NULL;
        *run = (struct slab_block){0}; /* or a seal that was left there would pass for a double free */
    }
    *pages_word(run) = pages << 1 | WORD_RUN;
    return hand_out(run, pages * PAGE_SIZE);
}

static struct slab *open_slab(struct slab_heap *heap, unsigned size_class)
{
    size_t block_size = size_of_class(size_class);
    size_t pages = slab_pages(block_size);
    struct slab *slab = take_cached_run(heap, pages);

    if (!slab) {
        slab = take_new_run(heap, pages);
        if (!slab)
            return NULL;
        freed_wipe(slab, pages * PAGE_SIZE);
    }
    *slab = (struct slab){
        .owner = heap,
        .block_size = (uint16_t)block_size,
        .capacity = (uint16_t)((pages * PAGE_SIZE - sizeof *slab) / block_size),
        .size_class = (uint8_t)size_class,
        .pages = (uint8_t)pages,
    };
    for (size_t i = 0; i < pages; i++)
        *pages_word((uint8_t *)slab + i * PAGE_SIZE) = (uintptr_t)slab;
    list_prepend(&heap->open_slabs[size_class], &slab->link);
    return slab;
}

static void *take_block(struct slab *slab)
{
    void *block =
        slab->freed ? (void *)pop(&slab->freed) : (uint8_t *)(slab + 1) + (size_t)slab->touched++ * slab->block_size;

    if (++slab->used == slab->capacity)
        link_remove(&slab->link);
    freed_check_zeros(block, slab->block_size);
    return hand_out(block, slab->block_size);
}

static void *alloc_block(struct heap *base, size_t size)
{
    struct slab_heap *heap = CONTAINER_OF(base, struct slab_heap, heap);
    unsigned size_class;
    struct link *first;
    struct slab *slab;

    ASSERT(size > 0);
    if (size > SLAB_BLOCK_MAX)
        return alloc_large(heap, size);

    /* A free block has two words, and a tag covers 16 bytes. */
    if (UNLIKELY(size < sizeof(struct slab_block) || heap_guard.tag))
        size = ALIGN_UP(size, HEAP_ALIGNMENT);
    size_class = class_of(size);
    if (UNLIKELY(list_is_empty(&heap->open_slabs[size_class])))
        slab_heap_collect(heap);
    first = list_first(&heap->open_slabs[size_class]);
    if (LIKELY(first))
        return take_block(CONTAINER_OF(first, struct slab, link));

    /* Whole pages are better off as runs, which waste nothing. */
    if (size_of_class(size_class) % PAGE_SIZE == 0)
        return alloc_large(heap, size);
    slab = open_slab(heap, size_class);
    return slab ? take_block(slab) : NULL;
}

static void close_slab(struct slab_heap *heap, struct slab *slab)
{
    size_t pages = slab->pages;

    link_remove(&slab->link);
    while (slab->freed)
        pop(&slab->freed);
    for (size_t i = 0; i < pages; i++)
        *pages_word((uint8_t *)slab + i * PAGE_SIZE) = 0;
    release_run(heap, memset(slab, 0, sizeof *slab), pages);
}

/* Not so of a pointer into a block, nor of most that were freed before the slab's pages were cut anew. */
static bool was_handed_out(const struct slab *slab, const struct slab_block *block)
{
    uint32_t offset = (uint32_t)((uintptr_t)block - (uintptr_t)(slab + 1));

    return offset % slab->block_size == 0 && offset / slab->block_size < slab->touched;
}

static void free_own_block(struct slab_heap *heap, struct slab *slab, struct slab_block *block)
{
    HEAP_CHECK(was_handed_out(slab, block), FREE_OF_NO_BLOCK);
    ASSERT(slab->used > 0);
    push(&slab->freed, block);

    if (--slab->used == 0) {
        close_slab(heap, slab);
    } else if (!link_is_listed(&slab->link)) {
        /* Filling the fullest slabs first lets the others drain. */
        list_prepend(&heap->open_slabs[slab->size_class], &slab->link);
    }
}

void slab_heap_collect(struct slab_heap *heap)
{
    struct slab_block *returned;

    if (!atomic_load_explicit(&heap->returned, memory_order_relaxed))
        return;
    returned = atomic_exchange(&heap->returned, NULL);
    while (returned) {
        struct slab_block *block = pop(&returned);

        free_own_block(heap, (struct slab *)*pages_word(block), block);
    }
}

static bool claim(struct slab_heap *heap)
{
    return atomic_load(&heap->parked) && atomic_exchange(&heap->parked, false);
}

/* Follows every push and every parking. Each of those writes before this reads, all sequentially
 * consistent, so of a push and a parking that race, at least one sees the other. */
static void collect_if_parked(struct slab_heap *heap)
{
    while (atomic_load(&heap->returned) && claim(heap)) {
        slab_heap_collect(heap);
        atomic_store(&heap->parked, true);
    }
}

static void hand_back(struct slab_heap *owner, struct slab_block *block)
{
    struct slab_block *first = atomic_load_explicit(&owner->returned, memory_order_relaxed);

    do
        freed_link(block, first);
    while (!atomic_compare_exchange_weak(&owner->returned, &first, block));
    collect_if_parked(owner);
}

static size_t size_by_word(uintptr_t word)
{
    return word & WORD_RUN ? (word >> 1) * PAGE_SIZE : ((const struct slab *)word)->block_size;
}

static void free_block(struct heap *base, void *pointer)
{
    struct slab_heap *heap = CONTAINER_OF(base, struct slab_heap, heap);
    struct slab_block *block = without_tag(pointer);
    uintptr_t *place = pages_word(block);
    uintptr_t word = *place;
    struct slab *slab = (struct slab *)word;

    HEAP_CHECK(word != 0 && !freed_is_sealed(block), "double free");
    if (UNLIKELY(heap_guard.untag))
        heap_guard.untag(pointer, size_by_word(word));
    freed_wipe(block, size_by_word(word));

    if (word & WORD_RUN) {
        HEAP_CHECK((uintptr_t)block % PAGE_SIZE == 0, FREE_OF_NO_BLOCK);
        *place = 0;
        release_run(heap, block, word >> 1);
    } else if (LIKELY(slab->owner == heap)) {
        free_own_block(heap, slab, block);
    } else {
        hand_back(slab->owner, block);
    }
}

/* Room inside slabs is not counted, since only one size could use it. */
static size_t available_size(struct heap *heap)
{
    (void)heap;
    return pages_free_count() * PAGE_SIZE;
}

void slab_heap_init(struct slab_heap *heap, unsigned core_count)
{
    ASSERT(class_of(SLAB_BLOCK_MAX) == SLAB_CLASSES - 1);
    *heap = (struct slab_heap){
        .heap.alloc = alloc_block,
        .heap.free = free_block,
        .heap.available = available_size,
        .heap.capacity = pages_total_count() * PAGE_SIZE,
        .cached_pages_max = MIN(pages_total_count() / CACHE_DIVISOR / core_count, (size_t)CACHE_PAGES_MAX),
    };
    for (size_t i = 0; i < SLAB_CLASSES; i++)
        list_init(&heap->open_slabs[i]);
}

void slab_heap_park(struct slab_heap *heap)
{
    atomic_store(&heap->parked, true);
    collect_if_parked(heap);
}

void slab_heap_resume(struct slab_heap *heap)
{
    while (!claim(heap))
        spin_pause();
}

size_t slab_block_size(const void *block)
{
    return size_by_word(*pages_word(without_tag(block)));
}
