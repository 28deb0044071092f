#include "broker/roster.h"

static bool reach_page(struct roster *roster, struct heap *heap, uint32_t index)
{
    uint32_t capacity = MAX(index + 1, 2 * roster->page_capacity);
    struct roster_page **pages;

    if (index < roster->page_capacity)
        return true;
    pages = heap_alloc_zeroed(heap, capacity * sizeof *pages);
    if (!pages)
        return false;
    bytes_copy(pages, BYTES(roster->pages, roster->page_capacity * sizeof *pages));
    heap_free(heap, roster->pages);
    roster->pages = pages;
    roster->page_capacity = capacity;
    return true;
}

static void free_if_empty(struct roster *roster, struct heap *heap)
{
    if (roster->count > 0)
        return;
    heap_free(heap, roster->pages);
    *roster = (struct roster){0};
}

bool roster_put(struct roster *roster, struct heap *heap, uint32_t slot, struct client *client)
{
    struct roster_page **page;

    if (!reach_page(roster, heap, slot / ROSTER_PAGE_SLOTS))
        return false;
    page = &roster->pages[slot / ROSTER_PAGE_SLOTS];
    if (!*page)
        *page = HEAP_NEW(heap, struct roster_page);
    if (!*page) {
        free_if_empty(roster, heap);
        return false;
    }
    (*page)->clients[slot % ROSTER_PAGE_SLOTS] = client;
    (*page)->count++;
    roster->count++;
    return true;
}

void roster_remove(struct roster *roster, struct heap *heap, uint32_t slot)
{
    struct roster_page **page = &roster->pages[slot / ROSTER_PAGE_SLOTS];

    (*page)->clients[slot % ROSTER_PAGE_SLOTS] = NULL;
    if (--(*page)->count == 0) {
        heap_free(heap, *page);
        *page = NULL;
    }
    roster->count--;
    free_if_empty(roster, heap);
}
