/* Small blocks from malloc that one thread has freed, kept for its next allocations. A zeroed set is empty.
 *
 * Queued messages come and go by the thousand. The C library keeps only a few of each size at hand, and spends a
 * quarter of the broker's time merging and splitting the rest.
 */
#pragma once

#include "base/base.h"

#define SPARE_STEP    16
#define SPARE_CLASSES 32

struct spare {
    struct spare *next;
    size_t size;
};

struct spares {
    struct spare *classes[SPARE_CLASSES];
    size_t bytes;
};

/* The blocks of a class have the sizes that malloc gives: a multiple of the step, less its header. */
static inline size_t spares_class_of(size_t size)
{
    return (size + sizeof(size_t) - 1) / SPARE_STEP;
}

/* NULL if there is none that is large enough. */
static inline struct spare *spares_take(struct spares *spares, size_t size)
{
    size_t class = MAX(spares_class_of(size), (size_t)1);
    struct spare *spare = class < SPARE_CLASSES ? spares->classes[class] : NULL;

    if (!spare || spare->size < size)
        return NULL;
    spares->classes[class] = spare->next;
    spares->bytes -= spare->size;
    return spare;
}

/* False if the caller has to free it. */
static inline bool spares_keep(struct spares *spares, void *block, size_t size, size_t most_bytes)
{
    size_t class = spares_class_of(size);
    struct spare *spare = block;

    if (size < sizeof *spare || class >= SPARE_CLASSES || spares->bytes + size > most_bytes)
        return false;
    *spare = (struct spare){spares->classes[class], size};
    spares->classes[class] = spare;
    spares->bytes += size;
    return true;
}
