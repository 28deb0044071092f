/* Putting bytes in order. */
#pragma once

#include "base/bytes.h"

/* Below, at or above 0, as memcmp. A run of bytes comes before the longer ones that start with it. */
static inline int order_of_bytes(struct bytes a, struct bytes b)
{
    size_t shared = MIN(a.size, b.size);
    int order = shared > 0 ? memcmp(a.data, b.data, shared) : 0;

    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}
