#include "bridge/bridge_state.h"
#include "mqtt/topic.h"

/* MQTT 3.1.1 has no receive maximum, so the remote is not read while this many wait for their answers. */
#define DEBTS_MAX 4096

/* An answer that the remote is owed. They go in the order of its messages (MQTT-4.6.0-2). */
struct debt {
    uint16_t packet_id;
    uint8_t type; /* PUBACK or PUBREC */
    bool awaits_broker;
} PACKED;

static struct debt *oldest_debt(struct bridge *bridge)
{
    return (struct debt *)buffer_data(&bridge->incoming.unanswered);
}

static bool is_refusing(const struct bridge *bridge)
{
    return bridge->incoming.retry_at.us != NEVER.us;
}

static void pay_debts(struct bridge *bridge)
{
    for (const struct debt *debt; (debt = oldest_debt(bridge)) && !debt->awaits_broker;) {
        remote_send_verdict(bridge, debt->type, debt->packet_id);
        buffer_consume(&bridge->incoming.unanswered, bridge->env->heap, sizeof *debt);
    }
}

static void owe(struct bridge *bridge, const struct mqtt_publish *publish, bool awaits_broker)
{
    struct debt debt = {publish->packet_id, publish->qos == 1 ? MQTT_PUBACK : MQTT_PUBREC, awaits_broker};

    if (publish->qos > 0 && !buffer_append(&bridge->incoming.unanswered, bridge->env->heap, BYTES(&debt, sizeof debt)))
        remote_leave(bridge, "there is too little memory");
    pay_debts(bridge);
}

/* NULL if our broker can take it. It would close the session for most of these. */
static const char *objection_to(const struct bridge *bridge, const struct mqtt_publish *publish, struct bytes topic)
{
    if (topic.size == 0)
        return "the prefixes make no topic of it";
    if (mqtt_topic_is_deeper_than(topic, bridge->limits->topic_levels))
        return "it is deeper than limits.topic_levels";
    if (topic.size + publish->properties.forwarded.size + publish->payload.size > bridge->limits->max_packet_bytes)
        return "with its new prefix, it is above limits.max_packet_bytes";
    if (publish->properties.user_property_count > bridge->limits->user_properties)
        return "it has more than limits.user_properties";
    return NULL;
}

static void pass_on(struct bridge *bridge, const struct mqtt_publish *publish)
{
    struct crossing crossing;
    const char *objection;

    if (!bridge_cross(bridge, publish, bridge->config->remote_prefix, bridge->config->local_prefix, &crossing))
        return;
    bridge->incoming.last_id = (uint16_t)(bridge->incoming.last_id % INT16_MAX + 1);
    crossing.envelope.version = MQTT_VERSION_5;
    crossing.envelope.packet_id = bridge->incoming.last_id;
    objection = objection_to(bridge, publish, crossing.content.topic);
    if (objection)
        bridge_drop_message(bridge, publish->topic, objection);
    else
        local_publish(&bridge->local, &crossing.content, &crossing.envelope);
    bridge->status.received += !objection && crossing.envelope.qos == 0;
    owe(bridge, publish, !objection && crossing.envelope.qos > 0);
    heap_free(bridge->env->heap, crossing.topic_memory);
}

static bool is_wanted(const struct config_bridge *config, struct bytes topic)
{
    return config_any_filter(config->remote_prefix, config->in, mqtt_filter_covers, topic);
}

static bool parse_head(const struct frame *frame, struct mqtt_publish *out)
{
    struct reader in = reader_of(frame->body);

    out->qos = frame->header.flags >> MQTT_FLAG_QOS_SHIFT & MQTT_QOS_MASK;
    out->topic = read_prefixed16(&in);
    out->packet_id = out->qos > 0 ? read_be16(&in) : 0;
    return !in.failed;
}

void incoming_take_publish(struct bridge *bridge, const struct frame *frame)
{
    struct mqtt_publish publish;
    bool is_sound = !frame->is_cut && mqtt_parse_publish(frame->body, bridge_version(bridge), frame->header.flags,
                                                         &publish) == MQTT_SUCCESS;

    if (!is_sound && !parse_head(frame, &publish)) {
        remote_leave(bridge, "the remote sent a malformed PUBLISH");
    } else if (publish.qos > 0 && is_refusing(bridge)) {
        return;
    } else if (is_sound && !is_wanted(bridge->config, publish.topic)) {
        bridge_drop_message(bridge, publish.topic, "it is not in bridge.in, so its subscription is being ended");
        owe(bridge, &publish, false);
        strays_note(bridge, publish.topic);
    } else if (is_sound) {
        pass_on(bridge, &publish);
    } else { /* Hanging up would only have it sent again. */
        bridge_drop_message(bridge, publish.topic,
                            frame->is_cut ? "it is above limits.max_packet_bytes" : "it is malformed");
        owe(bridge, &publish, false);
    }
}

/* Our broker logs what it refuses. A lack of room may pass, so that message is left with the remote. */
void incoming_take_answer(struct local *local, enum mqtt_reason reason)
{
    struct bridge *bridge = CONTAINER_OF(local, struct bridge, local);

    if (bridge->remote.phase != REMOTE_UP || is_refusing(bridge))
        return;
    if (reason == MQTT_QUOTA_EXCEEDED) {
        incoming_end(bridge);
        bridge->incoming.retry_at = instant_plus_s(bridge->env->now, REFUSAL_WAIT_S);
        return;
    }
    bridge->status.dropped += mqtt_is_error(reason);
    bridge->status.received += !mqtt_is_error(reason);
    ASSERT(oldest_debt(bridge));
    oldest_debt(bridge)->awaits_broker = false;
    pay_debts(bridge);
}

void incoming_end(struct bridge *bridge)
{
    buffer_clear(&bridge->incoming.unanswered, bridge->env->heap);
    bridge->incoming.retry_at = NEVER;
}

bool incoming_is_congested(const struct bridge *bridge)
{
    return local_is_congested(&bridge->local) ||
           buffer_size(&bridge->incoming.unanswered) >= DEBTS_MAX * sizeof(struct debt);
}
