/* A serving store's turn: take notes, commit, answer scans, do a chore, and say how things stand. */
#include "store/internal.h"
#include "store/requests.h"

#define RETRY_INTERVAL_MS    1000
#define SQUEEZE_INTERVAL_MS  100
#define MEMORY_WAIT_MS       10
#define FAULT_PERIOD_S       60
#define SCAN_ERRORS_MAX      3
#define UNREADABLE_TURNS_MAX 10
#define SCANS_PER_TURN       16
#define INTAKE_PER_TURN      (4 * MIB)

void store_attach(struct store *store, const struct config *config, struct channel *from_broker,
                  struct channel *to_broker)
{
    store->config = config;
    store->from_broker = from_broker;
    store->to_broker = to_broker;
    channel_init_consumer(from_broker, store->env->heap);
    channel_init_producer(to_broker, store->env->heap);
}

static bool take_note(struct store *store, const struct note *note)
{
    struct item item = {(uint8_t)note->type, note_body(note)};

    if (note->type == NOTE_REQUEST) /* It is held, and answered from where it is at the end of this turn. */
        return false;
    if (note->type == NOTE_SCAN)
        return backlog_add(&store->scans, store->env->heap, item);
    if (store->has_failed)
        return true;
    if (note->type != NOTE_COMMIT)
        return backlog_add(note->type == NOTE_TELEMETRY ? &store->records : &store->changes, store->env->heap, item);

    store->may_fit_now |= store->changes.end > store->closed.changes;
    store->closed = (struct boundary){load_le64(note->body), store->changes.end, store->records.end};
    return true;
}

static void take_notes(struct store *store)
{
    for (size_t taken = 0; taken < INTAKE_PER_TURN; store->held = NULL) {
        if (!store->held)
            store->held = channel_receive(store->from_broker);
        if (!store->held || !take_note(store, store->held))
            return;
        taken += sizeof *store->held + store->held->size;
    }
}

static void flush_notes(struct store *store)
{
    if (channel_flush(store->to_broker))
        store->host->wake_broker(store->host);
}

/* An answer is never left half sent, so this waits for memory. A store that is stopping falls silent instead. */
static void send_surely(struct store *store, enum note_type type, struct bytes body)
{
    while (!store->is_silent && !channel_send(store->to_broker, type, (struct handle){0}, body)) {
        flush_notes(store);
        store->is_silent = !store->host->wait(store->host, instant_plus_ms(store->env->now, MEMORY_WAIT_MS));
    }
}

static enum store_state state_of(const struct store *store)
{
    if (store->has_failed)
        return STORE_FAILED;
    if (store->is_failing)
        return STORE_FAILING;
    if (!store->has_booted)
        return STORE_LOADING;
    return store->is_stuck || store->is_nearly_full ? STORE_FULL : STORE_READY;
}

static void log_change(const struct store *store, const struct store_status *status)
{
    const char *name = store->volume.disk->name;
    unsigned long long used_mib = status->database_used_bytes / MIB;
    unsigned long long capacity_mib = status->database_capacity_bytes / MIB;

    if (status->state == STORE_FULL)
        log_warning(store->env->log,
                    "store: %s is FULL: the database uses %llu of %llu MiB. "
                    "Drain or delete queues, or enlarge the disk.",
                    name, used_mib, capacity_mib);
    else if (status->state == STORE_READY)
        log_info(store->env->log, "store: %s is ready: the database uses %llu of %llu MiB", name, used_mib,
                 capacity_mib);
}

static void tell_status(struct store *store)
{
    const struct superblock *super = &store->volume.super;
    struct store_status status = {
        .committed = store->committed,
        .database_used_bytes = database_used_bytes(&store->database),
        .database_capacity_bytes = volume_size(&store->volume, REGION_DATABASE),
        .telemetry_used_bytes = telemetry_used_bytes(&store->telemetry),
        .telemetry_capacity_bytes = volume_size(&store->volume, REGION_TELEMETRY),
        .backup_unix_time_s = super->backups[super->newest_backup].unix_time_s,
        .damage_found = store->volume.damage_found,
        .worker_restarts = store->faults,
    };

    /* Full at seven eighths, and not again ready until a sixteenth is freed. The worker stops at fifteen. */
    store->is_nearly_full =
        status.database_used_bytes > status.database_capacity_bytes / 16 * (store->is_nearly_full ? 13 : 14);
    status.state = state_of(store);

    if (status.state != STORE_LOADING && memcmp(&status, &store->told, sizeof status) != 0) {
        if (status.state != store->told.state)
            log_change(store, &status);
        send_surely(store, NOTE_STATUS, BYTES(&status, sizeof status));
        store->told = status;
    }
    flush_notes(store);
}

static void give_up(struct store *store, const char *why)
{
    log_error(store->env->log, "store: %s has FAILED, and stores nothing until the next boot: %s",
              store->volume.disk->name, why);
    store->has_failed = true;
    backlog_drop(&store->changes, store->env->heap, store->changes.end);
    backlog_drop(&store->records, store->env->heap, store->records.end);
}

static void count_fault(struct store *store)
{
    struct instant oldest;

    store->recent_faults[store->faults++ % FAULTS_TO_FAIL] = store->env->now;
    oldest = store->recent_faults[store->faults % FAULTS_TO_FAIL];
    store->database.is_open = false;
    log_error(store->env->log, "store: %s; restarting it", store->volume.problem);

    /* Five endless loops take more than a minute, so those in a row count however long they take. */
    if (++store->faults_in_a_row >= FAULTS_TO_FAIL ||
        (store->faults >= FAULTS_TO_FAIL && !instant_reached(instant_plus_s(oldest, FAULT_PERIOD_S), store->env->now)))
        give_up(store, "its worker keeps failing");
}

/* Deals with whatever went wrong. True if nothing did. */
static bool went_well(struct store *store, enum outcome outcome)
{
    switch (outcome) {
    case OUTCOME_OK:
        return true;
    case OUTCOME_IO_ERROR:
        if (!store->is_failing)
            log_error(store->env->log, "store: %s: %s; nothing is acknowledged until the disk works again",
                      store->volume.disk->name, store->volume.problem);
        store->is_failing = true;
        store->database.is_open = false;
        store->retry_at = instant_plus_ms(store->env->now, RETRY_INTERVAL_MS);
        return false;
    case OUTCOME_DAMAGED:
        give_up(store, store->volume.problem);
        if (store->has_booted)
            database_suspect(&store->database);
        return false;
    case OUTCOME_NEWER:
        give_up(store, store->volume.problem);
        return false;
    default:
        count_fault(store);
        return false;
    }
}

static enum outcome open_database(struct store *store)
{
    enum outcome outcome;

    if (store->has_booted) {
        outcome = database_open(&store->database);
        if (outcome == OUTCOME_OK)
            outcome = commit_resolve(store);

        /* With nothing to commit, a write of the superblock shows whether the disk works again. */
        if (outcome == OUTCOME_OK && store->is_failing)
            outcome = io_outcome(volume_save(&store->volume, store->volume.super));
        return outcome;
    }
    outcome = database_boot(&store->database);
    store->has_booted = outcome == OUTCOME_OK;
    chores_start(store);
    return outcome;
}

static struct instant commit_due(const struct store *store)
{
    if (store->committed == store->closed.group || (store->is_stuck && !store->may_fit_now))
        return NEVER;
    return store->is_stuck ? store->squeeze_at : store->env->now;
}

static enum outcome commit(struct store *store)
{
    enum outcome outcome = commit_closed_groups(store);

    if (outcome != OUTCOME_OK && outcome != OUTCOME_FULL)
        return outcome;
    store->is_stuck = outcome == OUTCOME_FULL;
    store->may_fit_now = false;
    store->squeeze_at = instant_plus_ms(store->env->now, SQUEEZE_INTERVAL_MS);
    store->faults_in_a_row = 0;
    return OUTCOME_OK;
}

static void end_scan(struct store *store, enum scan_result result)
{
    struct backlog_cursor cursor = backlog_begin(&store->scans);
    struct store_scan_end end = {load_le64(backlog_next(&cursor).body.data), store->committed, result};

    send_surely(store, NOTE_SCAN_END, BYTES(&end, sizeof end));
    backlog_drop(&store->scans, store->env->heap, store->scans.first + 1);
    store->scan_errors = 0;
}

static bool rows_are_sound(struct bytes rows, const struct store_scan *scan)
{
    struct reader in = reader_of(rows);

    while (in.left > 0) {
        struct row row;

        if (!row_parse(read_item(&in).body, &row) ||
            (row.table != scan->range.table && !(scan->with_messages && row.table == TABLE_MESSAGES)))
            return false;
    }
    return true;
}

static enum outcome answer_scan(struct store *store)
{
    struct supervisor *supervisor = &store->database.supervisor;
    struct backlog_cursor cursor = backlog_begin(&store->scans);
    struct bytes request = backlog_next(&cursor).body;
    struct store_scan scan;
    bool parsed = store_scan_parse(request, &scan);
    enum outcome outcome;
    struct bytes rows;

    ASSERT(parsed);
    bytes_copy(supervisor_data(supervisor), request);
    outcome = supervisor_run(supervisor, JOB_SCAN, 0, request.size);
    if (outcome == OUTCOME_DAMAGED) {
        database_suspect(&store->database);
        end_scan(store, SCAN_FAILED);
        return OUTCOME_OK;
    }

    /* One bad sector must not hold up every scan behind this one. */
    if (outcome == OUTCOME_IO_ERROR && ++store->scan_errors == SCAN_ERRORS_MAX)
        end_scan(store, SCAN_FAILED);
    if (outcome != OUTCOME_OK)
        return outcome;

    rows = BYTES(supervisor_data(supervisor), supervisor->data_size);
    if (!rows_are_sound(rows, &scan) || (supervisor->report.more && rows.size == 0)) {
        volume_fail(&store->volume, "the worker gave impossible rows");
        return OUTCOME_FAILED;
    }
    for (struct reader in = reader_of(rows); in.left > 0;)
        send_surely(store, NOTE_ROW, read_item(&in).body);
    end_scan(store, supervisor->report.more ? SCAN_PARTIAL : SCAN_COMPLETE);
    if (store->committed == store->closed.group)
        store->faults_in_a_row = 0;
    return OUTCOME_OK;
}

static bool has_scans(const struct store *store)
{
    return store->scans.first < store->scans.end;
}

/* A page that never reads must not hold the store up for ever. But a disk that takes no writes is just away. */
static enum outcome open_and_commit(struct store *store)
{
    struct volume *volume = &store->volume;
    uint64_t read_errors = volume->read_errors;
    enum outcome outcome = OUTCOME_OK;

    volume->gives_up_on_reads = store->unreadable_turns >= UNREADABLE_TURNS_MAX && volume_save(volume, volume->super);
    if (!database_is_open(&store->database))
        outcome = open_database(store);
    if (outcome == OUTCOME_OK && instant_reached(commit_due(store), store->env->now))
        outcome = commit(store);
    volume->gives_up_on_reads = false;

    if (outcome == OUTCOME_IO_ERROR && volume->read_errors != read_errors)
        store->unreadable_turns++;
    else if (outcome == OUTCOME_OK)
        store->unreadable_turns = 0;
    return outcome;
}

static void work(struct store *store)
{
    if (!went_well(store, open_and_commit(store)))
        return;
    store->is_failing = false;
    tell_status(store);

    for (int i = 0; i < SCANS_PER_TURN && has_scans(store); i++) {
        if (!went_well(store, answer_scan(store)) || !database_is_open(&store->database))
            return;
        flush_notes(store);
    }
    went_well(store, chores_run(store));
}

static struct instant deadline_of(const struct store *store)
{
    struct instant now = store->env->now;
    struct instant deadline = NEVER;

    if (store->held || channel_has_backlog(store->to_broker))
        deadline = instant_plus_ms(now, 1);
    if (!store->held && channel_has_notes(store->from_broker))
        return now;
    if (store->has_failed)
        return deadline;
    if (!database_is_open(&store->database))
        return instant_earlier(deadline, store->retry_at);
    if (has_scans(store))
        return now;
    return instant_earlier(deadline, instant_earlier(commit_due(store), chores_deadline(store)));
}

struct instant store_turn(struct store *store)
{
    take_notes(store);
    if (!store->has_failed && instant_reached(store->retry_at, store->env->now))
        work(store);
    tell_status(store);
    while (store->has_failed && has_scans(store))
        end_scan(store, SCAN_FAILED);
    if (store->held && store->held->type == NOTE_REQUEST) {
        requests_answer(store, store->held, send_surely);
        store->held = NULL;
    }
    flush_notes(store);
    return deadline_of(store);
}

static bool has_last_work(const struct store *store)
{
    bool can_commit = !store->has_failed && !store->is_failing && !store->is_stuck;

    return (can_commit && store->committed != store->closed.group) ||
           (!store->held && channel_has_notes(store->from_broker));
}

void store_serve(struct store *store)
{
    do {
        store->host->yield(store->host);
    } while (store->host->wait(store->host, store_turn(store)));

    while (has_last_work(store))
        store_turn(store);
    if (store->has_booted && !store->has_failed && !store->is_failing &&
        (!telemetry_vouch(&store->telemetry) || chores_settle(store) != OUTCOME_OK))
        log_warning(store->env->log, "store: %s: %s", store->volume.disk->name, store->volume.problem);
}
