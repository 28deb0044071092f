/* Putting things in order. */
#pragma once

#include "base/bytes.h"

/* Below, at or above 0, as memcmp. A run of bytes comes before the longer ones that start with it. */
static inline int order_of_bytes(struct bytes a, struct bytes b)
{
    size_t shared = MIN(a.size, b.size);
    int order = shared > 0 ? memcmp(a.data, b.data, shared) : 0;

    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

/* Sorts pointers by what they point to, in O(n log n) and with no memory. Equal ones end in any order. */
void order_sort(const void **items, size_t count, int (*compare)(const void *a, const void *b));
