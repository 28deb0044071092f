#include "edge/slots.h"

static bool grow(struct slots *slots, struct heap *heap)
{
    uint32_t page_count = MAX(2 * slots->page_count, 16u);
    struct slot_page *pages = heap_alloc_zeroed(heap, page_count * sizeof *pages);

    if (!pages)
        return false;
    bytes_copy(pages, BYTES(slots->pages, slots->page_count * sizeof *pages));
    heap_free(heap, slots->pages);
    slots->pages = pages;
    slots->page_count = page_count;
    return true;
}

bool slots_add(struct slots *slots, struct heap *heap, void *member, uint32_t *slot)
{
    while (slots->first_with_room < slots->page_count && slots->pages[slots->first_with_room].used == UINT64_MAX)
        slots->first_with_room++;
    if (slots->first_with_room == slots->page_count && !grow(slots, heap))
        return false;

    struct slot_page *page = &slots->pages[slots->first_with_room];
    unsigned index = (unsigned)__builtin_ctzll(~page->used);

    if (!page->members)
        page->members = heap_alloc_zeroed(heap, SLOTS_PER_PAGE * sizeof *page->members);
    if (!page->members)
        return false;
    page->members[index] = member;
    page->used |= UINT64_C(1) << index;
    *slot = slots->first_with_room * SLOTS_PER_PAGE + index;
    return true;
}

void slots_remove(struct slots *slots, struct heap *heap, uint32_t slot)
{
    struct slot_page *page = &slots->pages[slot / SLOTS_PER_PAGE];

    page->members[slot % SLOTS_PER_PAGE] = NULL;
    page->used &= ~(UINT64_C(1) << slot % SLOTS_PER_PAGE);
    if (page->used == 0) {
        heap_free(heap, page->members);
        page->members = NULL;
    }
    slots->first_with_room = MIN(slots->first_with_room, slot / SLOTS_PER_PAGE);
}

void slots_destroy(struct slots *slots, struct heap *heap)
{
    heap_free(heap, slots->pages);
    *slots = (struct slots){0};
}
