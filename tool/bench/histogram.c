/* A bucket's index is a floating-point number: how far the value was shifted, then the bits that are left. */
#include "tool/bench/histogram.h"

#define BUCKETS_PER_DOUBLING (1u << HISTOGRAM_PRECISION_BITS)

void histogram_add(struct histogram *histogram, uint64_t value)
{
    unsigned shift = 63 - HISTOGRAM_PRECISION_BITS - (unsigned)__builtin_clzll(value | BUCKETS_PER_DOUBLING);

    histogram->counts[(size_t)shift * BUCKETS_PER_DOUBLING + (value >> shift)]++;
    histogram->total++;
}

static uint64_t end_of_bucket(size_t index)
{
    size_t shift = MAX(index / BUCKETS_PER_DOUBLING, (size_t)1) - 1;

    return ((uint64_t)(index - shift * BUCKETS_PER_DOUBLING + 1) << shift) - 1;
}

uint64_t histogram_quantile(const struct histogram *histogram, unsigned thousandths)
{
    uint64_t wanted = (histogram->total * thousandths + 999) / 1000;
    size_t index = 0;

    for (uint64_t seen = histogram->counts[0]; seen < wanted; seen += histogram->counts[index])
        index++;
    return end_of_bucket(index);
}
