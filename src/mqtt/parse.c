#include "mqtt/parse.h"

#include "mqtt/flags.h"
#include "mqtt/topic.h"

static enum mqtt_reason parse_protocol(struct reader *in, struct mqtt_connect *out)
{
    struct bytes name = read_prefixed16(in);
    uint8_t level = read_u8(in);
    bool old_name = bytes_equal(name, BYTES_OF("MQIsdp"));

    if (in->failed)
        return MQTT_MALFORMED_PACKET;
    if (!old_name && !bytes_equal(name, BYTES_OF("MQTT"))) /* MQTT-3.1.2-1 */
        return MQTT_UNSUPPORTED_VERSION;

    out->bridge = level & LEVEL_BRIDGE;
    if (!old_name && level == MQTT_VERSION_5) {
        out->version = MQTT_VERSION_5;
        return MQTT_SUCCESS;
    }

    /* An unknown level is refused in the old form, which every client can read (3.1.1 MQTT-3.1.2-2). */
    out->version = old_name ? MQTT_VERSION_3_1 : MQTT_VERSION_3_1_1;
    return (level & ~LEVEL_BRIDGE) == (int)out->version ? MQTT_SUCCESS : MQTT_UNSUPPORTED_VERSION;
}

static bool parse_connect_flags(uint8_t flags, struct mqtt_connect *out)
{
    out->clean_start = flags & CONNECT_CLEAN_START;
    out->has_will = flags & CONNECT_WILL;
    out->will.qos = flags >> CONNECT_WILL_QOS_SHIFT & MQTT_QOS_MASK;
    out->will.retain = flags & CONNECT_WILL_RETAIN;
    out->has_password = flags & CONNECT_PASSWORD;
    out->has_user_name = flags & CONNECT_USER_NAME;

    if (out->has_will && out->will.qos > 2) /* MQTT-3.1.2-12 */
        return false;
    if (out->version == MQTT_VERSION_3_1) /* It ignores the flags that mean nothing. */
        return true;
    if (!out->has_will && (out->will.qos > 0 || out->will.retain)) /* MQTT-3.1.2-11, MQTT-3.1.2-13 */
        return false;
    if (out->version == MQTT_VERSION_3_1_1 && out->has_password && !out->has_user_name) /* 3.1.1 MQTT-3.1.2-22 */
        return false;
    return !(flags & CONNECT_RESERVED); /* MQTT-3.1.2-3 */
}

static enum mqtt_reason parse_connect_payload(struct reader *in, struct mqtt_connect *out)
{
    out->client_id = mqtt_read_string(in);
    if (out->has_will) {
        enum mqtt_reason reason = mqtt_parse_properties(in, out->version, MQTT_WILL_PROPERTIES, &out->will.properties);

        if (reason != MQTT_SUCCESS)
            return reason;
        out->will.topic = mqtt_read_string(in);
        out->will.payload = read_prefixed16(in);
    }

    /* In MQTT 3.1 the packet's length overrules these two flags. */
    out->has_user_name &= in->left > 0 || out->version != MQTT_VERSION_3_1;
    if (out->has_user_name)
        out->user_name = mqtt_read_string(in);
    out->has_password &= in->left > 0 || out->version != MQTT_VERSION_3_1;
    if (out->has_password)
        out->password = read_prefixed16(in);
    return reader_finished(in) ? MQTT_SUCCESS : MQTT_MALFORMED_PACKET;
}

static enum mqtt_reason check_connect(const struct mqtt_connect *connect)
{
    bool can_assign_id =
        connect->version == MQTT_VERSION_5 || (connect->version == MQTT_VERSION_3_1_1 && connect->clean_start);

    if (mqtt_has_property(&connect->properties, MQTT_AUTHENTICATION_METHOD)) /* MQTT-4.12.0-1 */
        return MQTT_BAD_AUTHENTICATION_METHOD;
    if (mqtt_has_property(&connect->properties, MQTT_AUTHENTICATION_DATA)) /* section 3.1.2.11.10 */
        return MQTT_PROTOCOL_ERROR;
    if (connect->has_will && !mqtt_topic_is_valid(connect->will.topic))
        return MQTT_TOPIC_NAME_INVALID;
    if (connect->client_id.size == 0 && !can_assign_id) /* 3.1.1 MQTT-3.1.3-8 */
        return MQTT_CLIENT_ID_NOT_VALID;
    return MQTT_SUCCESS;
}

enum mqtt_reason mqtt_parse_connect(struct bytes packet, struct mqtt_connect *out)
{
    struct mqtt_header header;
    enum mqtt_reason reason;
    struct reader in;

    *out = (struct mqtt_connect){0};
    if (mqtt_read_header(packet, &header) != MQTT_HEADER_COMPLETE)
        return MQTT_MALFORMED_PACKET;
    if (header.type != MQTT_CONNECT) /* MQTT-3.1.0-1 */
        return MQTT_PROTOCOL_ERROR;

    in = reader_of(mqtt_body(packet, &header));
    reason = parse_protocol(&in, out);
    if (reason != MQTT_SUCCESS)
        return reason;
    if (header.packet_size > packet.size)
        return MQTT_MALFORMED_PACKET;
    if (mqtt_check_header(&header, out->version) != MQTT_SUCCESS || !parse_connect_flags(read_u8(&in), out))
        return MQTT_MALFORMED_PACKET;

    out->keep_alive_s = read_be16(&in);
    reason = mqtt_parse_properties(&in, out->version, MQTT_CONNECT, &out->properties);
    if (reason == MQTT_SUCCESS)
        reason = parse_connect_payload(&in, out);
    return reason == MQTT_SUCCESS ? check_connect(out) : reason;
}

enum mqtt_reason mqtt_parse_publish(struct bytes body, enum mqtt_version version, uint8_t flags,
                                    struct mqtt_publish *out)
{
    struct reader in = reader_of(body);
    enum mqtt_reason reason;

    out->qos = flags >> MQTT_FLAG_QOS_SHIFT & MQTT_QOS_MASK;
    out->retain = flags & MQTT_FLAG_RETAIN;
    out->duplicate = flags & MQTT_FLAG_DUPLICATE;
    out->topic = mqtt_read_string(&in);
    out->packet_id = out->qos > 0 ? read_be16(&in) : 0;
    reason = mqtt_parse_properties(&in, version, MQTT_PUBLISH, &out->properties);
    out->payload = read_rest(&in);

    if (reason != MQTT_SUCCESS)
        return reason;
    if (out->qos > 2) /* MQTT-3.3.1-4 */
        return MQTT_MALFORMED_PACKET;
    if (out->qos > 0 && out->packet_id == 0) /* MQTT-2.2.1-3 */
        return MQTT_PROTOCOL_ERROR;
    if (out->qos == 0 && out->duplicate && version != MQTT_VERSION_3_1) /* MQTT-3.3.1-2 */
        return MQTT_PROTOCOL_ERROR;
    if (mqtt_property_or(&out->properties, MQTT_TOPIC_ALIAS, 1) == 0) /* MQTT-3.3.2-8 */
        return MQTT_TOPIC_ALIAS_INVALID;
    if (out->topic.size == 0) /* section 3.3.2.1 */
        return mqtt_has_property(&out->properties, MQTT_TOPIC_ALIAS) ? MQTT_SUCCESS : MQTT_PROTOCOL_ERROR;
    return mqtt_has_wildcard(out->topic) ? MQTT_TOPIC_NAME_INVALID : MQTT_SUCCESS; /* MQTT-3.3.2-2 */
}

/* Any error code means the same to us, so only the codes that claim success are told apart. */
static bool is_reason_for(enum mqtt_type type, enum mqtt_reason reason)
{
    if (type == MQTT_PUBREL || type == MQTT_PUBCOMP) /* MQTT-3.6.2-1, MQTT-3.7.2-1 */
        return reason == MQTT_SUCCESS || reason == MQTT_PACKET_ID_NOT_FOUND;
    if (reason == MQTT_SUCCESS || mqtt_is_error(reason))
        return true;
    return reason == (type == MQTT_DISCONNECT ? MQTT_DISCONNECT_WITH_WILL : MQTT_NO_MATCHING_SUBSCRIBERS);
}

enum mqtt_reason mqtt_parse_verdict(struct bytes body, enum mqtt_version version, enum mqtt_type type,
                                    struct mqtt_verdict *out)
{
    struct reader in = reader_of(body);
    enum mqtt_reason reason = MQTT_SUCCESS;

    /* The reason and the properties may each be left out (sections 3.4.2.1 and 3.14.2.1). */
    out->packet_id = type != MQTT_DISCONNECT ? read_be16(&in) : 0;
    out->reason = version == MQTT_VERSION_5 && in.left > 0 ? read_u8(&in) : MQTT_SUCCESS;
    mqtt_properties_clear(&out->properties);
    if (in.left > 0)
        reason = mqtt_parse_properties(&in, version, type, &out->properties);

    if (reason != MQTT_SUCCESS)
        return reason;
    if (!reader_finished(&in))
        return MQTT_MALFORMED_PACKET;
    if (type != MQTT_DISCONNECT && out->packet_id == 0)
        return MQTT_PROTOCOL_ERROR;
    return is_reason_for(type, out->reason) ? MQTT_SUCCESS : MQTT_PROTOCOL_ERROR;
}

static struct mqtt_filter_request read_filter(struct reader *in, enum mqtt_type type, uint8_t known_options)
{
    struct bytes text = mqtt_read_string(in);
    uint8_t options = type == MQTT_SUBSCRIBE ? read_u8(in) : 0;

    if (options & ~known_options) /* MQTT-3.8.3-5 */
        reader_fail(in);
    return (struct mqtt_filter_request){
        .text = text,
        .qos = options & MQTT_QOS_MASK,
        .no_local = options & OPTION_NO_LOCAL,
        .retain_as_published = options & OPTION_RETAIN_AS_PUBLISHED,
        .retain_handling = options >> OPTION_RETAIN_HANDLING_SHIFT & OPTION_RETAIN_HANDLING_MASK,
    };
}

static enum mqtt_reason check_filter(const struct mqtt_filter_request *request, enum mqtt_version version)
{
    struct mqtt_filter filter;
    bool valid = mqtt_filter_parse(request->text, &filter);

    if (request->qos > 2 || request->retain_handling > MQTT_RETAINED_NEVER) /* section 3.8.3.1 */
        return MQTT_PROTOCOL_ERROR;
    if (request->no_local && filter.group.size > 0) /* MQTT-3.8.3-4 */
        return MQTT_PROTOCOL_ERROR;

    /* MQTT 5 has a reason code for one bad filter. Before it, the connection ends (3.1.1 MQTT-4.8.0-1). */
    return valid || version == MQTT_VERSION_5 ? MQTT_SUCCESS : MQTT_TOPIC_FILTER_INVALID;
}

enum mqtt_reason mqtt_parse_filter_list(struct bytes body, enum mqtt_version version, enum mqtt_type type,
                                        struct mqtt_filter_list *out)
{
    uint8_t known_options = version == MQTT_VERSION_5 ? OPTIONS_OF_VERSION_5 : MQTT_QOS_MASK;
    struct reader in = reader_of(body);
    enum mqtt_reason reason;

    out->type = type;
    out->packet_id = read_be16(&in);
    reason = mqtt_parse_properties(&in, version, type, &out->properties);
    out->entries = in;

    for (out->count = 0; in.left > 0 && reason == MQTT_SUCCESS; out->count++) {
        struct mqtt_filter_request request = read_filter(&in, type, known_options);

        reason = in.failed ? MQTT_MALFORMED_PACKET : check_filter(&request, version);
    }
    if (reason == MQTT_SUCCESS && (out->packet_id == 0 || out->count == 0)) /* MQTT-2.2.1-3, MQTT-3.8.3-2 */
        return MQTT_PROTOCOL_ERROR;
    return reason;
}

struct mqtt_filter_request mqtt_take_filter(struct mqtt_filter_list *list)
{
    return read_filter(&list->entries, list->type, OPTIONS_OF_VERSION_5);
}
