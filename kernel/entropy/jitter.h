/* Entropy from the jitter in how long the CPU takes over a short walk through memory.
 *
 * It is the source of last resort, so it is judged harshly. Each round must pass the health tests of
 * SP 800-90B, its entropy is the lowest of several estimates and never above one bit a sample, and
 * the pool credits a quarter of that.
 */
#pragma once

#include "base/base.h"

#define JITTER_SAMPLES 1024 /* a round is as long as a start-up test must be (SP 800-90B, 4.3) */

struct jitter {
    uint64_t (*counter)(void); /* the finest that the CPU has */
    unsigned steps;            /* of each walk */
    uint32_t position;
    uint32_t samples[JITTER_SAMPLES];
    uint8_t memory[16 * KIB];
};

void jitter_init(struct jitter *jitter, uint64_t (*counter)(void));

/* Fills `samples`, and returns their estimated entropy in bits. After a poor round the walks grow
 * longer, since the counter may have been too coarse to see them vary. */
unsigned jitter_round(struct jitter *jitter);

/* The estimated entropy in bits, or 0 if a health test fails. */
unsigned jitter_assess(const uint32_t samples[JITTER_SAMPLES]);
