/* The store's side of the worker: it hands out jobs, and checks and serves every system call.
 *
 * A worker that faults, lies, or works too long on one job is not resumed again. Nor is one that has
 * met an I/O error, since what it remembers of the disk may then be wrong.
 */
#pragma once

#include "store/volume.h"

#define WORK_LIMIT_S 30

/* What FILE_COPY stands for. */
enum copy_target {
    COPY_TO_NONE,
    COPY_TO_REGION,
    COPY_TO_FILE,
    COPY_TO_NOWHERE, /* the pages are wanted only for being read */
};

struct supervisor {
    struct volume *volume;
    bool is_running;
    uint64_t write_errors; /* the volume's count, when the worker started */

    /* The caller sets these after the start, which clears them. */
    enum copy_target copy_target;
    enum region copy_region;
    struct store_file *file; /* an export's, or with COPY_TO_REGION an import's */

    /* From the last job that succeeded. The counts of pages are within their regions. */
    struct report report;
    size_t data_size;
};

/* What fails has said why in the volume's `problem`. OUTCOME_FAILED is the worker's fault. */
MUST_USE enum outcome supervisor_start(struct supervisor *supervisor);

/* The job's data is the first `size` bytes of supervisor_data. */
MUST_USE enum outcome supervisor_run(struct supervisor *supervisor, enum job_type type, uint32_t argument, size_t size);

static inline bool supervisor_is_usable(const struct supervisor *supervisor)
{
    return supervisor->is_running && supervisor->write_errors == supervisor->volume->write_errors;
}

/* WINDOW_DATA_SIZE bytes, which the worker may change at any time. */
static inline uint8_t *supervisor_data(const struct supervisor *supervisor)
{
    return ((struct window *)supervisor->volume->host->sandbox->window)->data;
}
