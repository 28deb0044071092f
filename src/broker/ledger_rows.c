/* A session's state as rows. restore.c and pager.c read them back. */
#include "broker/ledger.h"
#include "broker/pager.h"

/* More would not fit in a row. It takes as many subscriptions of one session, which all match one topic. */
#define STORED_IDENTIFIERS_MAX 32768u

_Static_assert((int)QUEUE_MESSAGE == OUTGOING_MESSAGE && (int)QUEUE_IDENTIFIERS == OUTGOING_IDENTIFIERS,
               "both kinds of row start alike");

static struct value id_of(const struct session *session)
{
    return NUMBER_VALUE(ledger_of(session)->id);
}

struct change *ledger_put_subscription(struct broker *broker, const struct session *session, struct bytes filter,
                                       const struct subscription *subscription)
{
    struct row row = {
        .table = TABLE_SUBSCRIPTIONS,
        .values[SUBSCRIPTION_SESSION] = id_of(session),
        .values[SUBSCRIPTION_FILTER] = BYTES_VALUE(filter),
        .values[SUBSCRIPTION_QOS] = NUMBER_VALUE(subscription->qos),
        .values[SUBSCRIPTION_NO_LOCAL] = NUMBER_VALUE(subscription->no_local),
        .values[SUBSCRIPTION_RETAIN_AS_PUBLISHED] = NUMBER_VALUE(subscription->retain_as_published),
        .values[SUBSCRIPTION_IDENTIFIER] = NUMBER_VALUE(subscription->id),
    };

    return change_put(broker, &row, NULL);
}

struct change *ledger_delete_subscription(struct broker *broker, const struct session *session, struct bytes filter)
{
    return change_delete(broker, ROWS_AT(TABLE_SUBSCRIPTIONS, id_of(session), BYTES_VALUE(filter)));
}

struct change *ledger_put_incoming(struct broker *broker, const struct session *session, uint16_t packet_id)
{
    return change_put(broker, &(struct row){TABLE_INCOMING, {id_of(session), NUMBER_VALUE(packet_id)}}, NULL);
}

struct change *ledger_delete_incoming(struct broker *broker, const struct session *session, uint16_t packet_id)
{
    return change_delete(broker, ROWS_AT(TABLE_INCOMING, id_of(session), NUMBER_VALUE(packet_id)));
}

static void write_session(struct group *group, const struct session *session)
{
    const struct ledger *ledger = ledger_of(session);
    struct acl_client who = session_who(session);
    struct row row = {
        .table = TABLE_SESSIONS,
        .values[SESSION_ID] = id_of(session),
        .values[SESSION_REALM] = NUMBER_VALUE(who.identity.realm),
        .values[SESSION_ROLE] = NUMBER_VALUE(who.identity.role),
        .values[SESSION_IDENTITY] = BYTES_VALUE(who.identity.name),
        .values[SESSION_CLIENT_ID] = BYTES_VALUE(ledger->is_retired ? NO_BYTES : who.client_id),
        .values[SESSION_EXPIRY_INTERVAL_S] = NUMBER_VALUE(ledger->expiry_s),
        .values[SESSION_LEFT_AT_MS] = NUMBER_VALUE(ledger->left_at_ms),
    };

    group_put(group, &row);
}

static void write_will(struct group *group, const struct session *session)
{
    const struct departure *departure = session->departure;
    struct message *will = session_will(session);
    struct row row = {.table = TABLE_WILLS, .values[WILL_SESSION] = id_of(session)};

    if (will) {
        row.values[WILL_MESSAGE].number = group_hold(group, will);
        row.values[WILL_QOS].number = will->qos;
        row.values[WILL_RETAIN].number = will->retain;
        row.values[WILL_DELAY_S].number = departure->will_delay_s;
        row.values[WILL_EXPIRY_INTERVAL_S].number = departure->will_expires ? (int64_t)departure->will_expiry_s : -1;
        group_put(group, &row);
    } else if (ledger_of(session)->has_will_row) {
        group_delete(group, ROWS_AT(TABLE_WILLS, id_of(session)));
    }
}

static void write_backlog(struct group *group, const struct session *session)
{
    struct tally queued = pager_queued(session);
    struct row row = {.table = TABLE_BACKLOGS, .values[BACKLOG_SESSION] = id_of(session)};

    if (queued.count > 0) {
        row.values[BACKLOG_MESSAGES].number = queued.count;
        row.values[BACKLOG_BYTES].number = (int64_t)queued.bytes;
        row.values[BACKLOG_MAY_EXPIRE].number = backlog_of(session)->may_expire;
        group_put(group, &row);
    } else if (ledger_of(session)->has_backlog_row) {
        group_delete(group, ROWS_AT(TABLE_BACKLOGS, id_of(session)));
    }
}

static enum table_id table_of(enum place place)
{
    if (place == PLACE_SCANS)
        return TABLE_SCANS;
    return place == PLACE_QUEUE ? TABLE_QUEUE : TABLE_OUTGOING;
}

static void describe_delivery(struct group *group, const struct entry *entry, struct value *values)
{
    const struct delivery *delivery = entry->delivery;
    size_t id_count = MIN(delivery->id_count, STORED_IDENTIFIERS_MAX);

    if (!delivery->message)
        values[QUEUE_MESSAGE].number = 0;
    else if (entry->stored_place == PLACE_NONE)
        values[QUEUE_MESSAGE].number = group_hold(group, delivery->message);
    else
        values[QUEUE_MESSAGE].number = entry->message_id;
    values[QUEUE_QOS].number = delivery->qos;
    values[QUEUE_RETAIN].number = delivery->retain;
    values[QUEUE_IDENTIFIERS].bytes = BYTES(delivery->ids, id_count * sizeof delivery->ids[0]);

    if (entry->place == PLACE_OUTGOING) {
        values[OUTGOING_PACKET_ID].number = delivery->packet_id;
    } else if (delivery->message) {
        values[QUEUE_SIZE].number = entry->size;
        values[QUEUE_EXPIRES_AT_MS].number = journal_date_ms(group->broker, delivery->message->expires);
    }
}

/* The new row goes first, so that the message always has a holder. */
static void write_entry(struct group *group, const struct entry *entry)
{
    struct value session = NUMBER_VALUE(entry->ledger->id);

    if (entry->place != PLACE_NONE) {
        struct row row = {table_of(entry->place), {session, NUMBER_VALUE(entry->position)}};

        if (entry->place == PLACE_SCANS)
            row.values[SCAN_FILTER].bytes = retained_scan_filter(entry->delivery->scan);
        else
            describe_delivery(group, entry, row.values);
        group_put(group, &row);
    }
    if (entry->stored_place != PLACE_NONE && entry->stored_place != entry->place)
        group_delete(group, ROWS_AT(table_of(entry->stored_place), session, NUMBER_VALUE(entry->stored_position)));
}

static void write_living(struct group *group, struct ledger *ledger)
{
    const struct session *session = ledger_session(ledger);
    bool backlog_changed = ledger->backlog_changed;

    if (ledger->row_changed)
        write_session(group, session);
    if (ledger->will_changed)
        write_will(group, session);
    LIST_FOR_EACH (link, &ledger->entries) {
        const struct entry *entry = CONTAINER_OF(link, struct entry, changed);

        write_entry(group, entry);
        backlog_changed |= entry->place == PLACE_QUEUE || entry->stored_place == PLACE_QUEUE;
    }
    if (backlog_changed)
        write_backlog(group, session);
}

/* Even one that never had a row may have had subscriptions in this group. */
static void write_ended(struct group *group, const struct ledger *ledger)
{
    static const enum table_id tables[] = {TABLE_SUBSCRIPTIONS, TABLE_SCANS, TABLE_OUTGOING, TABLE_INCOMING};
    struct value id = NUMBER_VALUE(ledger->id);

    if (ledger->has_row)
        group_delete(group, ROWS_AT(TABLE_SESSIONS, id));
    if (ledger->has_will_row)
        group_delete(group, ROWS_AT(TABLE_WILLS, id));
    for (size_t i = 0; ledger->is_persistent && i < ARRAY_SIZE(tables); i++)
        group_delete(group, ROWS_AT(tables[i], id));
    if (ledger->has_backlog_row) {
        group_delete(group, ROWS_AT(TABLE_BACKLOGS, id));
        group_purge(group, ROWS_AT(TABLE_QUEUE, id));
    }
}

void ledgers_write_living(struct group *group)
{
    LIST_FOR_EACH (link, &group->broker->journal->changed_ledgers) {
        struct ledger *ledger = CONTAINER_OF(link, struct ledger, changed);

        if (!ledger->has_ended && !group->failed)
            write_living(group, ledger);
    }
}

void ledgers_write_ended(struct group *group)
{
    LIST_FOR_EACH (link, &group->broker->journal->changed_ledgers) {
        const struct ledger *ledger = CONTAINER_OF(link, struct ledger, changed);

        if (ledger->has_ended)
            write_ended(group, ledger);
    }
}
