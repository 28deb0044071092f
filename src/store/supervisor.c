#include "store/supervisor.h"

/* A call counts as this much work, so a loop of calls ends too. */
#define CALL_COST_US    5
#define FLUSHES_PER_JOB 8
#define FAULT_SIZE      128

/* One job, as it runs. */
struct run {
    struct supervisor *supervisor;
    struct volume *volume;
    struct window *window;
    enum job_type type;
    uint64_t limit_us;
    unsigned flushes;
    bool met_damage; /* in the latest read */
};

static enum outcome blame(struct run *run, const char *what)
{
    volume_fail(run->volume, "the worker %s", what);
    return OUTCOME_FAILED;
}

static uint64_t size_of(const struct run *run, uint32_t file)
{
    const struct supervisor *supervisor = run->supervisor;

    if (file == FILE_SOURCE)
        return supervisor->file && supervisor->copy_target == COPY_TO_REGION ? supervisor->file->size : 0;
    if (file == FILE_COPY && supervisor->copy_target == COPY_TO_NONE)
        return 0;
    return file < FILE_COUNT ? volume_size(run->volume, REGION_DATABASE) : 0;
}

static bool is_within_bounds(const struct run *run, const struct call *call, size_t room)
{
    uint64_t size = size_of(run, call->file);
    uint32_t unit = call->file == FILE_SOURCE ? 1 : run->volume->super.block_size;

    return call->size > 0 && call->size <= room && call->offset <= size && call->size <= size - call->offset &&
           call->offset % unit == 0 && call->size % unit == 0;
}

static enum region region_of(const struct run *run, uint32_t file)
{
    if (file == FILE_COPY)
        return run->supervisor->copy_region;
    return file == FILE_WAL ? REGION_WAL : REGION_DATABASE;
}

static enum outcome serve_read(struct run *run, const struct call *call)
{
    struct store_file *file = run->supervisor->file;
    enum outcome outcome;

    if (!is_within_bounds(run, call, WINDOW_READ_SIZE) ||
        (call->file == FILE_COPY && run->supervisor->copy_target != COPY_TO_REGION))
        return blame(run, "asked to read out of bounds");
    if (file && call->file == FILE_SOURCE)
        return io_outcome(file->read(file, call->offset, run->window->read, call->size) ||
                          volume_fail(run->volume, "reading the file failed"));

    outcome = volume_read_pages(run->volume, region_of(run, call->file), call->offset, run->window->read, call->size);
    run->met_damage = outcome == OUTCOME_DAMAGED;
    return outcome;
}

static bool may_write(const struct run *run, uint32_t file)
{
    if (file == FILE_DATABASE)
        return run->volume->writable && run->type == JOB_CHECKPOINT;
    return file == FILE_COPY || (file == FILE_WAL && run->volume->writable);
}

static enum outcome serve_write(struct run *run, const struct call *call)
{
    struct supervisor *supervisor = run->supervisor;
    uint8_t *data = run->window->write;

    if (!is_within_bounds(run, call, WINDOW_WRITE_SIZE) || !may_write(run, call->file))
        return blame(run, "asked to write out of bounds");
    if (call->file != FILE_COPY || supervisor->copy_target == COPY_TO_REGION)
        return io_outcome(volume_write_pages(run->volume, region_of(run, call->file), call->offset, data, call->size));
    if (supervisor->copy_target == COPY_TO_NOWHERE)
        return OUTCOME_OK;

    if (call->offset == 0)
        store_le16(data + SQLITE_HEADER_VERSIONS, SQLITE_VERSIONS_PLAIN);
    return io_outcome(supervisor->file->write(supervisor->file, call->offset, data, call->size) ||
                      volume_fail(run->volume, "writing the file failed"));
}

static enum outcome serve(struct run *run, const struct call *call, uint64_t *value)
{
    switch (call->number) {
    case CALL_READ:
        return serve_read(run, call);
    case CALL_WRITE:
        return serve_write(run, call);
    case CALL_FLUSH:
        return ++run->flushes > FLUSHES_PER_JOB ? blame(run, "flushes without end")
                                                : io_outcome(volume_flush(run->volume));
    case CALL_SIZE:
        *value = size_of(run, call->file);
        return OUTCOME_OK;
    case CALL_RANDOM:
        random_fill(run->volume->host->env->random, value, sizeof *value);
        return OUTCOME_OK;
    default:
        return blame(run, "made a call that does not exist");
    }
}

static enum outcome finish(struct run *run, const struct call *call)
{
    uint64_t pages = volume_size(run->volume, REGION_DATABASE) / run->volume->super.block_size;
    struct bytes reason = bytes_first(BYTES(run->window->data, PROBLEM_SIZE), call->size);
    const struct report *report = &call->report;

    if (call->result >= OUTCOME_COUNT || call->size > WINDOW_DATA_SIZE || report->pages > pages ||
        report->free_pages > report->pages || report->wal_pages >= pages)
        return blame(run, "gave an impossible result");

    if (call->result == OUTCOME_OK) {
        run->supervisor->report = *report;
        run->supervisor->data_size = call->size;
    } else if (call->result != OUTCOME_DAMAGED || !run->met_damage) {
        volume_fail(run->volume, "the database: %.*s", BYTES_ARG(reason));
    }

    /* The disk gave no error, so a worker that says so is at fault. */
    return call->result == OUTCOME_IO_ERROR ? OUTCOME_FAILED : call->result;
}

static enum outcome run_to_end(struct run *run)
{
    struct store_host *host = run->volume->host;

    for (uint64_t work_us = 0; work_us <= run->limit_us; work_us += CALL_COST_US) {
        char text[FAULT_SIZE];
        struct writer fault = writer_of(text, sizeof text);
        enum sandbox_event event = host->sandbox->resume(host->sandbox, &work_us, &fault);
        struct answer answer = {0};
        struct call call;

        host->yield(host);
        if (event == SANDBOX_FAULTED) {
            volume_fail(run->volume, "the worker faulted: %s", writer_string(&fault));
            return OUTCOME_FAILED;
        }
        if (event == SANDBOX_PREEMPTED)
            continue;

        /* On Linux the worker can still write the window, so the compiler must not read it twice. */
        memcpy(&call, &run->window->call, sizeof call);
        __asm__ volatile("" : "+m"(call) : : "memory");
        if (call.number == CALL_DONE)
            return finish(run, &call);

        answer.outcome = serve(run, &call, &answer.value);
        if (answer.outcome == OUTCOME_FAILED || answer.outcome == OUTCOME_IO_ERROR)
            return answer.outcome;
        run->window->answer = answer;
    }
    return blame(run, "worked too long on one job");
}

enum outcome supervisor_run(struct supervisor *supervisor, enum job_type type, uint32_t argument, size_t size)
{
    struct volume *volume = supervisor->volume;
    struct run run = {supervisor, volume, (struct window *)volume->host->sandbox->window, type,
                      .limit_us = (uint64_t)WORK_LIMIT_S * US_PER_S};
    enum outcome outcome;

    /* These two go through a whole database, and get a second more for each MiB that it may have. */
    if (type == JOB_CHECK || (type == JOB_CREATE && argument))
        run.limit_us += volume_size(volume, REGION_DATABASE) / MIB * US_PER_S;

    ASSERT(supervisor_is_usable(supervisor));
    run.window->job = (struct job){type, argument, (uint32_t)size, volume->super.block_size};
    outcome = run_to_end(&run);
    supervisor->is_running = outcome != OUTCOME_FAILED && outcome != OUTCOME_IO_ERROR;
    return outcome;
}

enum outcome supervisor_start(struct supervisor *supervisor)
{
    struct volume *volume = supervisor->volume;
    struct writer error = writer_of(volume->problem, sizeof volume->problem);
    struct report report = supervisor->report;
    enum outcome outcome;

    *supervisor = (struct supervisor){.volume = volume, .write_errors = volume->write_errors, .report = report};
    if (!volume->host->sandbox->start(volume->host->sandbox, &error)) {
        writer_string(&error);
        return OUTCOME_FAILED;
    }

    /* It takes no job until it has said CALL_DONE once. */
    supervisor->is_running = true;
    outcome = supervisor_run(supervisor, JOB_OPEN, 0, 0);
    supervisor->report = report;
    return outcome;
}
