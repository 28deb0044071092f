/* Free runs are kept in lists by the power of two below their length, and their links live in their first page.
 *
 * Each page has a tag. That of a free run's first and last page is the run's length, and that of an
 * allocated page is 0. So a freed run finds its free neighbours at once. Tags inside a free run are
 * never read, so boot need not touch them, and takes no longer with more RAM.
 */
#include "kernel/memory/pages.h"

#include <string.h>

#include "base/list.h"
#include "kernel/spinlock.h"

#define ZONES_MAX       64
#define ZONE_PAGES_MAX  ((size_t)UINT32_MAX)
#define ORDERS          32
#define NEAR_FITS_TRIED 8

/* One stretch of RAM. */
struct zone {
    uint8_t *start;
    size_t count;
    uintptr_t *words;
    uint32_t *tags;
};

struct run {
    struct link link;
    size_t count;
};

static struct spinlock lock;
static struct zone zones[ZONES_MAX]; /* the largest first */
static unsigned zone_count;
static struct list orders[ORDERS];
static size_t total_count;
static _Atomic size_t free_count;

static unsigned order_of(size_t count)
{
    return 63 - (unsigned)__builtin_clzll(count);
}

static struct zone *zone_of(const void *address, size_t *index)
{
    for (struct zone *zone = zones;; zone++) {
        ASSERT(zone < zones + zone_count);
        *index = ((uintptr_t)address - (uintptr_t)zone->start) / PAGE_SIZE;
        if (*index < zone->count)
            return zone;
    }
}

static struct run *run_at(const struct zone *zone, size_t index)
{
    return (struct run *)(void *)(zone->start + index * PAGE_SIZE);
}

static void add_run(struct zone *zone, size_t index, size_t count)
{
    struct run *run = run_at(zone, index);

    zone->tags[index] = (uint32_t)count;
    zone->tags[index + count - 1] = (uint32_t)count;
    run->count = count;
    list_prepend(&orders[order_of(count)], &run->link);
}

static struct run *first_fit(unsigned order, size_t count, size_t tries)
{
    LIST_FOR_EACH (link, &orders[order]) {
        struct run *run = CONTAINER_OF(link, struct run, link);

        if (run->count >= count)
            return run;
        if (--tries == 0)
            break;
    }
    return NULL;
}

/* Any run of a higher order fits. The request's own order is searched to its end only as a last resort. */
static struct run *find_run(size_t count)
{
    struct run *run = NULL;

    for (unsigned order = order_of(count); !run && order < ORDERS; order++)
        run = first_fit(order, count, NEAR_FITS_TRIED);
    return run ? run : first_fit(order_of(count), count, SIZE_MAX);
}

static void take_from(struct run *run, size_t count)
{
    size_t index;
    struct zone *zone = zone_of(run, &index);

    link_remove(&run->link);
    if (run->count > count)
        add_run(zone, index + count, run->count - count);
    memset(&zone->tags[index], 0, count * sizeof zone->tags[0]);
    memset(&zone->words[index], 0, count * sizeof zone->words[0]);
    free_count -= count;
}

void *pages_alloc(size_t count)
{
    struct run *run;

    ASSERT(count > 0);
    if (count > MIN(pages_free_count(), ZONE_PAGES_MAX))
        return NULL;

    spinlock_acquire(&lock);
    run = find_run(count);
    if (run)
        take_from(run, count);
    spinlock_release(&lock);
    return run;
}

void *pages_alloc_zeroed(size_t count)
{
    void *start = pages_alloc(count);

    return start ? memset(start, 0, count * PAGE_SIZE) : NULL;
}

void *pages_alloc_aligned(size_t count, size_t alignment)
{
    size_t slack = alignment / PAGE_SIZE - 1;
    uint8_t *run = pages_alloc(count + slack);
    uint8_t *start;
    size_t before;

    if (!run)
        return NULL;
    start = ALIGN_UP(run, alignment);
    before = (size_t)(start - run) / PAGE_SIZE;
    if (before > 0)
        pages_free(run, before);
    if (before < slack)
        pages_free(start + count * PAGE_SIZE, slack - before);
    return memset(start, 0, count * PAGE_SIZE);
}

void pages_free(void *start, size_t count)
{
    size_t index;
    struct zone *zone = zone_of(start, &index);
    size_t end = index + count;
    size_t before;
    size_t after;

    ASSERT(start == run_at(zone, index) && count > 0 && count <= zone->count - index);

    spinlock_acquire(&lock);
    ASSERT(zone->tags[index] == 0 && zone->tags[end - 1] == 0);
    zone->tags[index] = 1; /* even if it ends up inside a run, so that a second free is caught */
    before = index > 0 ? zone->tags[index - 1] : 0;
    after = end < zone->count ? zone->tags[end] : 0;
    if (before > 0)
        link_remove(&run_at(zone, index - before)->link);
    if (after > 0)
        link_remove(&run_at(zone, end)->link);
    add_run(zone, index - before, before + count + after);
    free_count += count;
    spinlock_release(&lock);
}

size_t pages_free_count(void)
{
    return atomic_load_explicit(&free_count, memory_order_relaxed);
}

size_t pages_total_count(void)
{
    return total_count;
}

uintptr_t *pages_word(const void *address)
{
    size_t index;
    struct zone *zone = zone_of(address, &index);

    return &zone->words[index];
}

void pages_add(void *start, size_t count)
{
    size_t overhead = pages_for(count * (sizeof(uintptr_t) + sizeof(uint32_t)));
    struct zone zone = {.start = (uint8_t *)start + overhead * PAGE_SIZE, .words = start};
    unsigned place;

    if (count <= overhead || zone_count == ZONES_MAX)
        return;
    zone.count = MIN(count - overhead, ZONE_PAGES_MAX);
    zone.tags = (uint32_t *)(zone.words + zone.count);

    for (unsigned order = 0; zone_count == 0 && order < ORDERS; order++)
        list_init(&orders[order]);
    for (place = zone_count++; place > 0 && zones[place - 1].count < zone.count; place--)
        zones[place] = zones[place - 1];
    zones[place] = zone;

    add_run(&zones[place], 0, zone.count);
    total_count += zone.count;
    free_count += zone.count;
}
