/* A place in src/ that asks for memory. sites.h makes them, and failures.c decides when they fail. */
#pragma once

#include "base/heap.h"

struct allocation_site {
    const char *file;
    const char *allocator;
    unsigned line;
    unsigned failures_in_node;
    unsigned failures_elsewhere;
};

/* `heap` is NULL if the site does not name one. */
bool allocation_site_fails(struct allocation_site *site, const struct heap *heap);
