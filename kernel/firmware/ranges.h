/* A set of physical addresses, kept as sorted ranges that neither overlap nor touch. Zeroed, it is empty. */
#pragma once

#include "base/base.h"

#define RANGES_MAX 64

/* All that four levels of page tables can name on both CPUs; UEFI puts devices that high. Sums of addresses
 * below it cannot overflow. */
#define PHYSICAL_LIMIT (UINT64_C(1) << 48)

struct range {
    uint64_t start;
    uint64_t end; /* exclusive */
};

struct ranges {
    struct range at[RANGES_MAX];
    unsigned count;
};

/* Cut off at PHYSICAL_LIMIT. */
static inline struct range range_of(uint64_t start, uint64_t size)
{
    start = MIN(start, PHYSICAL_LIMIT);
    return (struct range){start, start + MIN(size, PHYSICAL_LIMIT - start)};
}

static inline uint64_t range_size(struct range range)
{
    return range.end - range.start;
}

/* A set that outgrows its table loses its smallest range, and ranges_add then returns false. */
bool ranges_add(struct ranges *set, struct range range);
void ranges_remove(struct ranges *set, struct range range);

bool ranges_contain(const struct ranges *set, struct range range);
uint64_t ranges_total(const struct ranges *set);
