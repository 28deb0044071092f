#include "broker/pager.h"

#include "broker/bequest.h"
#include "broker/client.h"
#include "broker/fetch.h"
#include "broker/report.h"

#define PAGE_BYTES (128 * KIB)

/* After a page could not be read. */
#define UNREADABLE_RETRY_S 1

/* A sweep reads the whole gap, so the rest before the next grows with it. */
#define SWEEP_REST_US         US_PER_S
#define SWEEP_REST_PER_ROW_US 200

static struct delivery *delivery_at(struct link *link)
{
    return link ? CONTAINER_OF(link, struct delivery, link) : NULL;
}

void pager_open(struct session *session)
{
    struct backlog *backlog = backlog_of(session);

    session->outbox->is_stored = true;
    backlog->session = session;
    backlog->first_expiry = NEVER;
    list_init(&backlog->behind);
}

void pager_close(struct broker *broker, struct session *session)
{
    struct backlog *backlog = backlog_of(session);

    timer_cancel(&backlog->timer);
    fetch_cancel(broker, backlog->fetch);
    backlog->fetch = NULL;
}

struct list *pager_tail(struct broker *broker, struct session *session)
{
    struct backlog *backlog = backlog_of(session);
    const struct activity *activity = session->client ? session->client->activity : NULL;
    bool keeps_up = session_is_online(session) && !(activity && activity->pace.subscriber.lagging);

    /* Nobody waits for another broker, so nothing else would bound what it has in memory. */
    if (UNLIKELY(session->realm == REALM_BRIDGE) && pace_buffer_is_full(broker, session))
        keeps_up = false;
    return keeps_up && backlog_is_empty(backlog) ? &session->outbox->waiting : &backlog->behind;
}

/* Moves what is behind to the front, as far as a position and about a size. */
static void promote(struct session *session, int64_t before, size_t limit_bytes)
{
    struct delivery *delivery;
    size_t size = 0;

    while ((delivery = delivery_at(list_first(&backlog_of(session)->behind))) && size < limit_bytes &&
           delivery_entry(delivery)->position < before) {
        link_remove(&delivery->link);
        list_append(&session->outbox->waiting, &delivery->link);
        size += delivery_charge(delivery);
    }
}

/* Takes rows out of the counts of the gap, and so of the outbox. Returns what was there to take. */
static struct tally unpage(struct session *session, struct tally rows)
{
    struct backlog *backlog = backlog_of(session);

    rows =
        (struct tally){.bytes = MIN(rows.bytes, backlog->paged.bytes), .count = MIN(rows.count, backlog->paged.count)};
    tally_subtract(&backlog->paged, rows);
    session->outbox->waiting_bytes -= rows.bytes;
    session->outbox->waiting_count -= rows.count;
    return rows;
}

static void close_gap(struct session *session)
{
    struct backlog *backlog = backlog_of(session);

    tally_subtract(&backlog->queued, unpage(session, backlog->paged));
    backlog->gap_start = backlog->gap_end;
    backlog->sweep_position = 0;
    backlog->first_expiry = NEVER;
    backlog->wants_page = false;
}

static void evict(struct broker *broker, struct session *session, struct delivery *delivery)
{
    struct backlog *backlog = backlog_of(session);
    struct entry *entry = delivery_entry(delivery);

    if (!backlog_has_gap(backlog))
        backlog->gap_start = entry->position;
    backlog->gap_end = entry->position + 1;
    backlog->first_expiry = instant_earlier(backlog->first_expiry, delivery->message->expires);
    tally_add(&backlog->paged, entry->size);
    entry_note_loaded(entry, PLACE_NONE, 0, 0); /* The row stays. */
    delivery_free(broker, delivery);
    broker->effort++;
}

static void evict_durable(struct broker *broker, struct session *session)
{
    /* One that has nearly caught up would otherwise chase its publishers through the disk for ever. */
    if (session_is_online(session) && session->outbox->waiting_bytes <= 2 * PAGE_BYTES)
        return;
    LIST_FOR_EACH_SAFE (link, &backlog_of(session)->behind) {
        const struct entry *entry = delivery_entry(delivery_at(link));

        if (entry->place != PLACE_QUEUE)
            continue;
        if (!journal_is_durable(broker->journal, entry->ticket))
            return;
        evict(broker, session, delivery_at(link));
    }
}

bool pager_row_is_sound(const struct row *row)
{
    struct bytes ids = row->values[QUEUE_IDENTIFIERS].bytes;

    if (ids.size % sizeof(uint32_t) != 0)
        return false;
    for (size_t i = 0; i < ids.size; i += sizeof(uint32_t)) {
        if (load_le32(ids.data + i) == 0 || load_le32(ids.data + i) > MQTT_VARINT_MAX)
            return false;
    }
    return value_is_within(row->values[QUEUE_QOS], 1, 2) && value_is_within(row->values[QUEUE_RETAIN], 0, 1);
}

struct delivery *pager_delivery_of(struct broker *broker, struct session *session, const struct row *row,
                                   struct message *message)
{
    struct bytes ids = row->values[QUEUE_IDENTIFIERS].bytes;
    struct delivery *delivery = delivery_create(broker, session, message, (uint32_t)(ids.size / sizeof(uint32_t)));

    if (!delivery)
        return NULL;
    delivery->qos = (uint8_t)row->values[QUEUE_QOS].number;
    delivery->retain = row->values[QUEUE_RETAIN].number;
    delivery->was_loaded = true;
    bytes_copy(delivery->ids, ids);
    entry_note_loaded(delivery_entry(delivery), row->table == TABLE_QUEUE ? PLACE_QUEUE : PLACE_OUTGOING,
                      row->values[QUEUE_POSITION].number, row->values[QUEUE_MESSAGE].number);
    return delivery;
}

bool pager_may_deliver(struct broker *broker, const struct session *session, const struct message *message)
{
    struct acl_client who = session_who(session);

    /* What is handed on is checked for the member that gets it. */
    if (ledger_of(session)->is_retired || acl_check(broker->config, &who, ACL_RECEIVE, message_topic(message)).allowed)
        return true;
    report_drop(broker, session, DROPPED_DENIED, message_topic(message));
    return false;
}

/* Reading and sweeping both move `read_position` through the gap, up to `read_end`. */

static struct store_scan describe(struct broker *broker, void *owner)
{
    const struct session *session = owner;
    const struct backlog *backlog = backlog_of(session);
    struct value id = NUMBER_VALUE(ledger_of(session)->id);

    return (struct store_scan){
        .max_bytes = heap_can_spare(broker->heap, PAGE_BYTES) ? PAGE_BYTES : 4 * KIB,
        .with_messages = !backlog->is_sweeping,
        .range.table = TABLE_QUEUE,
        .range.first = {2, {id, NUMBER_VALUE(backlog->read_position)}},
        .range.last = {2, {id, NUMBER_VALUE(backlog->read_end - 1)}},
    };
}

static struct tally tally_of(const struct row *row)
{
    return (struct tally){.bytes = (uint32_t)row->values[QUEUE_SIZE].number, .count = 1};
}

/* The rows before `position` have been seen. They leave the gap if none before them stays. */
static void advance(struct backlog *backlog, int64_t position, bool stays)
{
    if (!stays && backlog->gap_start == backlog->read_position)
        backlog->gap_start = position;
    backlog->read_position = position;
}

static bool delete_row(struct broker *broker, struct session *session, const struct row *row)
{
    struct backlog *backlog = backlog_of(session);
    struct change *change =
        change_delete(broker, ROWS_AT(TABLE_QUEUE, row->values[QUEUE_SESSION], row->values[QUEUE_POSITION]));

    if (!change)
        return false;
    journal_add(broker, change);
    tally_subtract(&backlog->queued, unpage(session, tally_of(row)));
    backlog->read_ticket = ledger_note_backlog(broker, session);
    advance(backlog, row->values[QUEUE_POSITION].number + 1, false);
    return true;
}

static bool sweep_row(struct broker *broker, struct session *session, const struct row *row)
{
    struct backlog *backlog = backlog_of(session);
    struct instant expires = journal_instant(broker, row->values[QUEUE_EXPIRES_AT_MS].number);

    if (!instant_reached(expires, broker->env->now)) {
        backlog->first_expiry = instant_earlier(backlog->first_expiry, expires);
        advance(backlog, row->values[QUEUE_POSITION].number + 1, true);
        return true;
    }
    if (!delete_row(broker, session, row))
        return false;
    report_drop(broker, session, DROPPED_EXPIRED, NO_BYTES); /* MQTT-3.3.2-5 */
    return true;
}

static bool read_row(struct broker *broker, struct session *session, const struct row *row, struct message *message)
{
    int64_t position = row->values[QUEUE_POSITION].number;
    struct delivery *delivery;

    if (!message || !pager_row_is_sound(row)) {
        fetch_complain(broker, row, "it or its message makes no sense, or is above the limits");
        return delete_row(broker, session, row);
    }
    if (position < broker->journal->first_id_of_boot && !pager_may_deliver(broker, session, message))
        return delete_row(broker, session, row);

    delivery = pager_delivery_of(broker, session, row, message);
    if (!delivery)
        return false;
    delivery_entry(delivery)->size = (uint32_t)tally_of(row).bytes;
    unpage(session, tally_of(row));
    promote(session, position, SIZE_MAX);
    outbox_restore(session, delivery);
    advance(backlog_of(session), position + 1, false);
    backlog_of(session)->wants_page = false;
    return true;
}

static bool take(struct broker *broker, void *owner, const struct row *row, struct message *message)
{
    struct session *session = owner;
    struct backlog *backlog = backlog_of(session);
    bool is_taken;

    if (row->values[QUEUE_SESSION].number != ledger_of(session)->id ||
        !value_is_within(row->values[QUEUE_POSITION], backlog->read_position, backlog->read_end - 1))
        return true;
    is_taken = backlog->is_sweeping ? sweep_row(broker, session, row) : read_row(broker, session, row, message);
    if (!backlog_has_gap(backlog))
        close_gap(session);
    return is_taken;
}

static void end(struct broker *broker, void *owner, enum fetch_result result)
{
    struct session *session = owner;
    struct backlog *backlog = backlog_of(session);
    struct acl_client who = session_who(session);
    struct instant now = broker->env->now;

    backlog->fetch = NULL;
    if (result == FETCH_COMPLETE)
        advance(backlog, backlog->read_end, false);
    if (backlog->is_sweeping) {
        backlog->sweep_position = result == FETCH_COMPLETE ? 0 : backlog->read_position;
        backlog->sweep_rest =
            instant_plus_us(now, SWEEP_REST_US + (uint64_t)backlog->paged.count * SWEEP_REST_PER_ROW_US);
    }
    if (result == FETCH_NO_MEMORY) {
        backlog->read_rest = instant_plus_ms(now, RETRY_MS);
        report(broker, LOG_WARNING, &who, "no memory to read its queue from the disk; trying again");
    } else if (result == FETCH_FAILED) {
        backlog->read_rest = instant_plus_s(now, UNREADABLE_RETRY_S);
        report(broker, LOG_ERROR, &who, "its queue cannot be read from the disk; trying again");
    }

    if (!backlog_has_gap(backlog))
        close_gap(session);
    if (session->client)
        client_wake(broker, session->client);
    outbox_tidy(broker, session);
    pager_review(broker, session);
}

static void start_reading(struct broker *broker, struct session *session)
{
    static const struct fetch_handler handler = {describe, take, end};
    struct backlog *backlog = backlog_of(session);

    backlog->fetch = fetch_start(broker, &handler, session);
    if (!backlog->fetch) {
        timer_set(&broker->journal->backlog_timers, &backlog->timer, instant_plus_ms(broker->env->now, RETRY_MS));
        return;
    }
    backlog->is_sweeping = !backlog->wants_page;
    if (backlog->is_sweeping && backlog->sweep_position == 0)
        backlog->first_expiry = NEVER; /* The sweep finds the next. */
    backlog->read_position = MAX(backlog->gap_start, backlog->is_sweeping ? backlog->sweep_position : 0);
    backlog->read_end = backlog->gap_end;
}

static struct instant later(struct instant a, struct instant b)
{
    return instant_reached(a, b) ? b : a;
}

static struct instant next_read(const struct backlog *backlog)
{
    if (backlog->wants_page || backlog->sweep_position != 0)
        return backlog->read_rest;
    return later(backlog->first_expiry, backlog->sweep_rest);
}

static void read_if_due(struct broker *broker, struct session *session)
{
    struct backlog *backlog = backlog_of(session);

    /* Until its deletions are durable, a scan could find those rows again. The commit brings another review. */
    if (!backlog_has_gap(backlog) || backlog->fetch || !journal_is_durable(broker->journal, backlog->read_ticket))
        return;
    backlog->wants_page &= session_is_online(session) || session->outbox->is_bequeathed;
    if (instant_reached(next_read(backlog), broker->env->now))
        start_reading(broker, session);
    else
        timer_set(&broker->journal->backlog_timers, &backlog->timer, next_read(backlog));
}

void pager_review(struct broker *broker, struct session *session)
{
    if (!session->outbox || !session->outbox->is_stored)
        return;
    evict_durable(broker, session);
    read_if_due(broker, session);
    if (session->outbox->is_bequeathed && !backlog_of(session)->wants_page)
        timer_set(&broker->journal->backlog_timers, &backlog_of(session)->timer, broker->env->now);
}

void pager_refill(struct broker *broker, struct session *session)
{
    struct backlog *backlog = backlog_of(session);

    promote(session, backlog_has_gap(backlog) ? backlog->gap_start : INT64_MAX, PAGE_BYTES);
    if (list_is_empty(&session->outbox->waiting) && backlog_has_gap(backlog)) {
        backlog->wants_page = true;
        read_if_due(broker, session);
    }
}

void pager_restore(struct broker *broker, struct session *session, struct tally queued, bool may_expire)
{
    struct backlog *backlog = backlog_of(session);

    backlog->queued = queued;
    backlog->paged = queued;
    backlog->gap_start = 1;
    backlog->gap_end = broker->journal->next_id;
    backlog->may_expire = may_expire;
    backlog->first_expiry = may_expire ? broker->env->now : NEVER;
    session->outbox->waiting_bytes += queued.bytes;
    session->outbox->waiting_count += queued.count;
    ledger_of(session)->has_backlog_row = true;
}

void pager_abandon(struct broker *broker, struct session *session)
{
    pager_close(broker, session);
    close_gap(session);
    promote(session, INT64_MAX, SIZE_MAX);
}

bool pagers_step(struct broker *broker)
{
    struct timer *timer = timer_wheel_take_expired(&broker->journal->backlog_timers, broker->env->now);
    struct session *session;

    if (!timer)
        return false;
    session = CONTAINER_OF(timer, struct backlog, timer)->session;
    if (session->outbox->is_bequeathed)
        bequest_run(broker, session);
    else
        pager_review(broker, session);
    return true;
}
