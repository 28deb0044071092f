/* Counts of 64-bit values, in buckets that are under 1% wide. A zeroed histogram is empty. */
#pragma once

#include "base/base.h"

#define HISTOGRAM_PRECISION_BITS 7

struct histogram {
    uint64_t total;
    uint64_t counts[(64 - HISTOGRAM_PRECISION_BITS + 1) << HISTOGRAM_PRECISION_BITS];
};

void histogram_add(struct histogram *histogram, uint64_t value);

/* The value that so many thousandths of all do not exceed, rounded up to the end of its bucket. 0 if it is empty. */
uint64_t histogram_quantile(const struct histogram *histogram, unsigned thousandths);
