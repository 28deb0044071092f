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
    bool date_is_floor;  /* the true date is later, by an unknown amount */

    /* See base/watch.h. A platform that can tell adds to `ran_us` at any time, from the core's own interrupts. */
    struct watch *watch;
    volatile uint64_t ran_us;
};
