#include "mqtt/write.h"

/* The return codes of CONNACK before version 5 (3.1.1 table 3.1). */
enum return_code {
    RETURN_ACCEPTED,
    RETURN_UNACCEPTABLE_VERSION,
    RETURN_IDENTIFIER_REJECTED,
    RETURN_SERVER_UNAVAILABLE,
    RETURN_BAD_USER_NAME_OR_PASSWORD,
    RETURN_NOT_AUTHORIZED,
    RETURN_NONE,
};

#define PACKET_ID_SIZE     sizeof(uint16_t)
#define STRING_PREFIX_SIZE sizeof(uint16_t)
#define PROPERTY_ID_SIZE   1

static void write_fixed_header(struct writer *out, enum mqtt_type type, unsigned flags, size_t body_size)
{
    write_u8(out, (uint8_t)(type << 4 | flags));
    mqtt_write_varint(out, body_size);
}

void mqtt_write_header(struct writer *out, enum mqtt_type type, size_t body_size)
{
    write_fixed_header(out, type, mqtt_fixed_flags(type), body_size);
}

static size_t with_length(size_t size)
{
    return mqtt_varint_size(size) + size;
}

static void write_any_connack(struct writer *out, enum mqtt_version version, bool session_present, uint8_t code,
                              struct bytes properties)
{
    mqtt_write_header(out, MQTT_CONNACK, 2 + (version == MQTT_VERSION_5 ? with_length(properties.size) : 0));
    write_u8(out, session_present && version != MQTT_VERSION_3_1);
    write_u8(out, code);
    if (version == MQTT_VERSION_5) {
        mqtt_write_varint(out, properties.size);
        write_bytes(out, properties);
    }
}

static enum return_code return_code_of(enum mqtt_reason reason)
{
    switch (reason) {
    case MQTT_UNSUPPORTED_VERSION:
        return RETURN_UNACCEPTABLE_VERSION;
    case MQTT_CLIENT_ID_NOT_VALID:
        return RETURN_IDENTIFIER_REJECTED;
    case MQTT_SERVER_UNAVAILABLE:
    case MQTT_SERVER_BUSY:
    case MQTT_QUOTA_EXCEEDED:
    case MQTT_CONNECTION_RATE_EXCEEDED:
        return RETURN_SERVER_UNAVAILABLE;
    case MQTT_BAD_USER_NAME_OR_PASSWORD:
        return RETURN_BAD_USER_NAME_OR_PASSWORD;
    case MQTT_NOT_AUTHORIZED:
    case MQTT_BANNED:
    case MQTT_BAD_AUTHENTICATION_METHOD:
        return RETURN_NOT_AUTHORIZED;
    default:
        return RETURN_NONE;
    }
}

void mqtt_write_refusal(struct writer *out, enum mqtt_version version, enum mqtt_reason reason)
{
    if (version == MQTT_VERSION_5)
        write_any_connack(out, version, false, reason, NO_BYTES);
    else if (version != MQTT_VERSION_UNKNOWN && return_code_of(reason) != RETURN_NONE)
        write_any_connack(out, version, false, return_code_of(reason), NO_BYTES);
}

void mqtt_write_connack(struct writer *out, enum mqtt_version version, bool session_present, struct bytes properties)
{
    write_any_connack(out, version, session_present, RETURN_ACCEPTED, properties);
}

void mqtt_write_verdict(struct writer *out, enum mqtt_version version, enum mqtt_type type, uint16_t packet_id,
                        enum mqtt_reason reason, struct bytes why)
{
    bool has_id = type != MQTT_DISCONNECT;
    bool has_why = version == MQTT_VERSION_5 && why.size > 0;
    bool has_reason = version == MQTT_VERSION_5 && (reason != MQTT_SUCCESS || has_why);
    size_t properties_size = PROPERTY_ID_SIZE + STRING_PREFIX_SIZE + why.size;

    mqtt_write_header(out, type,
                      (has_id ? PACKET_ID_SIZE : 0) + has_reason + (has_why ? with_length(properties_size) : 0));
    if (has_id)
        write_be16(out, packet_id);
    if (has_reason)
        write_u8(out, reason);
    if (has_why) {
        mqtt_write_varint(out, properties_size);
        mqtt_write_string_property(out, MQTT_REASON_STRING, why);
    }
}

static size_t filter_ack_body_size(enum mqtt_version version, enum mqtt_type type, size_t count)
{
    if (version == MQTT_VERSION_5)
        return PACKET_ID_SIZE + with_length(0) + count;
    return PACKET_ID_SIZE + (type == MQTT_SUBACK ? count : 0);
}

size_t mqtt_filter_ack_size(enum mqtt_version version, enum mqtt_type type, size_t count)
{
    return 1 + with_length(filter_ack_body_size(version, type, count));
}

void mqtt_write_filter_ack(struct writer *out, enum mqtt_version version, enum mqtt_type type, uint16_t packet_id,
                           size_t count)
{
    mqtt_write_header(out, type, filter_ack_body_size(version, type, count));
    write_be16(out, packet_id);
    if (version == MQTT_VERSION_5)
        mqtt_write_varint(out, 0);
}

void mqtt_write_filter_code(struct writer *out, enum mqtt_version version, enum mqtt_type type, uint8_t code)
{
    if (version == MQTT_VERSION_5)
        write_u8(out, code);
    else if (type == MQTT_SUBACK) /* 3.1.1 MQTT-3.9.3-2: one code for every failure */
        write_u8(out, MIN(code, (uint8_t)MQTT_UNSPECIFIED_ERROR));
}

static size_t envelope_properties_size(const struct mqtt_envelope *envelope)
{
    size_t size = 0;

    if (envelope->expires)
        size += PROPERTY_ID_SIZE + sizeof envelope->expiry_s;
    if (envelope->alias > 0)
        size += PROPERTY_ID_SIZE + sizeof envelope->alias;
    for (uint32_t i = 0; i < envelope->subscription_id_count; i++)
        size += PROPERTY_ID_SIZE + mqtt_varint_size(envelope->subscription_ids[i]);
    return size;
}

struct mqtt_publish_sizes mqtt_measure_publish(const struct mqtt_content *content, const struct mqtt_envelope *envelope)
{
    struct mqtt_publish_sizes sizes = {.tail = content->payload.size};

    sizes.body = STRING_PREFIX_SIZE + (envelope->omit_topic ? 0 : content->topic.size) +
                 (envelope->qos > 0 ? PACKET_ID_SIZE : 0) + content->payload.size;
    if (envelope->version == MQTT_VERSION_5) {
        sizes.properties = envelope_properties_size(envelope) + content->properties.size;
        sizes.body += with_length(sizes.properties);
        sizes.tail += content->properties.size;
    }
    sizes.packet = 1 + with_length(sizes.body);
    return sizes;
}

void mqtt_write_publish_head(struct writer *out, const struct mqtt_content *content,
                             const struct mqtt_envelope *envelope, const struct mqtt_publish_sizes *sizes)
{
    unsigned flags = (envelope->duplicate ? MQTT_FLAG_DUPLICATE : 0) | envelope->qos << MQTT_FLAG_QOS_SHIFT |
                     (envelope->retain ? MQTT_FLAG_RETAIN : 0);

    write_fixed_header(out, MQTT_PUBLISH, flags, sizes->body);
    write_prefixed16(out, envelope->omit_topic ? NO_BYTES : content->topic);
    if (envelope->qos > 0)
        write_be16(out, envelope->packet_id);
    if (envelope->version != MQTT_VERSION_5)
        return;

    mqtt_write_varint(out, sizes->properties);
    if (envelope->expires)
        mqtt_write_number_property(out, MQTT_MESSAGE_EXPIRY, envelope->expiry_s);
    if (envelope->alias > 0)
        mqtt_write_number_property(out, MQTT_TOPIC_ALIAS, envelope->alias);
    for (uint32_t i = 0; i < envelope->subscription_id_count; i++)
        mqtt_write_number_property(out, MQTT_SUBSCRIPTION_ID, envelope->subscription_ids[i]);
}

void mqtt_write_publish_tail(struct writer *out, const struct mqtt_content *content, enum mqtt_version version)
{
    if (version == MQTT_VERSION_5)
        mqtt_write_forwarded(out, &content->properties);
    write_bytes(out, content->payload);
}
