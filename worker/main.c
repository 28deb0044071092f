/* The worker's loop: one job after another, for as long as the store keeps it. */
#include "worker/calls.h"
#include "worker/database.h"
#include "worker/platform.h"
#include "worker/rows.h"
#include "worker/statements.h"

uintptr_t __stack_chk_guard;

NORETURN void __stack_chk_fail(void);

void __stack_chk_fail(void)
{
    __builtin_trap();
}

void assertion_failed(const char *file, int line, const char *condition)
{
    (void)file;
    (void)line;
    (void)condition;
    __builtin_trap();
}

static enum outcome outcome_of(int result)
{
    if (result == SQLITE_IOERR_DATA)
        return OUTCOME_DAMAGED;

    switch (result & UINT8_MAX) {
    case SQLITE_OK:
        return OUTCOME_OK;
    case SQLITE_FULL:
        return OUTCOME_FULL;
    case SQLITE_IOERR:
        return OUTCOME_IO_ERROR;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_ERROR: /* our statements are sound, so a table or a column is missing */
        return OUTCOME_DAMAGED;
    case RESULT_NEWER:
        return OUTCOME_NEWER;
    default:
        return OUTCOME_FAILED;
    }
}

static int transact(const struct job *job, struct bytes data)
{
    int result = database_begin();

    if (result != SQLITE_OK)
        return result;
    if (job->type == JOB_APPLY)
        return rows_apply(data, job->argument);
    return job->type == JOB_SWEEP ? rows_sweep(job->argument) : database_commit();
}

static int do_job(const struct job *job, struct writer *out, bool *more)
{
    struct bytes data = BYTES(window->data, job->size);

    switch (job->type) {
    case JOB_CREATE:
        return database_create(job->argument);
    case JOB_OPEN:
        return database_open();
    case JOB_CHECK:
        return database_check();
    case JOB_CHECKPOINT:
        return database_checkpoint();
    case JOB_SCAN:
        return rows_scan(data, out, more);
    case JOB_COPY:
        return database_copy(job->argument, more);
    default:
        return transact(job, data);
    }
}

void worker_main(uint8_t *shared, void *heap, size_t heap_size)
{
    int started;

    window = (struct window *)shared;
    __stack_chk_guard = (uintptr_t)call_random();
    call_done(OUTCOME_OK, 0, &(struct report){0});
    started = database_start(heap, heap_size, window->job.block_size);
    ASSERT(started == SQLITE_OK);

    for (;;) {
        struct writer out = writer_of(window->data, sizeof window->data);
        struct job job = window->job;
        bool more = false;
        int result = do_job(&job, &out, &more);
        struct report report = database_report();

        if (result != SQLITE_OK) {
            database_roll_back();
            out = writer_of(window->data, sizeof window->data);
            write_bytes(&out, take_failure());
        }
        report.more = more;
        call_done(outcome_of(result), out.size, &report);
    }
}
