#include "broker/storage.h"

#include "broker/bequest.h"
#include "broker/devices.h"
#include "broker/fetch.h"
#include "broker/pager.h"
#include "broker/report.h"
#include "broker/restore.h"

bool broker_use_store(struct broker *broker, struct channel *to_store)
{
    struct journal *journal = HEAP_NEW(broker->heap, struct journal);

    if (!journal)
        return false;
    broker->journal = journal;
    journal->channel = to_store;
    journal->next_id = 1;
    list_init(&journal->changes);
    list_init(&journal->bulk);
    list_init(&journal->pinned);
    list_init(&journal->waiters);
    list_init(&journal->fetches.waiting);
    timer_wheel_init(&journal->backlog_timers, broker->env->now);
    ledgers_init(broker);
    devices_init(broker);
    return restore_create(broker);
}

void storage_begin_destroy(struct broker *broker)
{
    restore_abandon(broker);
    bequests_abandon(broker);
}

void storage_destroy(struct broker *broker)
{
    group_forget(broker);
    broker->journal->durable = UINT64_MAX;
    while (ledgers_step(broker))
        broker->effort++;
    fetches_clear(broker);
    devices_clear(broker);
    heap_free(broker->heap, broker->journal);
}

bool broker_is_ready(const struct broker *broker)
{
    return !broker->journal || !broker->journal->restore;
}

static void announce_failure(struct broker *broker)
{
    log_error(broker->env->log, "broker: NOT DURABLE: the store has failed, so persistent sessions and publishes that "
                                "must be stored are refused until the next start");
    broker_sweep_soon(broker);
}

static void take_status(struct broker *broker, struct store_status status)
{
    struct journal *journal = broker->journal;
    bool has_committed = status.committed > journal->status.committed;

    journal->status = status;
    if (journal->has_failed)
        return;

    /* A status may repeat a group that went ahead, when `ahead` has moved on to the next. */
    if (has_committed && status.committed != journal->ahead)
        journal->durable = MAX(journal->durable, status.committed);
    if (status.committed >= journal->sent)
        journal->sent_bytes = 0;
    journal->has_failed = status.state == STORE_FAILED;
    if (journal->has_failed && !journal->restore)
        announce_failure(broker);
    receipts_wake_all(broker);
}

void broker_take_store_note(struct broker *broker, const struct note *note)
{
    broker->effort = 0;
    if (note->type == NOTE_STATUS)
        take_status(broker, store_status_of(note));
    else
        fetches_take_note(broker, note);
}

static bool is_store_idle(const struct journal *journal)
{
    return journal->status.committed >= journal->sent;
}

/* One group at a time, so that the next one fills meanwhile. But on a full disk, a group may be waiting for the
 * room that later ones make. What the last commit has made due comes first, or a session that is in every group
 * might never get its turn. */
static bool may_close_group(const struct journal *journal)
{
    return journal->filling_bytes > 0 && !journal->restore && !ledgers_have_work(journal) &&
           (is_store_idle(journal) || journal_is_full(journal) || journal->has_failed);
}

static bool close_group(struct broker *broker)
{
    struct journal *journal = broker->journal;

    if (journal->has_failed)
        group_forget(broker);
    else if (!group_write(broker, is_store_idle(journal)))
        return false;
    if (!journal_is_congested(broker))
        receipts_wake_all(broker);
    return true;
}

static void load(struct broker *broker)
{
    restore_step(broker);
    if (broker->journal->restore)
        return;
    if (broker->journal->has_failed)
        announce_failure(broker);
    receipts_wake_all(broker);
}

void storage_run(struct broker *broker)
{
    struct journal *journal = broker->journal;

    if (journal->restore)
        load(broker);
    broker->effort = 0;
    while (!broker_is_spent(broker) && (ledgers_step(broker) || pagers_step(broker)))
        broker->effort++;
    if (!instant_reached(journal->retry_at, broker->env->now))
        return;

    /* A scan that is sent first need not wait for the commit. */
    if (!fetches_send(broker) || (may_close_group(journal) && !close_group(broker)))
        journal->retry_at = instant_plus_ms(broker->env->now, RETRY_MS);
}

struct instant storage_deadline(const struct broker *broker)
{
    const struct journal *journal = broker->journal;
    struct instant deadline = timer_wheel_next(&journal->backlog_timers);

    if (ledgers_have_work(journal))
        return broker->env->now;
    if (journal->restore)
        deadline = instant_earlier(deadline, restore_deadline(broker));
    if (may_close_group(journal) || fetches_can_send(broker))
        deadline = instant_earlier(deadline, journal->retry_at);
    return deadline;
}

void broker_finish(struct broker *broker)
{
    const struct journal *journal = broker->journal;

    if (journal->filling_bytes > 0 && !journal->restore && !journal->has_failed && !group_write(broker, false))
        log_error(broker->env->log, "broker: out of memory, so the last changes are not stored");
}

void storage_review_client(struct broker *broker, struct client *client)
{
    if (!broker->journal->has_failed || !client->accepted || !client->listed)
        return;
    if (session_is_stored(client->session) || client_has_receipts(client))
        client_close(broker, client, MQTT_IMPLEMENTATION_ERROR, report_refusal_text(REFUSED_STORE_FAILED));
}

bool storage_must_wait(struct broker *broker, struct client *client)
{
    if (client->hurried || !journal_is_congested(broker))
        return false;
    broker->stats.store_pauses++;
    receipts_await_store(broker, client);
    return true;
}
