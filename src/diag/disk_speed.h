/* How fast a disk is, at one request at a time, which is how the store uses it. */
#pragma once

#include "base/env.h"
#include "diag/report.h"
#include "diag/stopwatch.h"
#include "store/disk.h"

/* Only reads. It also finds where a write test could run. `result->read_only` is set. */
void diag_measure_reads(struct diag_disk *result, struct env *env, struct stopwatch *stopwatch, struct disk *disk);

/* Looks again for unallocated space, writes there and nowhere else, and puts back what was there. */
void diag_measure_writes(struct diag_disk *result, struct env *env, struct stopwatch *stopwatch, struct disk *disk);

bool diag_write_test_is_on_offer(const struct diag_disk *disk);
