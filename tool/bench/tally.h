/* What one subscriber has seen of one publisher's messages, which are numbered from 0.
 *
 * A zeroed tally is empty. It takes memory only once a number is skipped.
 */
#pragma once

#include "base/heap.h"

/* A message that this many others have overtaken is lost, and counts as a duplicate if it still comes. */
#define TALLY_HORIZON 65536u

enum tally_verdict {
    TALLY_IN_ORDER, /* though some before it may be missing */
    TALLY_REORDERED,
    TALLY_DUPLICATE,
    TALLY_NO_MEMORY,
    TALLY_VERDICTS,
};

struct tally {
    uint32_t next;    /* one above the highest so far */
    uint8_t *missing; /* a ring of TALLY_HORIZON bits */
};

/* `number` is below UINT32_MAX. */
enum tally_verdict tally_add(struct tally *tally, struct heap *heap, uint32_t number);
void tally_clear(struct tally *tally, struct heap *heap);
