#include "broker/bridge_queues.h"

#include "broker/ledger.h"

size_t bridge_queue_index(const struct broker *broker, const struct identity *identity)
{
    const struct config_bridge *bridge =
        identity->realm == REALM_BRIDGE ? config_find_bridge(broker->config, identity->name) : NULL;

    return bridge ? (size_t)(bridge - broker->config->bridge.items) : NO_BRIDGE;
}

static struct acl_client who_is(const struct config_bridge *bridge)
{
    return (struct acl_client){.identity = {REALM_BRIDGE, ROLE_SERVICE, bridge->name}, .client_id = bridge->name};
}

struct session_view bridge_queue_view(struct broker *broker, size_t index)
{
    struct acl_client who = who_is(&broker->config->bridge.items[index]);
    const struct session *session = session_find(broker, &who);
    struct session_view view = session ? survey_session(session) : (struct session_view){0};

    if (session && session->outbox) {
        LIST_FOR_EACH (link, &session->outbox->to_resend)
            view.in_flight++;
    }
    return view;
}

uint64_t bridge_queue_drops(const struct broker *broker, size_t index)
{
    return broker->bridge_drops[index];
}

/* As the bridge's own SUBSCRIBE would, but on a full disk too: that is when a queue is most likely to be deleted. */
static bool subscribe(struct broker *broker, struct session *session, struct bytes text, uint8_t qos)
{
    const struct subscription options = {.qos = qos, .no_local = true, .retain_as_published = true};
    const struct mqtt_filter filter = {.topics = text};
    struct acl_client who = session_who(session);
    struct subscription *subscription;
    struct change *change;

    if (mqtt_topic_is_deeper_than(text, broker->config->limits.topic_levels) ||
        subscriptions_find(broker->subscriptions, &session->subscriptions, &filter))
        return true;
    change = session_is_stored(session) ? ledger_put_subscription(broker, session, text, &options) : NULL;
    if (session_is_stored(session) && !change)
        return false;
    subscription = subscriptions_add(broker->subscriptions, &session->subscriptions, session, &filter);
    if (!subscription) {
        change_free(broker, change);
        return false;
    }
    ledger_add(broker, session, change);
    broker->stats.subscriptions++;
    subscription->qos = qos;
    subscription->no_local = subscription->retain_as_published = true;
    subscription->screened = acl_check(broker->config, &who, ACL_SUBSCRIBE, text).screened;
    return true;
}

bool bridge_queue_empty(struct broker *broker, size_t index)
{
    const struct config_bridge *bridge = &broker->config->bridge.items[index];
    struct acl_client who = who_is(bridge);
    struct session *session = session_find(broker, &who);
    uint8_t room[BRIDGE_FILTER_MAX];

    if (session && !survey_end_session(broker, session))
        return false;
    session = session_create(broker, &who, broker->journal ? SESSION_STORED : SESSION_UNSTORED);
    if (!session)
        return false;
    session_attach(broker, session, NULL, MQTT_SESSION_NEVER_EXPIRES, NULL);
    for (size_t i = 0; i < bridge->out.count; i++) {
        if (!subscribe(broker, session, config_join_filter(room, bridge->local_prefix, bridge->out.items[i]),
                       (uint8_t)bridge->qos))
            return false;
    }
    return true;
}
