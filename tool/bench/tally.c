#include "tool/bench/tally.h"

#include <limits.h>

/* Returns what the bit was. */
static bool set_missing(struct tally *tally, uint32_t number, bool missing)
{
    uint8_t *byte = &tally->missing[number % TALLY_HORIZON / CHAR_BIT];
    uint8_t bit = (uint8_t)(1u << number % CHAR_BIT);
    bool was_missing = *byte & bit;

    *byte = missing ? *byte | bit : *byte & ~bit;
    return was_missing;
}

enum tally_verdict tally_add(struct tally *tally, struct heap *heap, uint32_t number)
{
    if (LIKELY(number == tally->next && !tally->missing)) {
        tally->next++;
        return TALLY_IN_ORDER;
    }
    if (number < tally->next) {
        bool is_remembered = tally->missing && tally->next - number <= TALLY_HORIZON;

        return is_remembered && set_missing(tally, number, false) ? TALLY_REORDERED : TALLY_DUPLICATE;
    }
    if (!tally->missing)
        tally->missing = heap_alloc_zeroed(heap, TALLY_HORIZON / CHAR_BIT);
    if (!tally->missing)
        return TALLY_NO_MEMORY;
    for (uint32_t skipped = number - MIN(number - tally->next, TALLY_HORIZON); skipped < number; skipped++)
        set_missing(tally, skipped, true);
    set_missing(tally, number, false);
    tally->next = number + 1;
    return TALLY_IN_ORDER;
}

void tally_clear(struct tally *tally, struct heap *heap)
{
    heap_free(heap, tally->missing);
    *tally = (struct tally){0};
}
