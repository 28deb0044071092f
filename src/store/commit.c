/* Group commit: all the closed groups in one transaction, under one flush. */
#include "store/internal.h"

#define SWEEP_ROWS         1024
#define SQUEEZE_SWEEP_ROWS (128 * 1024)

static enum outcome apply(struct store *store, enum apply_pass pass)
{
    struct supervisor *supervisor = &store->database.supervisor;
    struct backlog_cursor cursor = backlog_begin(&store->changes);
    struct writer out = writer_of(supervisor_data(supervisor), WINDOW_DATA_SIZE);

    for (uint64_t number = store->changes.first; number < store->closed.changes; number++) {
        struct item change = backlog_next(&cursor);

        if (ITEM_HEADER_SIZE + change.body.size > out.capacity - out.size) {
            enum outcome outcome = supervisor_run(supervisor, JOB_APPLY, pass, out.size);

            if (outcome != OUTCOME_OK)
                return outcome;
            out.size = 0;
        }
        write_item_header(&out, change.type, change.body.size);
        write_bytes(&out, change.body);
    }
    return supervisor_run(supervisor, JOB_APPLY, pass, out.size);
}

static void accept(struct store *store)
{
    store->volume.commits++;
    store->is_in_doubt = false;
    backlog_drop(&store->changes, store->env->heap, store->in_doubt.changes);
}

static enum outcome finish_transaction(struct store *store, struct boundary boundary)
{
    enum outcome outcome;

    store->is_in_doubt = true;
    store->in_doubt = boundary;
    outcome = supervisor_run(&store->database.supervisor, JOB_COMMIT, 0, 0);

    /* The worker has flushed, but an acknowledgement does not rest on its word. */
    if (outcome == OUTCOME_OK)
        outcome = io_outcome(volume_flush(&store->volume));
    if (outcome == OUTCOME_OK)
        accept(store);
    else if (outcome == OUTCOME_FULL)
        store->is_in_doubt = false;
    return outcome;
}

enum outcome commit_resolve(struct store *store)
{
    uint64_t commits = store->database.supervisor.report.commits;

    if (!volume_flush(&store->volume))
        return OUTCOME_IO_ERROR;
    if (store->is_in_doubt && commits == store->volume.commits + 1)
        accept(store);
    store->is_in_doubt = false;
    if (commits == store->volume.commits)
        return OUTCOME_OK;
    volume_fail(&store->volume, "the database came back with %llu commits, and not %llu", (unsigned long long)commits,
                (unsigned long long)store->volume.commits);
    return OUTCOME_DAMAGED;
}

/* With an empty WAL, and with all that frees space ahead of what takes the most. */
static enum outcome squeeze(struct store *store)
{
    enum outcome outcome = database_checkpoint(&store->database);

    if (outcome == OUTCOME_OK)
        outcome = apply(store, PASS_WITHOUT_MESSAGES);
    if (outcome == OUTCOME_OK)
        outcome = supervisor_run(&store->database.supervisor, JOB_SWEEP, SQUEEZE_SWEEP_ROWS, 0);
    if (outcome == OUTCOME_OK)
        outcome = apply(store, PASS_MESSAGES);
    return outcome == OUTCOME_OK ? finish_transaction(store, store->closed) : outcome;
}

static enum outcome commit_changes(struct store *store)
{
    enum outcome outcome = store->is_stuck ? OUTCOME_FULL : apply(store, PASS_ALL);

    if (outcome == OUTCOME_OK)
        outcome = finish_transaction(store, store->closed);
    return outcome == OUTCOME_FULL ? squeeze(store) : outcome;
}

/* Returns the number after the last record that was appended. */
static uint64_t append_records(struct store *store)
{
    struct backlog_cursor cursor = backlog_begin(&store->records);
    uint64_t number = store->records.first;

    while (number < store->closed.records && telemetry_append(&store->telemetry, backlog_next(&cursor).body))
        number++;
    return number;
}

enum outcome commit_closed_groups(struct store *store)
{
    struct telemetry_log *log = &store->telemetry;
    uint64_t write_errors = store->volume.write_errors;
    uint64_t appended = append_records(store);
    enum outcome outcome = io_outcome(appended == store->closed.records && telemetry_write_batch(log));

    if (outcome == OUTCOME_OK && store->changes.first < store->closed.changes)
        outcome = commit_changes(store);

    /* Whatever became of the changes, records that are durable are not appended again. */
    if (log->unsettled > 0 && store->volume.write_errors == write_errors) {
        if (volume_flush(&store->volume))
            telemetry_settle(log);
        else
            outcome = OUTCOME_IO_ERROR;
    }
    backlog_drop(&store->records, store->env->heap, appended - log->unsettled);
    telemetry_rewind(log);

    if (outcome == OUTCOME_OK)
        store->committed = store->closed.group;
    return outcome;
}

enum outcome commit_sweep(struct store *store)
{
    enum outcome outcome = supervisor_run(&store->database.supervisor, JOB_SWEEP, SWEEP_ROWS, 0);

    if (outcome == OUTCOME_OK)
        outcome = finish_transaction(store, (struct boundary){.changes = store->changes.first});
    store->may_fit_now |= outcome == OUTCOME_OK;
    return outcome;
}
