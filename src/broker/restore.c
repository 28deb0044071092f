#include "broker/restore.h"

#include "broker/fetch.h"
#include "broker/pager.h"
#include "broker/restore_rows.h"

#define PAGE_BYTES (256 * KIB)

/* Attempts in a row that found no memory, after which the state is taken not to fit. */
#define ATTEMPTS_MAX 100

struct restore {
    struct restored restored;
    size_t stage;
    struct fetch *fetch;
    struct buffer last_key; /* a range that starts after the last row that was taken; empty at first */
    struct instant retry_at;
    unsigned attempts;
};

/* A row may need those of the tables before it. */
static const enum table_id stages[] = {
    TABLE_COUNTERS, TABLE_SESSIONS, TABLE_SUBSCRIPTIONS, TABLE_RETAINED, TABLE_DEVICES, TABLE_WILLS,
    TABLE_INCOMING, TABLE_OUTGOING, TABLE_SCANS,         TABLE_BACKLOGS, TABLE_PINS,
};

bool restore_create(struct broker *broker)
{
    struct restore *restore = HEAP_NEW(broker->heap, struct restore);

    if (restore)
        restored_init(broker, &restore->restored);
    broker->journal->restore = restore;
    return restore != NULL;
}

static struct store_scan describe(struct broker *broker __attribute__((unused)), void *owner)
{
    const struct restore *restore = owner;
    struct store_scan scan = {.max_bytes = PAGE_BYTES, .range.table = stages[restore->stage]};

    if (buffer_size(&restore->last_key) > 0) {
        bool parsed = row_range_parse(buffer_bytes(&restore->last_key), &scan.range);

        ASSERT(parsed);
    }
    scan.with_messages = scan.range.table != TABLE_PINS && row_message_column(&row_tables[scan.range.table]) >= 0;
    return scan;
}

/* The next scan starts after the last row that has been taken. */
static bool take(struct broker *broker, void *owner, const struct row *row, struct message *message)
{
    struct restore *restore = owner;
    struct row_range rest = {.table = row->table, .first.count = row_tables[row->table].key_count, .after_first = true};
    struct buffer key = {0};
    struct writer out;
    size_t size;

    memcpy(rest.first.values, row->values, rest.first.count * sizeof row->values[0]);
    size = row_range_size(&rest);
    if (size > ROW_SIZE_MAX / 2) {
        fetch_complain(broker, row, "its key is too long");
        return true;
    }
    out = writer_of(buffer_extend(&key, broker->heap, size), size);
    if (!out.data || !restored_take(broker, &restore->restored, row, message)) {
        buffer_clear(&key, broker->heap);
        return false;
    }
    row_range_write(&out, &rest);
    buffer_clear(&restore->last_key, broker->heap);
    restore->last_key = key;
    restore->attempts = 0;
    return true;
}

static void fail(struct broker *broker, const struct restore *restore, const char *why)
{
    log_error(broker->env->log, "broker: cannot load the stored %s: %s", row_tables[stages[restore->stage]].name, why);
    broker->journal->has_failed = true;
}

static void wait_for_memory(struct broker *broker, struct restore *restore)
{
    restore->retry_at = instant_plus_ms(broker->env->now, RETRY_MS);
    if (++restore->attempts == ATTEMPTS_MAX)
        fail(broker, restore, "out of memory. Nothing on the disk has been changed; start with more memory.");
}

static void end(struct broker *broker, void *owner, enum fetch_result result)
{
    struct restore *restore = owner;

    restore->fetch = NULL;
    if (result == FETCH_COMPLETE) {
        buffer_clear(&restore->last_key, broker->heap);
        restore->stage++;
    } else if (result == FETCH_NO_MEMORY) {
        wait_for_memory(broker, restore);
    } else if (result == FETCH_FAILED) {
        fail(broker, restore, "the store cannot read them");
    }
}

/* Returns the ledgers of the sessions that were loaded. */
static struct table_link *destroy(struct broker *broker)
{
    struct journal *journal = broker->journal;
    struct restore *restore = journal->restore;

    fetch_cancel(broker, restore->fetch);
    restored_clear(broker, &restore->restored);
    buffer_clear(&restore->last_key, broker->heap);
    heap_free(broker->heap, restore);
    journal->restore = NULL;
    return table_take_all(&journal->ledgers);
}

void restore_abandon(struct broker *broker)
{
    if (broker->journal->restore)
        destroy(broker);
}

static void finish(struct broker *broker)
{
    struct journal *journal = broker->journal;

    journal->first_id_of_boot = journal->next_id;
    retained_set_serial(broker->retained, (uint64_t)journal->next_id);
    if (!journal->has_failed)
        log_info(broker->env->log, "broker: loaded %u sessions, %llu subscriptions and %zu retained messages",
                 broker->sessions.count, (unsigned long long)broker->stats.subscriptions,
                 retained_count(broker->retained));

    for (struct table_link *link = destroy(broker), *next; link; link = next) {
        next = link->next;
        session_detach(broker, ledger_session(CONTAINER_OF(link, struct ledger, link)));
    }
}

void restore_step(struct broker *broker)
{
    static const struct fetch_handler handler = {describe, take, end};
    struct restore *restore = broker->journal->restore;

    if (!instant_reached(restore_deadline(broker), broker->env->now))
        return;
    if (broker->journal->has_failed || restore->stage == ARRAY_SIZE(stages)) {
        finish(broker);
        return;
    }
    restore->fetch = fetch_start(broker, &handler, restore);
    if (!restore->fetch)
        wait_for_memory(broker, restore);
}

struct instant restore_deadline(const struct broker *broker)
{
    const struct journal *journal = broker->journal;

    if (journal->has_failed)
        return broker->env->now;
    return journal->restore->fetch || journal->status.state == STORE_LOADING ? NEVER : journal->restore->retry_at;
}
