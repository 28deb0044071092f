/* SUBSCRIBE and UNSUBSCRIBE (sections 3.8 to 3.11). */
#include "broker/desk.h"
#include "broker/ledger.h"
#include "broker/output.h"
#include "broker/packets.h"
#include "broker/report.h"
#include "broker/storage.h"

static enum mqtt_reason refuse(struct broker *broker, const struct session *session, enum broker_refusal cause,
                               struct bytes text)
{
    report_refusal(broker, session, cause, text);
    return cause == REFUSED_SUBSCRIBE_FILTER ? MQTT_TOPIC_FILTER_INVALID : MQTT_QUOTA_EXCEEDED;
}

/* MQTT-3.3.1-9 to MQTT-3.3.1-11. A share group gets none (section 4.8.2). */
static bool wants_retained(const struct mqtt_filter_request *request, const struct mqtt_filter *filter, bool is_new)
{
    if (filter->group.size > 0)
        return false;
    return request->retain_handling == MQTT_RETAINED_ALWAYS ||
           (request->retain_handling == MQTT_RETAINED_IF_NEW && is_new);
}

/* Scans wait in the queue, so a client that subscribes and never reads meets its quota too. */
static bool is_over_quota(struct broker *broker, const struct session *session, bool is_new, bool scans)
{
    uint32_t limit = session_limits(broker, session)->subscriptions;

    if (is_new && limit > 0 && session->subscriptions.count >= limit)
        return true;
    return scans && session->outbox && session->outbox->scan_bytes >= outbox_quota_bytes(broker, session);
}

/* Finds or adds the subscription, and queues its retained messages. NULL if it is refused, and `cause` says why. */
static struct subscription *establish(struct broker *broker, struct session *session,
                                      const struct mqtt_filter_request *request, const struct mqtt_filter *filter,
                                      enum broker_refusal *cause)
{
    struct subscription *subscription = subscriptions_find(broker->subscriptions, &session->subscriptions, filter);
    bool is_new = !subscription;
    bool scans = wants_retained(request, filter, is_new) && retained_count(broker->retained) > 0;

    *cause = REFUSED_SUBSCRIBE_QUOTA;
    if (is_over_quota(broker, session, is_new, scans))
        return NULL;

    *cause = REFUSED_STORE_FULL;
    if (is_new && session_is_stored(session) && journal_is_full(broker->journal))
        return NULL;

    *cause = REFUSED_SUBSCRIBE_MEMORY;
    if ((is_new || scans) && !heap_can_spare(broker->heap, request->text.size))
        return NULL;
    if (is_new)
        subscription = subscriptions_add(broker->subscriptions, &session->subscriptions, session, filter);
    if (!subscription)
        return NULL;
    if (scans && !outbox_append_scan(broker, session, filter->topics)) {
        if (is_new)
            subscriptions_remove(broker->subscriptions, &session->subscriptions, subscription);
        return NULL;
    }
    broker->stats.subscriptions += is_new;
    return subscription;
}

/* Returns the granted QoS, or an error. */
static uint8_t subscribe(struct broker *broker, const struct client *client, const struct mqtt_filter_request *request,
                         uint32_t id)
{
    struct session *session = client->session;
    struct acl_client who = session_who(session);
    struct subscription options = {
        .id = id,
        .qos = request->qos,
        .no_local = request->no_local || client->bridge,
        .retain_as_published = request->retain_as_published || client->bridge,
    };
    struct subscription *subscription;
    struct change *change;
    struct acl_verdict verdict;
    struct mqtt_filter filter;
    enum broker_refusal cause;
    uint32_t count_before = session->subscriptions.count;

    if (!mqtt_filter_parse(request->text, &filter) ||
        mqtt_topic_is_deeper_than(filter.topics, broker->config->limits.topic_levels))
        return refuse(broker, session, REFUSED_SUBSCRIBE_FILTER, request->text);

    /* A deny rule gets the code of a server that "does not wish to reveal the reason" (table 3-8). */
    verdict = acl_check(broker->config, &who, ACL_SUBSCRIBE, filter.topics);
    if (!verdict.allowed) {
        report_denial(broker, &who, REFUSED_SUBSCRIBE_ACL, request->text, &verdict);
        return verdict.cause == ACL_DENY_RULE ? MQTT_UNSPECIFIED_ERROR : MQTT_NOT_AUTHORIZED;
    }

    change = session_is_stored(session) ? ledger_put_subscription(broker, session, request->text, &options) : NULL;
    if (session_is_stored(session) && !change)
        return refuse(broker, session, REFUSED_SUBSCRIBE_MEMORY, request->text);
    subscription = establish(broker, session, request, &filter, &cause);
    if (!subscription) {
        change_free(broker, change);
        return refuse(broker, session, cause, request->text);
    }
    ledger_add(broker, session, change);
    subscription->id = options.id; /* MQTT-3.8.4-3: the new options replace the old */
    subscription->qos = options.qos;
    subscription->no_local = options.no_local;
    subscription->retain_as_published = options.retain_as_published;
    subscription->screened = verdict.screened;
    desk_note_interest(broker, client, filter.topics,
                       wants_retained(request, &filter, session->subscriptions.count > count_before));
    return request->qos;
}

static uint8_t unsubscribe(struct broker *broker, struct client *client, struct bytes text)
{
    struct session *session = client->session;
    struct change *change;
    struct subscription *subscription;
    struct mqtt_filter filter;

    if (!mqtt_filter_parse(text, &filter))
        return MQTT_TOPIC_FILTER_INVALID;
    subscription = subscriptions_find(broker->subscriptions, &session->subscriptions, &filter);
    if (!subscription)
        return MQTT_NO_SUBSCRIPTION_EXISTED;

    /* Before version 5, an UNSUBACK cannot say no. */
    change = session_is_stored(session) ? ledger_delete_subscription(broker, session, text) : NULL;
    if (session_is_stored(session) && !change) {
        client_close(broker, client, MQTT_SERVER_BUSY, "out of memory");
        return MQTT_UNSPECIFIED_ERROR;
    }
    ledger_add(broker, session, change);
    subscriptions_remove(broker->subscriptions, &session->subscriptions, subscription);
    broker->stats.subscriptions--;
    return MQTT_SUCCESS;
}

enum step take_filter_list(struct broker *broker, struct client *client, enum mqtt_type type, struct bytes body)
{
    enum mqtt_type reply_type = type == MQTT_SUBSCRIBE ? MQTT_SUBACK : MQTT_UNSUBACK;
    struct mqtt_filter_list list;
    enum mqtt_reason parsed = mqtt_parse_filter_list(body, client->version, type, &list);
    struct writer reply;
    size_t reply_size;

    if (!packet_is_sound(broker, client, parsed, &list.properties,
                         type == MQTT_SUBSCRIBE ? "in SUBSCRIBE" : "in UNSUBSCRIBE"))
        return STEP_STOP;
    if (list.count > broker->config->limits.filters_per_packet)
        return client_close(broker, client, MQTT_QUOTA_EXCEEDED, "more filters than limits.filters_per_packet");

    if (session_is_stored(client->session) && storage_must_wait(broker, client))
        return STEP_WAIT;

    reply_size = mqtt_filter_ack_size(client->version, reply_type, list.count);
    reply = writer_of(heap_alloc(broker->heap, reply_size), reply_size);
    if (!reply.data)
        return retry_packet(broker, client);

    mqtt_write_filter_ack(&reply, client->version, reply_type, list.packet_id, list.count);
    for (uint32_t i = 0; i < list.count; i++, broker->effort++) {
        struct mqtt_filter_request request = mqtt_take_filter(&list);
        uint32_t id = mqtt_property_or(&list.properties, MQTT_SUBSCRIPTION_ID, 0);
        uint8_t code = type == MQTT_SUBSCRIBE ? subscribe(broker, client, &request, id)
                                              : unsubscribe(broker, client, request.text);

        mqtt_write_filter_code(&reply, client->version, reply_type, code);
    }
    output_receipt(broker, client, writer_bytes(&reply), session_ticket(client->session));
    heap_free(broker->heap, reply.data);

    /* The retained messages start before the next packet can change the subscription. */
    output_send(broker, client);
    return STEP_DONE;
}
