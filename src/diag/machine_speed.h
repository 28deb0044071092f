/* How fast one core and its memory are. */
#pragma once

#include "diag/report.h"
#include "diag/stopwatch.h"

#define CHAIN_LENGTH 128

/* Each runs `rounds` times CHAIN_LENGTH instructions, of which every one waits for the one before. */
struct chains {
    void (*simple)(uint64_t rounds);  /* one cycle each, on every processor */
    void (*awkward)(uint64_t rounds); /* up to three cycles on a processor, and many more in an emulator */
};

/* Sets the clock, or why it is not measurable. */
void diag_measure_clock(struct diag_cpu *cpu, struct stopwatch *stopwatch, const struct chains *chains);

/* Overwrites `memory`, which is aligned and should be larger than the caches. Under 2 MiB, nothing is measured. */
void diag_measure_memory(struct diag_memory *result, struct stopwatch *stopwatch, void *memory, size_t size);
