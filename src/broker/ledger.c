#include "broker/ledger.h"

#include "broker/client.h"
#include "broker/pager.h"

_Static_assert(sizeof(struct ledger) % _Alignof(struct session) == 0, "a session can follow its ledger");
_Static_assert(sizeof(struct entry) % _Alignof(uint64_t) == 0, "a delivery can follow its entry");

static uint32_t hash_ledger(const struct table *table __attribute__((unused)), const struct table_link *link)
{
    return CONTAINER_OF(link, struct ledger, link)->key;
}

void ledgers_init(struct broker *broker)
{
    list_init(&broker->journal->changed_ledgers);
    list_init(&broker->journal->written_ledgers);
    table_init(&broker->journal->ledgers, broker->heap, hash_ledger);
}

void ledger_init(struct broker *broker, struct session *session, bool is_persistent)
{
    struct ledger *ledger = ledger_of(session);

    session->has_ledger = true;
    ledger->id = journal_new_id(broker->journal);
    ledger->is_persistent = is_persistent;
    list_init(&ledger->entries);
}

/* Returns the ticket. */
static uint64_t mark(struct broker *broker, struct ledger *ledger, size_t bytes)
{
    if (!link_is_listed(&ledger->changed)) {
        list_append(&broker->journal->changed_ledgers, &ledger->changed);
        bytes += JOURNAL_ROW_BYTES;
    }
    return journal_charge(broker->journal, bytes);
}

static void change_row(struct broker *broker, struct session *session, int64_t left_at_ms)
{
    struct ledger *ledger = ledger_of(session);

    if (ledger->has_row && ledger->expiry_s == session->expiry_s && ledger->left_at_ms == left_at_ms)
        return;
    ledger->expiry_s = session->expiry_s;
    ledger->left_at_ms = left_at_ms;
    ledger->row_changed = true;
    ledger->ticket = mark(broker, ledger, session->name_size + session->client_id_size);
}

static void change_will(struct broker *broker, struct session *session)
{
    struct ledger *ledger = ledger_of(session);
    struct message *will = session_will(session);

    if (!will && !ledger->has_will_row)
        return;
    ledger->will_changed = true;
    ledger->ticket = mark(broker, ledger, JOURNAL_ROW_BYTES + (will ? message_size(will) : 0));
}

void ledger_note_attached(struct broker *broker, struct session *session)
{
    change_row(broker, session, 0);
    change_will(broker, session);
}

void ledger_note_detached(struct broker *broker, struct session *session)
{
    bool is_timed = session_will(session) || session_expiry_needs_timer(session->expiry_s);

    /* A session that was loaded with that date has only what was left of its expiry. */
    if (ledger_of(session)->left_at_ms == 0)
        change_row(broker, session, is_timed ? journal_date_ms(broker, broker->env->now) : 0);
}

void ledger_note_will_gone(struct broker *broker, struct session *session)
{
    change_will(broker, session);
}

uint64_t ledger_note_backlog(struct broker *broker, struct session *session)
{
    ledger_of(session)->backlog_changed = true;
    return mark(broker, ledger_of(session), 0);
}

/* So that a CONNECT with its name waits until its end is safe. */
static void enter_in_table(struct broker *broker, struct session *session)
{
    struct ledger *ledger = ledger_of(session);
    struct acl_client who = session_who(session);

    ledger->is_in_table = true;
    ledger->key = session_hash(broker, &who);
    table_insert(&broker->journal->ledgers, &ledger->link, ledger->key);
}

void ledger_note_retired(struct broker *broker, struct session *session)
{
    struct ledger *ledger = ledger_of(session);

    ledger->is_retired = true;
    ledger->expiry_s = 0;
    ledger->row_changed = true;
    ledger->ticket = mark(broker, ledger, JOURNAL_ROW_BYTES);
    change_will(broker, session);
    enter_in_table(broker, session);
}

void ledger_note_ended(struct broker *broker, struct session *session)
{
    struct ledger *ledger = ledger_of(session);

    ledger->has_ended = true;
    ledger->ticket = mark(broker, ledger, JOURNAL_ROW_BYTES);
    if (session->outbox && session->outbox->is_stored)
        pager_abandon(broker, session);
    if (ledger->is_persistent && ledger->has_row && !ledger->is_in_table)
        enter_in_table(broker, session);
}

void ledger_free(struct broker *broker, struct session *session)
{
    struct ledger *ledger = ledger_of(session);

    if (link_is_listed(&ledger->changed) || link_is_listed(&ledger->written))
        ledger->is_orphan = true;
    else
        heap_free(broker->heap, ledger);
}

uint64_t ledger_ticket_of_end(struct broker *broker, const struct acl_client *who)
{
    const struct table *ended = &broker->journal->ledgers;
    uint64_t ticket = 0;

    if (ended->count == 0)
        return 0;
    for (struct table_link *link = table_chain(ended, session_hash(broker, who)); link; link = link->next) {
        struct ledger *ledger = CONTAINER_OF(link, struct ledger, link);

        if (session_is(ledger_session(ledger), who))
            ticket = MAX(ticket, ledger->ticket);
    }
    return ticket;
}

void ledger_add(struct broker *broker, struct session *session, struct change *change)
{
    if (change)
        ledger_of(session)->ticket = journal_add(broker, change);
}

static void count(struct entry *entry, bool is_queued)
{
    struct backlog *backlog = backlog_of(ledger_session(entry->ledger));

    if (is_queued)
        tally_add(&backlog->queued, entry->size);
    else
        tally_remove(&backlog->queued, entry->size);
}

static void move(struct broker *broker, struct entry *entry, enum place place)
{
    struct ledger *ledger = entry->ledger;
    const struct delivery *delivery = entry->delivery;

    if (entry->place == PLACE_QUEUE || place == PLACE_QUEUE)
        count(entry, place == PLACE_QUEUE);
    entry->place = place;
    link_remove(&entry->changed);
    if (ledger->has_ended || (place == PLACE_NONE && entry->stored_place == PLACE_NONE))
        return;

    list_append(&ledger->entries, &entry->changed);
    entry->ticket = mark(broker, ledger, JOURNAL_ROW_BYTES + delivery->id_count * sizeof delivery->ids[0]);
    if (delivery->qos == 2 && place != PLACE_QUEUE)
        ledger->ticket = entry->ticket;
}

void entry_note_queued(struct broker *broker, struct entry *entry)
{
    struct delivery *delivery = entry->delivery;

    entry->position = journal_new_id(broker->journal);
    if (delivery->is_scan) {
        move(broker, entry, PLACE_SCANS);
    } else if (delivery->qos > 0) {
        entry->size = (uint32_t)delivery_charge(delivery);
        backlog_of(ledger_session(entry->ledger))->may_expire |= delivery->has_timer;
        journal_expect_message(broker, delivery->message);
        move(broker, entry, PLACE_QUEUE);
    }
}

void entry_note_in_flight(struct broker *broker, struct entry *entry)
{
    if (entry->place == PLACE_NONE)
        journal_expect_message(broker, entry->delivery->message);
    entry->position = journal_new_id(broker->journal);
    move(broker, entry, PLACE_OUTGOING);
}

void entry_note_released(struct broker *broker, struct entry *entry)
{
    move(broker, entry, PLACE_OUTGOING);
}

void entry_note_gone(struct broker *broker, struct entry *entry)
{
    bool leaves_queue_row = entry->place == PLACE_QUEUE && entry->stored_place == PLACE_QUEUE;
    struct backlog *backlog = leaves_queue_row ? backlog_of(ledger_session(entry->ledger)) : NULL;

    if (entry->place != PLACE_NONE)
        move(broker, entry, PLACE_NONE);

    /* The gap may grow over that row, and a scan that found it would count it out a second time. */
    if (backlog && entry->position >= backlog->gap_end)
        backlog->read_ticket = MAX(backlog->read_ticket, entry->ticket);
}

void entry_note_loaded(struct entry *entry, enum place place, int64_t position, int64_t message_id)
{
    entry->place = place;
    entry->stored_place = place;
    entry->position = position;
    entry->stored_position = position;
    entry->message_id = message_id;
}

void entry_free(struct broker *broker, struct entry *entry)
{
    entry_note_gone(broker, entry);
    entry->delivery = NULL;
    if (!link_is_listed(&entry->changed))
        heap_free(broker->heap, entry);
}

static void settle_entry(struct broker *broker, struct entry *entry)
{
    const struct delivery *delivery = entry->delivery;

    if (!delivery) {
        heap_free(broker->heap, entry);
        return;
    }
    if (entry->stored_place == PLACE_NONE && !delivery->is_scan && delivery->message)
        entry->message_id = delivery->message->stored_id;
    entry->stored_place = entry->place;
    entry->stored_position = entry->position;
}

static void settle(struct broker *broker, struct ledger *ledger)
{
    struct session *session = ledger_session(ledger);

    for (struct link *link; (link = list_take_first(&ledger->entries));)
        settle_entry(broker, CONTAINER_OF(link, struct entry, changed));
    if (!ledger->has_ended) {
        ledger->has_row = true;
        ledger->has_will_row = session_will(session) != NULL;
        ledger->has_backlog_row = pager_queued(session).count > 0;
    }
    ledger->row_changed = false;
    ledger->will_changed = false;
    ledger->backlog_changed = false;
    ledger->written_ticket = broker->journal->closed;
    link_remove(&ledger->written);
    list_append(&broker->journal->written_ledgers, &ledger->written);
}

void ledgers_settle(struct broker *broker)
{
    for (struct link *link; (link = list_take_first(&broker->journal->changed_ledgers));)
        settle(broker, CONTAINER_OF(link, struct ledger, changed));
}

bool ledgers_have_work(const struct journal *journal)
{
    struct link *link = list_first(&journal->written_ledgers);

    return link && journal_is_durable(journal, CONTAINER_OF(link, struct ledger, written)->written_ticket);
}

bool ledgers_step(struct broker *broker)
{
    struct ledger *ledger;
    struct session *session;

    if (!ledgers_have_work(broker->journal))
        return false;
    ledger = CONTAINER_OF(list_take_first(&broker->journal->written_ledgers), struct ledger, written);
    session = ledger_session(ledger);

    if (!ledger->has_ended) {
        pager_review(broker, session);
        if (session->client && outbox_has_waiting(session->outbox))
            client_wake(broker, session->client);
    } else if (!link_is_listed(&ledger->changed)) {
        if (ledger->is_in_table)
            table_remove(&broker->journal->ledgers, &ledger->link, ledger->key);
        if (ledger->is_orphan)
            heap_free(broker->heap, ledger);
    }
    return true;
}
