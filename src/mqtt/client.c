#include "mqtt/client.h"

#include "mqtt/flags.h"

#define STRING_PREFIX_SIZE sizeof(uint16_t)
#define NUMBERS_MAX_SIZE   32

/* The number properties of a CONNECT or of its will, encoded. */
struct numbers {
    size_t size;
    uint8_t data[NUMBERS_MAX_SIZE];
};

static struct numbers encode_numbers(const struct mqtt_properties *properties)
{
    static const enum mqtt_property ids[] = {
        MQTT_SESSION_EXPIRY,
        MQTT_RECEIVE_MAXIMUM,
        MQTT_MAXIMUM_PACKET_SIZE,
        MQTT_TOPIC_ALIAS_MAXIMUM,
        MQTT_REQUEST_RESPONSE_INFORMATION,
        MQTT_REQUEST_PROBLEM_INFORMATION,
        MQTT_WILL_DELAY,
        MQTT_MESSAGE_EXPIRY,
    };
    struct numbers numbers;
    struct writer out = writer_of(numbers.data, sizeof numbers.data);

    for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
        if (mqtt_has_property(properties, ids[i]))
            mqtt_write_number_property(&out, ids[i], properties->numbers[ids[i]]);
    }
    numbers.size = out.size;
    return numbers;
}

static size_t properties_size(enum mqtt_version version, const struct mqtt_properties *properties)
{
    size_t size = encode_numbers(properties).size + properties->forwarded.size;

    return version == MQTT_VERSION_5 ? mqtt_varint_size(size) + size : 0;
}

static void write_properties(struct writer *out, enum mqtt_version version, const struct mqtt_properties *properties)
{
    struct numbers numbers = encode_numbers(properties);

    if (version != MQTT_VERSION_5)
        return;
    mqtt_write_varint(out, numbers.size + properties->forwarded.size);
    write_bytes(out, BYTES(numbers.data, numbers.size));
    mqtt_write_forwarded(out, &properties->forwarded);
}

static struct bytes protocol_name(enum mqtt_version version)
{
    return version == MQTT_VERSION_3_1 ? BYTES_OF("MQIsdp") : BYTES_OF("MQTT");
}

static size_t connect_body_size(const struct mqtt_connect *connect)
{
    const struct mqtt_publish *will = &connect->will;
    size_t size = STRING_PREFIX_SIZE + protocol_name(connect->version).size + 2 + sizeof connect->keep_alive_s +
                  properties_size(connect->version, &connect->properties) + STRING_PREFIX_SIZE +
                  connect->client_id.size;

    if (connect->has_will)
        size += properties_size(connect->version, &will->properties) + 2 * STRING_PREFIX_SIZE + will->topic.size +
                will->payload.size;
    if (connect->has_user_name)
        size += STRING_PREFIX_SIZE + connect->user_name.size;
    if (connect->has_password)
        size += STRING_PREFIX_SIZE + connect->password.size;
    return size;
}

static size_t packet_size(size_t body_size)
{
    return 1 + mqtt_varint_size(body_size) + body_size;
}

size_t mqtt_connect_size(const struct mqtt_connect *connect)
{
    return packet_size(connect_body_size(connect));
}

static uint8_t connect_flags(const struct mqtt_connect *connect)
{
    unsigned flags = (connect->clean_start ? CONNECT_CLEAN_START : 0) | (connect->has_password ? CONNECT_PASSWORD : 0) |
                     (connect->has_user_name ? CONNECT_USER_NAME : 0);

    if (connect->has_will)
        flags |= CONNECT_WILL | connect->will.qos << CONNECT_WILL_QOS_SHIFT |
                 (connect->will.retain ? CONNECT_WILL_RETAIN : 0);
    return (uint8_t)flags;
}

void mqtt_write_connect(struct writer *out, const struct mqtt_connect *connect)
{
    mqtt_write_header(out, MQTT_CONNECT, connect_body_size(connect));
    write_prefixed16(out, protocol_name(connect->version));
    write_u8(out, connect->version | (connect->bridge ? LEVEL_BRIDGE : 0));
    write_u8(out, connect_flags(connect));
    write_be16(out, connect->keep_alive_s);
    write_properties(out, connect->version, &connect->properties);
    write_prefixed16(out, connect->client_id);
    if (connect->has_will) {
        write_properties(out, connect->version, &connect->will.properties);
        write_prefixed16(out, connect->will.topic);
        write_prefixed16(out, connect->will.payload);
    }
    if (connect->has_user_name)
        write_prefixed16(out, connect->user_name);
    if (connect->has_password)
        write_prefixed16(out, connect->password);
}

static size_t filter_list_body_size(enum mqtt_version version, enum mqtt_type type,
                                    const struct mqtt_filter_request *filters, size_t count)
{
    size_t size = sizeof(uint16_t) + (version == MQTT_VERSION_5);

    for (size_t i = 0; i < count; i++)
        size += STRING_PREFIX_SIZE + filters[i].text.size + (type == MQTT_SUBSCRIBE);
    return size;
}

size_t mqtt_filter_list_size(enum mqtt_version version, enum mqtt_type type, const struct mqtt_filter_request *filters,
                             size_t count)
{
    return packet_size(filter_list_body_size(version, type, filters, count));
}

static uint8_t filter_options(enum mqtt_version version, const struct mqtt_filter_request *filter)
{
    if (version != MQTT_VERSION_5)
        return filter->qos;
    return (uint8_t)(filter->qos | (filter->no_local ? OPTION_NO_LOCAL : 0) |
                     (filter->retain_as_published ? OPTION_RETAIN_AS_PUBLISHED : 0) |
                     filter->retain_handling << OPTION_RETAIN_HANDLING_SHIFT);
}

void mqtt_write_filter_list(struct writer *out, enum mqtt_version version, enum mqtt_type type, uint16_t packet_id,
                            const struct mqtt_filter_request *filters, size_t count)
{
    mqtt_write_header(out, type, filter_list_body_size(version, type, filters, count));
    write_be16(out, packet_id);
    if (version == MQTT_VERSION_5)
        mqtt_write_varint(out, 0);
    for (size_t i = 0; i < count; i++) {
        write_prefixed16(out, filters[i].text);
        if (type == MQTT_SUBSCRIBE)
            write_u8(out, filter_options(version, &filters[i]));
    }
}

void mqtt_write_publish(struct writer *out, const struct mqtt_content *content, const struct mqtt_envelope *envelope)
{
    struct mqtt_publish_sizes sizes = mqtt_measure_publish(content, envelope);

    mqtt_write_publish_head(out, content, envelope, &sizes);
    mqtt_write_publish_tail(out, content, envelope->version);
}

enum mqtt_reason mqtt_parse_connack(struct bytes body, enum mqtt_version version, struct mqtt_connack *out)
{
    /* 3.1.1 table 3.1 */
    static const enum mqtt_reason return_codes[] = {
        MQTT_SUCCESS,
        MQTT_UNSUPPORTED_VERSION,
        MQTT_CLIENT_ID_NOT_VALID,
        MQTT_SERVER_UNAVAILABLE,
        MQTT_BAD_USER_NAME_OR_PASSWORD,
        MQTT_NOT_AUTHORIZED,
    };
    struct reader in = reader_of(body);
    uint8_t flags = read_u8(&in);
    uint8_t code = read_u8(&in);
    bool is_old = version != MQTT_VERSION_5 || (in.left == 0 && code > 0 && code < ARRAY_SIZE(return_codes));
    enum mqtt_reason reason =
        mqtt_parse_properties(&in, is_old ? MQTT_VERSION_3_1_1 : version, MQTT_CONNACK, &out->properties);

    if (reason != MQTT_SUCCESS)
        return reason;
    if (!reader_finished(&in) || (flags > 1 && version != MQTT_VERSION_3_1)) /* MQTT-3.2.2-1 */
        return MQTT_MALFORMED_PACKET;
    if (is_old ? code >= ARRAY_SIZE(return_codes) : code != MQTT_SUCCESS && !mqtt_is_error(code))
        return MQTT_PROTOCOL_ERROR;
    out->session_present = flags == 1 && version != MQTT_VERSION_3_1;
    out->reason = is_old ? return_codes[code] : code;
    return MQTT_SUCCESS;
}

enum mqtt_reason mqtt_parse_filter_ack(struct bytes body, enum mqtt_version version, enum mqtt_type type,
                                       struct mqtt_filter_ack *out)
{
    struct reader in = reader_of(body);
    bool has_codes = type == MQTT_SUBACK || version == MQTT_VERSION_5;
    enum mqtt_reason reason;

    out->packet_id = read_be16(&in);
    reason = mqtt_parse_properties(&in, version, type, &out->properties);
    out->codes = read_rest(&in);
    if (reason != MQTT_SUCCESS)
        return reason;
    if (has_codes != (out->codes.size > 0))
        return MQTT_MALFORMED_PACKET;
    return out->packet_id != 0 ? MQTT_SUCCESS : MQTT_PROTOCOL_ERROR;
}
