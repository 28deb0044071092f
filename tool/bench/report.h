/* Readings of the clock and of the broker's process, and the figures of a run as a table or as JSON. */
#pragma once

#include "tool/bench/plan.h"

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S  UINT64_C(1000000000)

struct reading {
    uint64_t time_ns;
    uint64_t own_cpu_ns;
    uint64_t broker_cpu_ns; /* these two are 0 without --pid */
    uint64_t broker_resident_bytes;
};

uint64_t report_clock_ns(void);
struct reading report_read(const struct plan *plan);

struct report {
    const struct plan *plan;
    bool has_figures;
};

void report_count(struct report *report, const char *key, const char *label, uint64_t count);
void report_number(struct report *report, const char *key, const char *label, double number);

/* The time, the rate and the CPU that `count` of some `unit` took. */
void report_cost(struct report *report, const char *unit, uint64_t count, struct reading start, struct reading end);
void report_end(struct report *report);
