/* Measures how fast a counter runs, against one whose rate is known, on a vCPU that the host may stop
 * at any moment and for any time. Touches no CPU itself. */
#pragma once

#include "base/base.h"

struct calibration {
    uint64_t (*read_unknown)(void);   /* counts up, and does not wrap */
    uint64_t (*read_reference)(void); /* counts up */
    uint64_t reference_mask;          /* the bits of it that count */
    uint64_t reference_hz;
    unsigned round_ms; /* it takes two rounds if nothing disturbs it; well below the reference's period */
};

/* 0 if either counter stands still. */
uint64_t calibrate_hz(const struct calibration *calibration);
