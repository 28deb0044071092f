/* The clients of one edge, by slot. Pages come and go with their clients. Zeroed, it is empty. */
#pragma once

#include "base/heap.h"

#define ROSTER_PAGE_SLOTS 255u /* with its count, a page is a power of two in size */

struct client;

struct roster_page {
    size_t count;
    struct client *clients[ROSTER_PAGE_SLOTS];
};

struct roster {
    struct roster_page **pages;
    uint32_t page_capacity;
    uint32_t count;
};

/* Above every slot that is in use. */
static inline uint32_t roster_end(const struct roster *roster)
{
    return roster->page_capacity * ROSTER_PAGE_SLOTS;
}

static inline struct client *roster_get(const struct roster *roster, uint32_t slot)
{
    const struct roster_page *page = slot < roster_end(roster) ? roster->pages[slot / ROSTER_PAGE_SLOTS] : NULL;

    return page ? page->clients[slot % ROSTER_PAGE_SLOTS] : NULL;
}

/* The slot is free. False without memory. */
MUST_USE bool roster_put(struct roster *roster, struct heap *heap, uint32_t slot, struct client *client);
void roster_remove(struct roster *roster, struct heap *heap, uint32_t slot);
