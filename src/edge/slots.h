/* Numbers an edge's connections densely, so that a note finds its connection by index.
 *
 * Slots come in pages, and the lowest page with room is filled first. A page is freed when it
 * empties, so a crowd that has left costs almost nothing. Its members share one timer.
 */
#pragma once

#include "base/heap.h"
#include "base/timer.h"

#define SLOTS_PER_PAGE 61u /* with its timer, a page is a power of two in size */

struct slot_page {
    struct timer timer; /* cancelled when the page is freed */
    void *members[SLOTS_PER_PAGE];
};

struct slot_shelf {
    struct slot_page *page; /* NULL while it is empty */
    uint64_t used;
};

/* Zeroed, it is empty. */
struct slots {
    struct slot_shelf *shelves;
    uint32_t page_count;
    uint32_t first_with_room; /* no page before this one has any */
    uint32_t count;
};

MUST_USE bool slots_add(struct slots *slots, struct heap *heap, void *member, uint32_t *slot);
void slots_remove(struct slots *slots, struct heap *heap, uint32_t slot);

/* All members must have been removed. */
void slots_destroy(struct slots *slots, struct heap *heap);

static inline uint32_t slots_end(const struct slots *slots)
{
    return slots->page_count * SLOTS_PER_PAGE;
}

static inline struct slot_page *slots_page_of(const struct slots *slots, uint32_t slot)
{
    return slot < slots_end(slots) ? slots->shelves[slot / SLOTS_PER_PAGE].page : NULL;
}

/* NULL if the slot is free. */
static inline void *slots_find(const struct slots *slots, uint32_t slot)
{
    const struct slot_page *page = slots_page_of(slots, slot);

    return page ? page->members[slot % SLOTS_PER_PAGE] : NULL;
}
