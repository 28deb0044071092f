#include "edge/slots.h"

#define MIN_PAGES 16u
#define ALL_USED  ((UINT64_C(1) << SLOTS_PER_PAGE) - 1)

static bool grow(struct slots *slots, struct heap *heap)
{
    uint32_t page_count = MAX(2 * slots->page_count, MIN_PAGES);
    struct slot_shelf *shelves = heap_alloc_zeroed(heap, page_count * sizeof *shelves);

    if (!shelves)
        return false;
    bytes_copy(shelves, BYTES(slots->shelves, slots->page_count * sizeof *shelves));
    heap_free(heap, slots->shelves);
    slots->shelves = shelves;
    slots->page_count = page_count;
    return true;
}

bool slots_add(struct slots *slots, struct heap *heap, void *member, uint32_t *slot)
{
    while (slots->first_with_room < slots->page_count && slots->shelves[slots->first_with_room].used == ALL_USED)
        slots->first_with_room++;
    if (slots->first_with_room == slots->page_count && !grow(slots, heap))
        return false;

    struct slot_shelf *shelf = &slots->shelves[slots->first_with_room];
    unsigned index = (unsigned)__builtin_ctzll(~shelf->used);

    if (!shelf->page)
        shelf->page = HEAP_NEW(heap, struct slot_page);
    if (!shelf->page)
        return false;
    shelf->page->members[index] = member;
    shelf->used |= UINT64_C(1) << index;
    slots->count++;
    *slot = slots->first_with_room * SLOTS_PER_PAGE + index;
    return true;
}

void slots_remove(struct slots *slots, struct heap *heap, uint32_t slot)
{
    struct slot_shelf *shelf = &slots->shelves[slot / SLOTS_PER_PAGE];

    shelf->page->members[slot % SLOTS_PER_PAGE] = NULL;
    shelf->used &= ~(UINT64_C(1) << slot % SLOTS_PER_PAGE);
    if (shelf->used == 0) {
        timer_cancel(&shelf->page->timer);
        heap_free(heap, shelf->page);
        shelf->page = NULL;
    }
    slots->first_with_room = MIN(slots->first_with_room, slot / SLOTS_PER_PAGE);
    if (--slots->count == 0 && slots->page_count > MIN_PAGES)
        slots_destroy(slots, heap);
}

void slots_destroy(struct slots *slots, struct heap *heap)
{
    heap_free(heap, slots->shelves);
    *slots = (struct slots){0};
}
