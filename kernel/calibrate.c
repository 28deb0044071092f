/* A stop can spoil a round in two ways. Inside a reading it makes the two counters disagree about
 * when that reading was, so each reading is the tightest of several. Between readings it may hide
 * a wrap of the reference, which makes the result too high by a chance amount; so a result counts
 * once the lowest two agree.
 */
#include "kernel/calibrate.h"

#include "base/instant.h"

#define READINGS        8
#define ROUNDS_MAX      200
#define STILL_POLLS_MAX 100000
#define AGREEMENT       1000 /* to one part in this many */

struct reading {
    uint64_t unknown;
    uint64_t reference;
};

static struct reading take_reading(const struct calibration *calibration)
{
    struct reading best = {0};
    uint64_t best_width = UINT64_MAX;

    for (unsigned attempt = 0; attempt < READINGS; attempt++) {
        uint64_t before = calibration->read_unknown();
        uint64_t reference = calibration->read_reference();
        uint64_t width = calibration->read_unknown() - before;

        if (width < best_width) {
            best_width = width;
            best = (struct reading){before + width / 2, reference};
        }
    }
    return best;
}

/* False if the reference stands still. */
static bool wait_for_ticks(const struct calibration *calibration, uint64_t start, uint64_t ticks)
{
    for (unsigned still = 0; still < STILL_POLLS_MAX;) {
        uint64_t passed = (calibration->read_reference() - start) & calibration->reference_mask;

        if (passed >= ticks)
            return true;
        still += passed == 0;
    }
    return false;
}

/* UINT64_MAX for a round that is plainly spoilt. */
static uint64_t measure(const struct calibration *calibration)
{
    uint64_t wanted = calibration->reference_hz * calibration->round_ms / MS_PER_S;
    struct reading start = take_reading(calibration);
    struct reading end;
    uint64_t ticks;
    uint64_t product;

    if (!wait_for_ticks(calibration, start.reference, wanted))
        return 0;
    end = take_reading(calibration);
    ticks = (end.reference - start.reference) & calibration->reference_mask;
    if (ticks == 0 || ticks < wanted ||
        __builtin_mul_overflow(end.unknown - start.unknown, calibration->reference_hz, &product))
        return UINT64_MAX;
    return product / ticks;
}

uint64_t calibrate_hz(const struct calibration *calibration)
{
    uint64_t lowest = UINT64_MAX;

    for (unsigned round = 0; round < ROUNDS_MAX && lowest > 0; round++) {
        uint64_t hz = measure(calibration);
        uint64_t difference = MAX(hz, lowest) - MIN(hz, lowest);

        lowest = MIN(hz, lowest);
        if (hz != UINT64_MAX && difference <= lowest / AGREEMENT)
            return lowest + difference / 2;
    }
    return lowest == UINT64_MAX ? 0 : lowest;
}
