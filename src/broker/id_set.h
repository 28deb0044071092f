/* A set of packet identifiers. A zeroed set is empty and holds no memory.
 *
 * It is a sorted array. Clients count upwards and finish in order, so the usual changes are at its ends.
 */
#pragma once

#include "base/buffer.h"

struct id_set {
    struct buffer ids;
};

static inline size_t id_set_count(const struct id_set *set)
{
    return buffer_size(&set->ids) / sizeof(uint16_t);
}

bool id_set_contains(const struct id_set *set, uint16_t id);

/* `id` is not in the set. False without memory. */
MUST_USE bool id_set_add(struct id_set *set, struct heap *heap, uint16_t id);

/* False if it was not in the set. */
bool id_set_remove(struct id_set *set, struct heap *heap, uint16_t id);

static inline void id_set_clear(struct id_set *set, struct heap *heap)
{
    buffer_clear(&set->ids, heap);
}
