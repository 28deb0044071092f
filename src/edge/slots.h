/* Numbers an edge's connections densely, so that a note finds its connection by index.
 *
 * Slots come in pages, and the lowest page with room is filled first. A page is freed when it
 * empties, so a crowd that has left costs almost nothing.
 */
#pragma once

#include "base/heap.h"

#define SLOTS_PER_PAGE 64u

struct slot_page {
    void **members; /* NULL while the page is empty */
    uint64_t used;
};

/* Zeroed, it is empty. */
struct slots {
    struct slot_page *pages;
    uint32_t page_count;
    uint32_t first_with_room; /* no page before this one has any */
};

MUST_USE bool slots_add(struct slots *slots, struct heap *heap, void *member, uint32_t *slot);
void slots_remove(struct slots *slots, struct heap *heap, uint32_t slot);

/* All members must have been removed. */
void slots_destroy(struct slots *slots, struct heap *heap);

static inline uint32_t slots_end(const struct slots *slots)
{
    return slots->page_count * SLOTS_PER_PAGE;
}

/* NULL if the slot is free. */
static inline void *slots_find(const struct slots *slots, uint32_t slot)
{
    void **members = slot < slots_end(slots) ? slots->pages[slot / SLOTS_PER_PAGE].members : NULL;

    return members ? members[slot % SLOTS_PER_PAGE] : NULL;
}
