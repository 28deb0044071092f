#include "kernel/firmware/ranges.h"

#include <string.h>

static void delete_at(struct ranges *set, unsigned index)
{
    set->count--;
    memmove(&set->at[index], &set->at[index + 1], (set->count - index) * sizeof set->at[0]);
}

/* `range` touches none of the others. */
static bool insert(struct ranges *set, struct range range)
{
    bool fits = set->count < RANGES_MAX;
    unsigned index;

    if (!fits) {
        unsigned smallest = 0;

        for (index = 1; index < set->count; index++) {
            if (range_size(set->at[index]) < range_size(set->at[smallest]))
                smallest = index;
        }
        if (range_size(range) <= range_size(set->at[smallest]))
            return false;
        delete_at(set, smallest);
    }
    for (index = set->count++; index > 0 && set->at[index - 1].start > range.start; index--)
        set->at[index] = set->at[index - 1];
    set->at[index] = range;
    return fits;
}

bool ranges_add(struct ranges *set, struct range range)
{
    if (range.start >= range.end)
        return true;
    for (unsigned index = set->count; index-- > 0;) {
        struct range old = set->at[index];

        if (old.start <= range.end && range.start <= old.end) {
            range = (struct range){MIN(old.start, range.start), MAX(old.end, range.end)};
            delete_at(set, index);
        }
    }
    return insert(set, range);
}

void ranges_remove(struct ranges *set, struct range range)
{
    struct range below = {0};
    struct range above = {0};

    if (range.start >= range.end)
        return;
    for (unsigned index = set->count; index-- > 0;) {
        struct range old = set->at[index];

        if (old.start >= range.end || range.start >= old.end)
            continue;
        if (old.start < range.start)
            below = (struct range){old.start, range.start};
        if (old.end > range.end)
            above = (struct range){range.end, old.end};
        delete_at(set, index);
    }
    ranges_add(set, below);
    ranges_add(set, above);
}

bool ranges_contain(const struct ranges *set, struct range range)
{
    for (unsigned index = 0; index < set->count; index++) {
        if (set->at[index].start <= range.start && range.end <= set->at[index].end)
            return true;
    }
    return false;
}

uint64_t ranges_total(const struct ranges *set)
{
    uint64_t total = 0;

    for (unsigned index = 0; index < set->count; index++)
        total += range_size(set->at[index]);
    return total;
}
