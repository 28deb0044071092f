#include "broker/restore_rows.h"

#include "base/utf8.h"
#include "broker/devices.h"
#include "broker/fetch.h"
#include "broker/pager.h"
#include "broker/relay_hooks.h"
#include "broker/report.h"
#include "config/policy.h"

/* Far longer than a revocation takes to close its connections. */
#define REVIEW_MAX_S 60

#define NONSENSE "it makes no sense"
#define UNUSABLE "it or its message makes no sense, or is above the limits"

struct shared_message {
    struct table_link link;
    struct message *message;
    int64_t id;
};

/* One row, and what it refers to. */
struct loading {
    struct broker *broker;
    struct restored *restored;
    const struct row *row;
    const struct value *values;
    struct message *message;
    struct session *session;
};

static uint32_t hash_shared(const struct table *table __attribute__((unused)), const struct table_link *link)
{
    return (uint32_t)CONTAINER_OF(link, struct shared_message, link)->id;
}

void restored_init(struct broker *broker, struct restored *restored)
{
    table_init(&restored->messages, broker->heap, hash_shared);
}

void restored_clear(struct broker *broker, struct restored *restored)
{
    for (struct table_link *link = table_take_all(&restored->messages), *next; link; link = next) {
        struct shared_message *shared = CONTAINER_OF(link, struct shared_message, link);

        next = link->next;
        message_release(shared->message, broker->heap);
        heap_free(broker->heap, shared);
    }
    id_set_clear(&restored->packet_ids, broker->heap);
}

static bool skip(const struct loading *loading, const char *why)
{
    fetch_complain(loading->broker, loading->row, why);
    return true;
}

/* Also makes sure that it is not given out again, whatever the counter says. */
static bool is_id(const struct loading *loading, struct value value)
{
    struct journal *journal = loading->broker->journal;

    if (!value_is_within(value, 1, JOURNAL_ID_MAX))
        return false;
    journal->next_id = MAX(journal->next_id, value.number + 1);
    return true;
}

static bool is_string(struct bytes text)
{
    return text.size > 0 && text.size <= UINT16_MAX && utf8_is_text(text);
}

static bool is_name(struct value realm, struct value name)
{
    return value_is_within(realm, 0, REALM_LAST) && name.bytes.size <= IDENTITY_NAME_MAX && is_string(name.bytes);
}

static bool read_filter(const struct loading *loading, struct bytes text, struct mqtt_filter *filter)
{
    return is_string(text) && mqtt_filter_parse(text, filter) &&
           !mqtt_topic_is_deeper_than(filter->topics, loading->broker->config->limits.topic_levels);
}

/* With the role that it would have if it connected today. */
static bool read_identity(const struct loading *loading, struct value realm, struct value role, struct value name,
                          struct identity *out)
{
    if (!is_name(realm, name) || !value_is_within(role, 0, ROLE_COUNT - 1))
        return false;
    *out = (struct identity){(enum realm)realm.number, (enum role)role.number, name.bytes};
    out->role = policy_role_of(loading->broker->config, out);
    return out->role == ROLE_PLAIN || (out->realm != REALM_ADDRESS && out->realm != REALM_ANONYMOUS);
}

static bool take_counter(const struct loading *loading)
{
    struct journal *journal = loading->broker->journal;
    struct value value = loading->values[COUNTER_VALUE];

    if (!bytes_equal(loading->values[COUNTER_NAME].bytes, BYTES_OF(COUNTER_NEXT_ID)))
        return relay_restore_counter(loading->broker, loading->values[COUNTER_NAME].bytes, value.number);
    if (!value_is_within(value, 1, JOURNAL_ID_MAX))
        return skip(loading, NONSENSE);
    journal->next_id = value.number;
    return true;
}

static struct session *find_session(const struct journal *journal, int64_t id)
{
    for (struct table_link *link = table_chain(&journal->ledgers, (uint32_t)id); link; link = link->next) {
        struct ledger *ledger = CONTAINER_OF(link, struct ledger, link);

        if (ledger->id == id)
            return ledger_session(ledger);
    }
    return NULL;
}

/* What is left of an interval that began when the session's connection ended. */
static uint32_t remainder_s(struct broker *broker, int64_t left_at_ms, uint32_t interval_s)
{
    int64_t passed_s = left_at_ms > 0 ? (journal_date_ms(broker, broker->env->now) - left_at_ms) / MS_PER_S : 0;

    return interval_s - (uint32_t)MIN(MAX(passed_s, 0), (int64_t)interval_s);
}

static bool take_session(const struct loading *loading)
{
    struct broker *broker = loading->broker;
    const struct value *values = loading->values;
    uint32_t stored_expiry_s = (uint32_t)values[SESSION_EXPIRY_INTERVAL_S].number;
    int64_t left_at_ms = values[SESSION_LEFT_AT_MS].number;
    bool is_retired = values[SESSION_CLIENT_ID].bytes.size == 0 && stored_expiry_s == 0; /* see bequest.h */
    struct departure *departure;
    struct identity identity;
    struct acl_client who;
    struct session *session;
    struct ledger *ledger;

    if (!is_id(loading, values[SESSION_ID]) || !(is_retired || is_string(values[SESSION_CLIENT_ID].bytes)) ||
        left_at_ms < 0 || !value_is_within(values[SESSION_EXPIRY_INTERVAL_S], 0, UINT32_MAX) ||
        !read_identity(loading, values[SESSION_REALM], values[SESSION_ROLE], values[SESSION_IDENTITY], &identity))
        return skip(loading, NONSENSE);
    who = acl_client_of(broker->config, identity, values[SESSION_CLIENT_ID].bytes);
    if ((!is_retired && session_find(broker, &who)) || find_session(broker->journal, values[SESSION_ID].number))
        return skip(loading, "there is such a session already");

    /* One that it turns out not to need is freed when all has been loaded. */
    departure = HEAP_NEW(broker->heap, struct departure);
    session = departure ? session_create(broker, &who, SESSION_STORED) : NULL;
    if (!session) {
        departure_free(broker, departure);
        return false;
    }
    session->departure = departure;
    departure->session = session;
    session->expiry_s = session_allowed_expiry_s(broker, &identity, stored_expiry_s);
    if (session->expiry_s != MQTT_SESSION_NEVER_EXPIRES)
        session->expiry_s = remainder_s(broker, left_at_ms, session->expiry_s);

    ledger = ledger_of(session);
    ledger->id = values[SESSION_ID].number;
    ledger->key = (uint32_t)ledger->id;
    ledger->expiry_s = stored_expiry_s;
    ledger->left_at_ms = left_at_ms;
    ledger->has_row = true;
    ledger->is_retired = is_retired;
    table_insert(&broker->journal->ledgers, &ledger->link, ledger->key);
    return true;
}

/* Or it would come back with a higher limit, even after an UNSUBSCRIBE. */
static bool drop_subscription(const struct loading *loading, const char *why)
{
    struct bytes text = loading->values[SUBSCRIPTION_FILTER].bytes;
    struct change *change = ledger_delete_subscription(loading->broker, loading->session, text);

    ledger_add(loading->broker, loading->session, change);
    return change && skip(loading, why);
}

static bool take_subscription(const struct loading *loading)
{
    struct broker *broker = loading->broker;
    struct session *session = loading->session;
    const struct value *values = loading->values;
    struct bytes text = values[SUBSCRIPTION_FILTER].bytes;
    uint32_t limit = session_limits(broker, session)->subscriptions;
    struct acl_client who = session_who(session);
    struct subscription *subscription;
    struct acl_verdict verdict;
    struct mqtt_filter filter;

    if (!is_string(text) || !mqtt_filter_parse(text, &filter) || !value_is_within(values[SUBSCRIPTION_QOS], 0, 2) ||
        !value_is_within(values[SUBSCRIPTION_IDENTIFIER], 0, MQTT_VARINT_MAX) ||
        subscriptions_find(broker->subscriptions, &session->subscriptions, &filter))
        return skip(loading, NONSENSE);
    if (!read_filter(loading, text, &filter) || (limit > 0 && session->subscriptions.count >= limit))
        return drop_subscription(loading, "it is above the limits, and is deleted");
    if (session->realm == REALM_BRIDGE && !acl_bridge_has_filter(broker->config, who.identity.name, text))
        return drop_subscription(loading, "its bridge no longer has that filter, so it is deleted");

    subscription = subscriptions_add(broker->subscriptions, &session->subscriptions, session, &filter);
    if (!subscription)
        return false;
    broker->stats.subscriptions++;
    subscription->id = (uint32_t)values[SUBSCRIPTION_IDENTIFIER].number;
    subscription->qos = (uint8_t)values[SUBSCRIPTION_QOS].number;
    subscription->no_local = values[SUBSCRIPTION_NO_LOCAL].number != 0;
    subscription->retain_as_published = values[SUBSCRIPTION_RETAIN_AS_PUBLISHED].number != 0;

    /* One that is no longer allowed gets only what is. Its client cannot be told, and the ACL may be mended. */
    verdict = acl_check(broker->config, &who, ACL_SUBSCRIBE, filter.topics);
    subscription->screened = verdict.screened || !verdict.allowed;
    if (!verdict.allowed && !ledger_of(session)->is_retired)
        report_denial(broker, &who, REFUSED_SUBSCRIBE_ACL, text, &verdict);
    return true;
}

static bool take_retained(const struct loading *loading)
{
    struct broker *broker = loading->broker;
    const struct value *values = loading->values;
    struct message *message = loading->message;
    struct identity identity;

    if (!message || message->payload_size == 0 || !bytes_equal(message_topic(message), values[RETAINED_TOPIC].bytes) ||
        !value_is_within(values[RETAINED_QOS], 0, 2) || !is_id(loading, values[RETAINED_SERIAL]) ||
        !read_identity(loading, values[RETAINED_REALM], values[RETAINED_ROLE], values[RETAINED_IDENTITY], &identity))
        return skip(loading, UNUSABLE);
    if (retained_check_room(broker->retained, message_topic(message), 0, &identity,
                            identity_limits(broker->config, &identity)->retained) == RETAINED_OVER_QUOTA)
        return skip(loading, "it is over the role's limit on retained messages");

    message->qos = (uint8_t)values[RETAINED_QOS].number;
    message->retain = true;
    retained_set_serial(broker->retained, (uint64_t)values[RETAINED_SERIAL].number);
    return retained_put(broker->retained, message, &identity);
}

/* Revoking a certificate takes its wills out of the database. In one that is later, they are its replacement's. */
static bool may_be_revoked(const struct loading *loading, const struct identity *identity)
{
    const struct policy *policy = loading->broker->policy;

    return policy_objection(policy, identity) ||
           (policy_has_holder(policy, identity) &&
            loading->restored->last_seen_s - REVIEW_MAX_S <= policy->holders_changed_s);
}

static bool take_will(const struct loading *loading)
{
    struct broker *broker = loading->broker;
    const struct value *values = loading->values;
    struct departure *departure = loading->session->departure;
    struct ledger *ledger = ledger_of(loading->session);
    struct acl_client who = session_who(loading->session);
    struct message *will = loading->message;
    struct acl_verdict verdict;

    ledger->has_will_row = true;
    if (!will || departure->will || !value_is_within(values[WILL_QOS], 0, 2) ||
        !value_is_within(values[WILL_DELAY_S], 0, UINT32_MAX) ||
        !value_is_within(values[WILL_EXPIRY_INTERVAL_S], -1, UINT32_MAX)) {
        ledger_note_will_gone(broker, loading->session);
        return skip(loading, UNUSABLE);
    }
    if (may_be_revoked(loading, &who.identity)) {
        ledger_note_will_gone(broker, loading->session);
        return true;
    }
    verdict = acl_check(broker->config, &who, ACL_PUBLISH, message_topic(will));
    if (!verdict.allowed) {
        report_denial(broker, &who, REFUSED_PUBLISH_ACL, message_topic(will), &verdict);
        ledger_note_will_gone(broker, loading->session);
        return true;
    }
    will->qos = (uint8_t)values[WILL_QOS].number;
    will->retain = values[WILL_RETAIN].number != 0;
    departure->will = message_share(will);
    departure->is_restored = true;
    departure->will_delay_s = remainder_s(broker, ledger->left_at_ms, (uint32_t)values[WILL_DELAY_S].number);
    departure->will_expires = values[WILL_EXPIRY_INTERVAL_S].number >= 0;
    departure->will_expiry_s = (uint32_t)values[WILL_EXPIRY_INTERVAL_S].number;
    return true;
}

static bool take_incoming(const struct loading *loading)
{
    struct value packet_id = loading->values[INCOMING_PACKET_ID];
    const struct outbox *outbox = loading->session->outbox;

    if (!value_is_within(packet_id, 1, UINT16_MAX) ||
        (outbox && id_set_contains(&outbox->received, (uint16_t)packet_id.number)))
        return skip(loading, NONSENSE);
    return outbox_note_received(loading->broker, loading->session, (uint16_t)packet_id.number);
}

/* Without memory to remember it, it is just not shared. */
static struct message *share(const struct loading *loading, int64_t id)
{
    struct table *messages = &loading->restored->messages;
    struct shared_message *shared;

    for (struct table_link *link = table_chain(messages, (uint32_t)id); link; link = link->next) {
        shared = CONTAINER_OF(link, struct shared_message, link);
        if (shared->id == id)
            return shared->message;
    }
    shared = heap_alloc(loading->broker->heap, sizeof *shared);
    if (shared) {
        *shared = (struct shared_message){.message = message_share(loading->message), .id = id};
        table_insert(messages, &shared->link, (uint32_t)id);
    }
    return loading->message;
}

static bool is_sound_outgoing(const struct loading *loading)
{
    struct restored *restored = loading->restored;
    struct value packet_id = loading->values[OUTGOING_PACKET_ID];

    if (restored->session != loading->session)
        id_set_clear(&restored->packet_ids, loading->broker->heap);
    restored->session = loading->session;
    return pager_row_is_sound(loading->row) && is_id(loading, loading->values[OUTGOING_POSITION]) &&
           value_is_within(packet_id, 1, UINT16_MAX) &&
           !id_set_contains(&restored->packet_ids, (uint16_t)packet_id.number);
}

/* A QoS 2 message that can no longer be sent is released instead. Its client may hold the packet identifier,
 * and would take the next message that has it for a duplicate. */
static bool take_outgoing(const struct loading *loading)
{
    struct broker *broker = loading->broker;
    struct session *session = loading->session;
    int64_t message_id = loading->values[OUTGOING_MESSAGE].number;
    uint16_t packet_id = (uint16_t)loading->values[OUTGOING_PACKET_ID].number;
    struct message *message = NULL;
    struct delivery *delivery = NULL;

    if (!is_sound_outgoing(loading))
        return skip(loading, NONSENSE);
    if (loading->message && pager_may_deliver(broker, session, loading->message))
        message = share(loading, message_id);
    else if (!loading->message && message_id != 0)
        skip(loading, UNUSABLE);

    if (!id_set_add(&loading->restored->packet_ids, broker->heap, packet_id))
        return false;
    if (outbox_open(broker, session))
        delivery = pager_delivery_of(broker, session, loading->row, message);
    if (!delivery) {
        id_set_remove(&loading->restored->packet_ids, broker->heap, packet_id);
    } else if (message || delivery->qos == 2) {
        delivery->packet_id = packet_id;
        outbox_restore(session, delivery);
    } else {
        delivery_free(broker, delivery);
    }
    outbox_tidy(broker, session);
    return delivery != NULL;
}

static bool take_scan(const struct loading *loading)
{
    struct broker *broker = loading->broker;
    int64_t position = loading->values[SCAN_POSITION].number;
    struct delivery *delivery;
    struct mqtt_filter filter;

    if (!is_id(loading, loading->values[SCAN_POSITION]) ||
        !read_filter(loading, loading->values[SCAN_FILTER].bytes, &filter))
        return skip(loading, NONSENSE);
    retained_set_serial(broker->retained, (uint64_t)position);
    delivery = delivery_create_scan(broker, loading->session, filter.topics);
    if (!delivery)
        return false;
    entry_note_loaded(delivery_entry(delivery), PLACE_SCANS, position, 0);
    outbox_restore(loading->session, delivery);
    return true;
}

static bool take_backlog(const struct loading *loading)
{
    const struct value *values = loading->values;
    struct tally queued = {(uint64_t)values[BACKLOG_BYTES].number, (uint32_t)values[BACKLOG_MESSAGES].number};

    if (ledger_of(loading->session)->has_backlog_row)
        return skip(loading, NONSENSE);
    if (!outbox_open(loading->broker, loading->session))
        return false;

    /* The queue can be read without its counts. */
    if (!value_is_within(values[BACKLOG_MESSAGES], 1, INT32_MAX) ||
        !value_is_within(values[BACKLOG_BYTES], 0, JOURNAL_ID_MAX)) {
        queued = (struct tally){.count = 1};
        skip(loading, NONSENSE);
    }
    pager_restore(loading->broker, loading->session, queued, values[BACKLOG_MAY_EXPIRE].number != 0);
    return true;
}

static bool take_device(const struct loading *loading)
{
    const struct value *values = loading->values;

    if (!is_name(values[DEVICE_REALM], values[DEVICE_IDENTITY]) || values[DEVICE_LAST_SEEN_AT].number < 0)
        return skip(loading, NONSENSE);
    loading->restored->last_seen_s = MAX(loading->restored->last_seen_s, values[DEVICE_LAST_SEEN_AT].number);
    return devices_restore(loading->broker, (enum realm)values[DEVICE_REALM].number, values[DEVICE_IDENTITY].bytes,
                           values[DEVICE_FIRST_SEEN_AT].number, values[DEVICE_LAST_SEEN_AT].number);
}

/* The message was never finished. The next group deletes all pins. */
static bool take_pin(const struct loading *loading)
{
    loading->broker->journal->has_pins = true;
    journal_charge(loading->broker->journal, JOURNAL_ROW_BYTES);
    return true;
}

bool restored_take(struct broker *broker, struct restored *restored, const struct row *row, struct message *message)
{
    static const struct {
        bool (*take)(const struct loading *loading);
        bool is_of_session;
    } tables[TABLE_COUNT] = {
        [TABLE_COUNTERS] = {take_counter, false},
        [TABLE_SESSIONS] = {take_session, false},
        [TABLE_SUBSCRIPTIONS] = {take_subscription, true},
        [TABLE_RETAINED] = {take_retained, false},
        [TABLE_WILLS] = {take_will, true},
        [TABLE_INCOMING] = {take_incoming, true},
        [TABLE_OUTGOING] = {take_outgoing, true},
        [TABLE_SCANS] = {take_scan, true},
        [TABLE_BACKLOGS] = {take_backlog, true},
        [TABLE_DEVICES] = {take_device, false},
        [TABLE_PINS] = {take_pin, false},
    };
    struct loading loading = {broker, restored, row, row->values, message, NULL};

    if (message)
        is_id(&loading, row->values[row_message_column(&row_tables[row->table])]);
    if (tables[row->table].is_of_session) {
        loading.session = is_id(&loading, row->values[0]) ? find_session(broker->journal, row->values[0].number) : NULL;
        if (!loading.session)
            return skip(&loading, "there is no such session");
    }
    return tables[row->table].take(&loading);
}
