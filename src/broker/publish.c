/* PUBLISH from a client, and the acknowledgements of QoS 1 and 2 in both directions (section 4.3). */
#include "broker/aliases.h"
#include "broker/desk.h"
#include "broker/ledger.h"
#include "broker/output.h"
#include "broker/packets.h"
#include "broker/report.h"
#include "broker/route.h"
#include "broker/storage.h"
#include "broker/targets.h"

/* Sets or looks up the alias (section 3.3.4). Doing so again, after a wait, changes nothing. */
static enum step resolve_alias(struct broker *broker, struct client *client, struct mqtt_publish *publish)
{
    uint16_t limit = (uint16_t)broker->config->limits.topic_aliases;
    uint16_t alias = (uint16_t)mqtt_property_or(&publish->properties, MQTT_TOPIC_ALIAS, 0);

    if (alias == 0)
        return STEP_DONE;
    if (alias > limit) /* MQTT-3.3.2-9 */
        return client_close(broker, client, MQTT_TOPIC_ALIAS_INVALID, "above limits.topic_aliases");
    if (publish->topic.size > 0) {
        if (!aliases_set(&broker->aliases, client, limit, ALIAS_INCOMING, alias, publish->topic))
            return client_close(broker, client, MQTT_SERVER_BUSY, "no memory for a topic alias");
        return STEP_DONE;
    }
    publish->topic = aliases_get(aliases_of(&broker->aliases, client), ALIAS_INCOMING, alias);
    if (publish->topic.size == 0)
        return client_close(broker, client, MQTT_PROTOCOL_ERROR, "a topic alias that was never set");
    return STEP_DONE;
}

/* The one place where a publish is finished with. */
static enum step answer(struct broker *broker, struct client *client, const struct mqtt_publish *publish,
                        enum mqtt_reason reason, const char *why, uint64_t ticket)
{
    broker->stats.messages_received++;
    pace_charge_rate(broker, client);
    if (publish->qos > 0)
        output_acknowledge(broker, client, publish->qos == 1 ? MQTT_PUBACK : MQTT_PUBREC, publish->packet_id, reason,
                           why, ticket);
    return STEP_DONE;
}

static struct route_result route_packet(struct broker *broker, struct client *client,
                                        const struct mqtt_publish *publish)
{
    struct publication publication = publication_of_packet(publish);
    unsigned options = client->hurried ? 0 : ROUTE_MAY_PAUSE;
    struct route_result result;

    if (UNLIKELY(mqtt_topic_is_reserved(publish->topic)) && desk_has_topic(broker, publish->topic))
        return (struct route_result){.outcome =
                                         desk_take_publish(broker, client, publish) ? ROUTE_DELIVERED : ROUTE_PAUSED};
    if (publish->qos > 0)
        options |= ROUTE_MAY_REFUSE | (client->version == MQTT_VERSION_5 ? ROUTE_HEARS_REASON : 0);
    if (mqtt_has_property(&publish->properties, MQTT_MESSAGE_EXPIRY))
        publication.expires = instant_plus_s(broker->env->now, publish->properties.numbers[MQTT_MESSAGE_EXPIRY]);
    result = route(broker, &publication, client->session, options);
    message_release(publication.kept, broker->heap);
    return result;
}

static enum step accept_publish(struct broker *broker, struct client *client, const struct mqtt_publish *publish)
{
    struct session *session = client->session;
    bool stores_id = publish->qos == 2 && session_is_stored(session);
    struct change *change;
    struct route_result result;

    if (stores_id && storage_must_wait(broker, client))
        return STEP_WAIT;
    change = stores_id ? ledger_put_incoming(broker, session, publish->packet_id) : NULL;
    if ((stores_id && !change) || (publish->qos == 2 && !outbox_note_received(broker, session, publish->packet_id))) {
        change_free(broker, change);
        return retry_packet(broker, client);
    }
    result = route_packet(broker, client, publish);
    if (result.outcome == ROUTE_DELIVERED || result.outcome == ROUTE_NO_SUBSCRIBERS) {
        ledger_add(broker, session, change);
        return answer(broker, client, publish,
                      result.outcome == ROUTE_DELIVERED ? MQTT_SUCCESS : MQTT_NO_MATCHING_SUBSCRIBERS, NULL,
                      result.ticket);
    }

    change_free(broker, change);
    if (publish->qos == 2) /* MQTT-4.3.3-9 */
        outbox_forget_received(broker, session, publish->packet_id);
    if (result.outcome != ROUTE_REFUSED)
        return result.outcome == ROUTE_RETRY ? retry_packet(broker, client) : STEP_WAIT;

    /* Before version 5, the only way not to acknowledge is to close. */
    if (client->version != MQTT_VERSION_5)
        return client_close(broker, client, MQTT_QUOTA_EXCEEDED, report_refusal_text(result.refusal));
    return answer(broker, client, publish, MQTT_QUOTA_EXCEEDED, report_refusal_text(result.refusal), 0);
}

static enum step check_and_accept(struct broker *broker, struct client *client, const struct mqtt_publish *publish)
{
    const struct outbox *outbox = client->session->outbox;
    struct acl_client who = session_who(client->session);
    struct acl_verdict verdict;

    if (publish->qos == 2 && outbox && id_set_contains(&outbox->received, publish->packet_id)) /* MQTT-4.3.3-10 */
        return answer(broker, client, publish, MQTT_SUCCESS, NULL, 0);

    /* QoS 1 is answered as it is taken, so only QoS 2 adds up. An older client was never told the limit. */
    if (publish->qos > 0 && outbox && client->version == MQTT_VERSION_5 &&
        id_set_count(&outbox->received) >= broker->config->limits.receive_maximum)
        return client_close(broker, client, MQTT_RECEIVE_MAXIMUM_EXCEEDED, NULL);

    verdict = acl_check(broker->config, &who, ACL_PUBLISH, publish->topic);
    if (verdict.allowed)
        return accept_publish(broker, client, publish);

    /* An older client gets a plain acknowledgement (3.1.1 MQTT-3.3.5-2). */
    report_denial(broker, &who, REFUSED_PUBLISH_ACL, publish->topic, &verdict);
    return answer(broker, client, publish, MQTT_NOT_AUTHORIZED, report_refusal_text(REFUSED_PUBLISH_ACL), 0);
}

enum step take_publish(struct broker *broker, struct client *client, uint8_t flags, struct bytes body)
{
    struct mqtt_publish publish;
    enum mqtt_reason parsed;

    broker->targets->may_be_reused = false;
    if (!pace_rate_allows(broker, client))
        return STEP_WAIT;
    parsed = mqtt_parse_publish(body, client->version, flags, &publish);
    if (!packet_is_sound(broker, client, parsed, &publish.properties, "in PUBLISH") ||
        !topic_is_within_limit(broker, client, publish.topic) || resolve_alias(broker, client, &publish) == STEP_STOP)
        return STEP_STOP;
    return check_and_accept(broker, client, &publish);
}

/* For a PUBREL. False without memory. */
static bool forget_stored_id(struct broker *broker, struct session *session, uint16_t packet_id)
{
    struct change *change;

    if (!session_is_stored(session) || !session->outbox || !id_set_contains(&session->outbox->received, packet_id))
        return true;
    change = ledger_delete_incoming(broker, session, packet_id);
    ledger_add(broker, session, change);
    return change != NULL;
}

enum step take_acknowledgement(struct broker *broker, struct client *client, enum mqtt_type type, struct bytes body)
{
    struct mqtt_verdict verdict;
    enum mqtt_reason parsed = mqtt_parse_verdict(body, client->version, type, &verdict);
    bool known;

    if (!packet_is_sound(broker, client, parsed, &verdict.properties, "in an acknowledgement"))
        return STEP_STOP;
    if (type == MQTT_PUBREL && !forget_stored_id(broker, client->session, verdict.packet_id))
        return retry_packet(broker, client);
    if (type == MQTT_PUBREL)
        known = outbox_forget_received(broker, client->session, verdict.packet_id);
    else
        known = outbox_acknowledge(broker, client->session, type, verdict.packet_id, mqtt_is_error(verdict.reason));

    if (known && type != MQTT_PUBREL)
        pace_note_drained(client);
    if (type == MQTT_PUBREL || (type == MQTT_PUBREC && !mqtt_is_error(verdict.reason)))
        output_acknowledge(broker, client, type == MQTT_PUBREL ? MQTT_PUBCOMP : MQTT_PUBREL, verdict.packet_id,
                           known ? MQTT_SUCCESS : MQTT_PACKET_ID_NOT_FOUND, NULL, 0);
    return STEP_DONE;
}
