/* What each packet from a client does. input.c calls these, for a client that has been accepted,
 * except the first. The client may have ended since it sent the packet. */
#pragma once

#include "broker/client.h"
#include "mqtt/parse.h"

/* connect.c */
enum step take_connect(struct broker *broker, struct client *client, struct bytes packet);
enum step take_disconnect(struct broker *broker, struct client *client, struct bytes body);

/* publish.c. The second is for PUBACK, PUBREC, PUBREL and PUBCOMP. */
enum step take_publish(struct broker *broker, struct client *client, uint8_t flags, struct bytes body);
enum step take_acknowledgement(struct broker *broker, struct client *client, enum mqtt_type type, struct bytes body);

/* subscribe.c: SUBSCRIBE and UNSUBSCRIBE. */
enum step take_filter_list(struct broker *broker, struct client *client, enum mqtt_type type, struct bytes body);

/* Ends the client, and is false, unless the packet parsed and its properties are within the limit. */
MUST_USE static inline bool packet_is_sound(struct broker *broker, struct client *client, enum mqtt_reason parsed,
                                            const struct mqtt_properties *properties, const char *packet_name)
{
    if (parsed != MQTT_SUCCESS)
        client_close(broker, client, parsed, packet_name);
    else if (properties->user_property_count > broker->config->limits.user_properties)
        client_close(broker, client, MQTT_QUOTA_EXCEEDED, "more user properties than limits.user_properties");
    else
        return true;
    return false;
}

/* The same for the depth of a topic name. */
MUST_USE static inline bool topic_is_within_limit(struct broker *broker, struct client *client, struct bytes topic)
{
    if (!mqtt_topic_is_deeper_than(topic, broker->config->limits.topic_levels))
        return true;
    client_close(broker, client, MQTT_TOPIC_NAME_INVALID, "more levels than limits.topic_levels");
    return false;
}

static inline enum step retry_packet(struct broker *broker, struct client *client)
{
    client_retry(broker, client);
    return STEP_WAIT;
}

/* It borrows from the packet, and never expires. */
static inline struct publication publication_of_packet(const struct mqtt_publish *publish)
{
    return (struct publication){
        .content = {.topic = publish->topic, .payload = publish->payload, .properties = publish->properties.forwarded},
        .qos = publish->qos,
        .retain = publish->retain,
        .expires = NEVER,
    };
}
