#include "broker/session.h"

#include "broker/bequest.h"
#include "broker/client.h"
#include "broker/keys.h"
#include "broker/pager.h"
#include "broker/relay.h"
#include "broker/route.h"

/* How much of a discarded session is freed in one step. */
#define FREED_PER_STEP 64

#define HELD_WILL_RETRY_MS 1000

static struct session *session_of(const struct table_link *link)
{
    return CONTAINER_OF(link, struct session, link);
}

uint32_t session_hash(const struct broker *broker, const struct acl_client *who)
{
    return key_hash(&broker->key, identity_hash(&broker->key, &who->identity), who->client_id);
}

static uint32_t hash_session(const struct table *table, const struct table_link *link)
{
    struct acl_client who = session_who(session_of(link));

    return session_hash(CONTAINER_OF(table, struct broker, sessions), &who);
}

void sessions_init(struct broker *broker)
{
    table_init(&broker->sessions, broker->heap, hash_session);
    broker->sessions.load = TABLE_SMALL;
    timer_wheel_init(&broker->session_timers, broker->env->now);
}

bool session_is(const struct session *session, const struct acl_client *who)
{
    struct acl_client own = session_who(session);

    return identity_equal(&own.identity, &who->identity) && bytes_equal(own.client_id, who->client_id);
}

struct session *session_find(struct broker *broker, const struct acl_client *who)
{
    for (struct table_link *link = table_chain(&broker->sessions, session_hash(broker, who)); link; link = link->next) {
        if (session_is(session_of(link), who))
            return session_of(link);
    }
    return NULL;
}

struct session *session_create(struct broker *broker, const struct acl_client *who, enum session_keeping keeping)
{
    struct bytes name = who->identity.name;
    bool id_is_name = bytes_equal(who->client_id, name);
    struct bytes id = id_is_name ? NO_BYTES : who->client_id;
    size_t size = MAX(offsetof(struct session, names) + name.size + id.size, sizeof(struct session));
    size_t offset = keeping == SESSION_UNSTORED ? 0 : sizeof(struct ledger);
    uint8_t *block = heap_alloc_zeroed(broker->heap, offset + size);
    struct session *session;

    if (!block)
        return NULL;
    session = (struct session *)(block + offset);
    if (keeping != SESSION_UNSTORED)
        ledger_init(broker, session, keeping == SESSION_STORED);
    session->acl_selection = who->selection;
    session->client_id_size = (uint16_t)who->client_id.size;
    session->name_size = (uint8_t)name.size;
    session->id_is_name = id_is_name;
    session->realm = who->identity.realm;
    session->role = who->identity.role;
    bytes_copy(session->names, name);
    bytes_copy(session->names + name.size, id);
    table_insert(&broker->sessions, &session->link, session_hash(broker, who));
    return session;
}

void departure_free(struct broker *broker, struct departure *departure)
{
    if (!departure)
        return;
    timer_cancel(&departure->timer);
    message_release(departure->will, broker->heap);
    heap_free(broker->heap, departure);
}

static void set_departure(struct broker *broker, struct session *session, struct departure *departure)
{
    departure_free(broker, session->departure);
    session->departure = departure;
    if (departure)
        departure->session = session;
}

/* Frees part of the session that was discarded last. */
static void free_some(struct broker *broker, bool hand_on)
{
    struct session *session = session_of(broker->discarded_sessions);

    for (unsigned i = 0; i < FREED_PER_STEP; i++, broker->effort++) {
        if (session->subscriptions.count > 0) {
            subscriptions_remove_any(broker->subscriptions, &session->subscriptions);
            broker->stats.subscriptions--;
        } else if (session->outbox) {
            const struct delivery *oldest = outbox_oldest(session->outbox);

            if (hand_on && oldest)
                route_hand_on(broker, session, oldest, oldest->group);
            outbox_discard_one(broker, session);
        } else {
            broker->discarded_sessions = session->link.next;
            if (session->has_ledger)
                ledger_free(broker, session);
            else
                heap_free(broker->heap, session);
            return;
        }
    }
}

/* With no client and no expiry it is given no more messages, although its subscriptions are still there. */
void session_start_freeing(struct broker *broker, struct session *session)
{
    if (session->has_ledger)
        ledger_note_ended(broker, session);
    set_departure(broker, session, NULL);
    session->expiry_s = 0;
    session->link.next = broker->discarded_sessions;
    broker->discarded_sessions = &session->link;
}

void session_discard(struct broker *broker, struct session *session)
{
    table_remove(&broker->sessions, &session->link, hash_session(&broker->sessions, &session->link));
    if (bequest_is_due(broker, session)) {
        set_departure(broker, session, NULL);
        session->expiry_s = 0;
        bequest_begin(broker, session);
        return;
    }
    session_start_freeing(broker, session);
    free_some(broker, true);
}

void sessions_clear(struct broker *broker)
{
    for (struct table_link *link = table_take_all(&broker->sessions), *next; link; link = next) {
        next = link->next;
        if (session_of(link)->client)
            client_destroy(broker, session_of(link)->client);
        session_start_freeing(broker, session_of(link));
    }
    while (broker->discarded_sessions)
        free_some(broker, false);
}

uint32_t session_allowed_expiry_s(const struct broker *broker, const struct identity *identity, uint32_t wanted_s)
{
    uint32_t max_s = broker->config->limits.max_session_expiry_s;

    if (identity->role == ROLE_PLAIN && !broker->config->plain.persistent_sessions)
        return 0;
    return max_s > 0 && identity->realm != REALM_BRIDGE ? MIN(wanted_s, max_s) : wanted_s;
}

void session_attach(struct broker *broker, struct session *session, struct client *client, uint32_t expiry_s,
                    struct departure *departure)
{
    session->client = client;
    session->expiry_s = expiry_s;
    set_departure(broker, session, departure); /* MQTT-3.1.3-9: a will that was being delayed is void */
    if (session->has_ledger)
        ledger_note_attached(broker, session);
}

bool session_set_expiry(struct broker *broker, struct session *session, uint32_t expiry_s)
{
    if (session_expiry_needs_timer(expiry_s) && !session->departure) {
        set_departure(broker, session, HEAP_NEW(broker->heap, struct departure));
        if (!session->departure)
            return false;
    }
    session->expiry_s = expiry_s;
    return true;
}

void session_forget_will(struct broker *broker, struct session *session)
{
    if (!session->departure)
        return;
    message_release(session->departure->will, broker->heap);
    session->departure->will = NULL;
    if (session->has_ledger)
        ledger_note_will_gone(broker, session);
}

static struct instant expiry_time(const struct session *session)
{
    if (!session->departure || session->expiry_s == MQTT_SESSION_NEVER_EXPIRES)
        return session->expiry_s == 0 ? (struct instant){0} : NEVER;
    return instant_plus_s(session->departure->left, session->expiry_s);
}

/* MQTT-3.1.2-8: after its delay, or when the session ends. */
static struct instant will_time(const struct session *session)
{
    const struct departure *departure = session->departure;

    if (!departure || !departure->will)
        return NEVER;
    return instant_earlier(instant_plus_s(departure->left, departure->will_delay_s), expiry_time(session));
}

bool session_has_expired(const struct broker *broker, const struct session *session)
{
    return instant_reached(expiry_time(session), broker->env->now);
}

bool session_settle_will(struct broker *broker, struct session *session, bool ending)
{
    struct departure *departure = session->departure;
    struct publication will;

    if (!departure || !departure->will || !(ending || instant_reached(will_time(session), broker->env->now)))
        return true;
    if (departure->will_expires) /* section 3.1.3.2.4: its lifetime starts now */
        departure->will->expires = instant_plus_s(broker->env->now, departure->will_expiry_s);
    will = publication_of(departure->will);
    if (route(broker, &will, session, ROUTE_AS_WILL).outcome == ROUTE_RETRY)
        return false;
    session_forget_will(broker, session);
    return true;
}

static bool will_is_held(const struct broker *broker, const struct session *session)
{
    return broker->relay && broker->relay->holds_restored_wills && session_will(session) &&
           session->departure->is_restored;
}

/* Does what is due for a session without a connection, and sets the timer for the rest. */
static void review(struct broker *broker, struct session *session)
{
    struct instant next = instant_plus_ms(broker->env->now, RETRY_MS);

    if (will_is_held(broker, session)) {
        next = instant_plus_ms(broker->env->now, HELD_WILL_RETRY_MS);
    } else if (session_settle_will(broker, session, false)) {
        if (session_has_expired(broker, session)) {
            broker->stats.sessions_expired += session->expiry_s > 0;
            session_discard(broker, session);
            return;
        }
        next = instant_earlier(will_time(session), expiry_time(session));
    }
    if (next.us == NEVER.us)
        set_departure(broker, session, NULL);
    else
        timer_set(&broker->session_timers, &session->departure->timer, next);
}

void session_detach(struct broker *broker, struct session *session)
{
    session->client = NULL;
    if (session->departure)
        session->departure->left = broker->env->now;
    if (session->has_ledger) {
        ledger_note_detached(broker, session);
        pager_review(broker, session);
    }
    review(broker, session);
}

bool sessions_step(struct broker *broker)
{
    struct timer *timer = timer_wheel_take_expired(&broker->session_timers, broker->env->now);

    if (timer)
        review(broker, CONTAINER_OF(timer, struct departure, timer)->session);
    else if (broker->discarded_sessions)
        free_some(broker, true);
    else
        return false;
    return true;
}
