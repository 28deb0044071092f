#include "broker/survey.h"

#include "broker/client.h"
#include "broker/deposit.h"
#include "broker/ledger.h"
#include "broker/relay_hooks.h"

const struct config *survey_config(const struct broker *broker)
{
    return broker->config;
}

bool survey_store(const struct broker *broker, struct store_status *status)
{
    const struct journal *journal = broker->journal;

    if (!journal)
        return false;
    *status = journal->status;
    if (journal->has_failed)
        status->state = STORE_FAILED;
    else if (journal->restore)
        status->state = STORE_LOADING;
    return true;
}

uint64_t survey_ticket(struct broker *broker)
{
    return broker->journal ? journal_charge(broker->journal, 1) : 0;
}

enum survey_fate survey_fate_of(const struct broker *broker, uint64_t ticket)
{
    if (!broker->journal || journal_is_durable(broker->journal, ticket))
        return SURVEY_STORED;
    return broker->journal->has_failed ? SURVEY_LOST : SURVEY_PENDING;
}

static struct session *session_of(const struct table_link *link)
{
    return link ? CONTAINER_OF(link, struct session, link) : NULL;
}

struct session *survey_first_session(const struct broker *broker, uint32_t cursor)
{
    return session_of(table_chain(&broker->sessions, cursor));
}

struct session *survey_next_session(const struct session *session)
{
    return session_of(session->link.next);
}

uint32_t survey_next_cursor(const struct broker *broker, uint32_t cursor)
{
    return table_next_cursor(&broker->sessions, cursor);
}

struct session_view survey_session(const struct session *session)
{
    const struct outbox *outbox = session->outbox;
    const struct client *client = session->client;
    struct acl_client who = session_who(session);
    struct session_view view = {
        .identity = who.identity,
        .client_id = who.client_id,
        .expiry_s = session->expiry_s,
        .is_stored = session_is_stored(session),
        .has_will = session_will(session) != NULL,
        .subscriptions = session->subscriptions.count,
        .queued = outbox ? outbox->waiting_count : 0,
        .queued_bytes = outbox ? outbox->waiting_bytes : 0,
        .in_flight = outbox ? outbox->in_flight : 0,
        .is_online = session_is_online(session),
    };

    if (view.is_online) {
        view.connection = (struct caller){client_handle(client), client->edge};
        view.version = client->version;
        view.is_lagging = client->activity && client->activity->pace.subscriber.lagging;
        view.is_paused = client->activity && client->activity->pace.publisher.blocker;
    }
    return view;
}

const struct subscription_set *survey_subscriptions(const struct session *session)
{
    return &session->subscriptions;
}

void survey_kick(struct broker *broker, struct session *session)
{
    client_close(broker, session->client, MQTT_ADMINISTRATIVE_ACTION, "kicked by an operator");
    client_wake(broker, session->client);
}

bool survey_end_session(struct broker *broker, struct session *session)
{
    struct client *client = session->client;

    if (!client) {
        if (!session_settle_will(broker, session, true))
            return false;
        session_discard(broker, session);
        return true;
    }
    session->expiry_s = 0;
    client_close(broker, client, MQTT_ADMINISTRATIVE_ACTION, "an operator has deleted its session");
    client->hurried = true;
    pace_leave_as_publisher(broker, client);
    return !client_serve(broker, client);
}

struct retained *survey_retained(struct broker *broker)
{
    return broker->retained;
}

bool survey_delete_retained(struct broker *broker, struct bytes topic)
{
    struct deposit deposit = {.clears_retained = broker->journal != NULL};

    if (!deposit_prepare(broker, &deposit, &(struct publication){.content.topic = topic}, NULL))
        return false;
    if (broker->relay && relay_shares(broker, topic) && !relay_queue_deletion(broker, topic)) {
        deposit_undo(broker, &deposit);
        return false;
    }
    deposit_commit(broker, &deposit);
    retained_delete(broker->retained, topic);
    return true;
}
