#include "kernel/entropy/jitter.h"

#include <string.h>

#define STEPS_MIN 64u
#define STEPS_MAX 4096u

/* The cutoffs for one bit a sample and a false alarm in 2^20 (SP 800-90B, 4.4.1 and table 2). */
#define REPETITION_CUTOFF 21
#define PROPORTION_WINDOW 512
#define PROPORTION_CUTOFF 311

#define LAG_MAX 128

/* The widest that the 99% confidence interval of 6.3.1 gets over a round: 2.576 * sqrt(1024 / 4). */
#define CONFIDENCE_MARGIN 42

/* Estimates are in eighths of a bit. The factor is 2^(-1/8), times 2^16 and rounded down. */
#define EIGHTHS       8u
#define FRACTION_BITS 16
#define EIGHTH_FACTOR 60096u

void jitter_init(struct jitter *jitter, uint64_t (*counter)(void))
{
    memset(jitter, 0, sizeof *jitter);
    jitter->counter = counter;
    jitter->steps = STEPS_MIN;
}

/* 4.4.1: the source is stuck on one value. */
static bool repeats(const uint32_t *samples)
{
    unsigned run = 1;

    for (size_t i = 1; i < JITTER_SAMPLES && run < REPETITION_CUTOFF; i++)
        run = samples[i] == samples[i - 1] ? run + 1 : 1;
    return run >= REPETITION_CUTOFF;
}

/* 4.4.2: one value has become too common. */
static bool is_lopsided(const uint32_t *samples)
{
    for (size_t start = 0; start < JITTER_SAMPLES; start += PROPORTION_WINDOW) {
        unsigned count = 0;

        for (size_t i = start; i < start + PROPORTION_WINDOW; i++)
            count += samples[i] == samples[start];
        if (count >= PROPORTION_CUTOFF)
            return true;
    }
    return false;
}

/* How often the best constant guess is right (6.3.1), about the samples or their differences of some
 * order; those expose a drift. Values are told apart modulo a prime, so that a counter which moves in
 * steps of 2^n loses nothing. Values that fall together only lower the estimate. */
static unsigned most_common_hits(const uint32_t *samples, unsigned order)
{
    uint16_t counts[251] = {0};
    unsigned most = 0;

    for (size_t i = order; i < JITTER_SAMPLES; i++) {
        uint32_t value = samples[i];

        if (order == 1)
            value -= samples[i - 1];
        if (order == 2)
            value -= 2 * samples[i - 1] - samples[i - 2];
        counts[value % ARRAY_SIZE(counts)]++;
        most = MAX(most, (unsigned)counts[value % ARRAY_SIZE(counts)]);
    }
    return most + order;
}

/* How often the best guess of "the same as N samples ago" is right, after 6.3.8; that exposes a period. */
static unsigned lag_hits(const uint32_t *samples)
{
    unsigned most = 0;

    for (unsigned lag = 1; lag <= LAG_MAX; lag++) {
        unsigned hits = 0;

        for (size_t i = lag; i < JITTER_SAMPLES; i++)
            hits += samples[i] == samples[i - lag];
        most = MAX(most, hits * JITTER_SAMPLES / (JITTER_SAMPLES - lag));
    }
    return most;
}

/* -log2(hits / JITTER_SAMPLES), rounded down, and at most the one bit that the health tests assume. */
static unsigned min_entropy_eighths(unsigned hits)
{
    uint64_t bound = (uint64_t)JITTER_SAMPLES << FRACTION_BITS;

    for (unsigned eighths = 0; eighths < EIGHTHS; eighths++) {
        bound = bound * EIGHTH_FACTOR >> FRACTION_BITS;
        if (((uint64_t)hits << FRACTION_BITS) > bound)
            return eighths;
    }
    return EIGHTHS;
}

unsigned jitter_assess(const uint32_t samples[JITTER_SAMPLES])
{
    unsigned hits;

    if (repeats(samples) || is_lopsided(samples))
        return 0;

    hits = lag_hits(samples);
    for (unsigned order = 0; order <= 2; order++)
        hits = MAX(hits, most_common_hits(samples, order));
    return min_entropy_eighths(hits + CONFIDENCE_MARGIN) * JITTER_SAMPLES / EIGHTHS;
}

/* The same instructions every time, so that what varies is the hardware: caches, buses and the host. */
static void walk(struct jitter *jitter)
{
    volatile uint8_t *memory = jitter->memory;

    for (unsigned i = 0; i < jitter->steps; i++) {
        jitter->position = jitter->position * 1664525 + 1013904223; /* a generator of full period */
        memory[(jitter->position >> 16) % sizeof jitter->memory]++;
    }
}

unsigned jitter_round(struct jitter *jitter)
{
    unsigned bits;

    for (size_t i = 0; i < JITTER_SAMPLES; i++) {
        uint64_t start = jitter->counter();

        walk(jitter);
        jitter->samples[i] = (uint32_t)(jitter->counter() - start);
    }

    bits = jitter_assess(jitter->samples);
    if (bits < JITTER_SAMPLES / 2)
        jitter->steps = MIN(2 * jitter->steps, STEPS_MAX);
    return bits;
}
