/* All that portable code knows of the world. There is one for each core, and its platform owns it.
 *
 * The platform sets the clocks before each turn of the core's loop; they stand still during a turn.
 */
#pragma once

#include "base/heap.h"
#include "base/instant.h"
#include "base/log.h"
#include "base/random.h"

struct env {
    struct heap *heap;
    struct log *log;
    struct random *random;
    struct instant now;
    int64_t unix_time_s; /* the date, for certificates; it may jump, so no timer uses it */
};
