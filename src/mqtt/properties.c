#include "mqtt/properties.h"

#include "mqtt/topic.h"

enum encoding {
    AS_FLAG, /* a byte that is 0 or 1 */
    AS_TWO_BYTES,
    AS_FOUR_BYTES,
    AS_VARINT,
    AS_STRING,
    AS_TOPIC,
    AS_BINARY,
    AS_STRING_PAIR,
};

struct rule {
    enum encoding encoding;
    uint16_t packets; /* a bit for each type */
    bool never_zero;
    bool forwarded;
};

#define IN(type)     (1u << (type))
#define IN_MESSAGE   (IN(MQTT_PUBLISH) | IN(MQTT_WILL_PROPERTIES))
#define IN_HANDSHAKE (IN(MQTT_CONNECT) | IN(MQTT_CONNACK))
#define IN_REQUEST   (IN(MQTT_CONNECT) | IN(MQTT_SUBSCRIBE) | IN(MQTT_UNSUBSCRIBE))
#define IN_VERDICT                                                                                                 \
    (IN(MQTT_CONNACK) | IN(MQTT_PUBACK) | IN(MQTT_PUBREC) | IN(MQTT_PUBREL) | IN(MQTT_PUBCOMP) | IN(MQTT_SUBACK) | \
     IN(MQTT_UNSUBACK) | IN(MQTT_DISCONNECT) | IN(MQTT_AUTH))

/* Table 2-4. */
static const struct rule rules[MQTT_PROPERTY_COUNT] = {
    [MQTT_PAYLOAD_FORMAT] = {.encoding = AS_FLAG, .packets = IN_MESSAGE, .forwarded = true},
    [MQTT_MESSAGE_EXPIRY] = {.encoding = AS_FOUR_BYTES, .packets = IN_MESSAGE},
    [MQTT_CONTENT_TYPE] = {.encoding = AS_STRING, .packets = IN_MESSAGE, .forwarded = true},
    [MQTT_RESPONSE_TOPIC] = {.encoding = AS_TOPIC, .packets = IN_MESSAGE, .forwarded = true},
    [MQTT_CORRELATION_DATA] = {.encoding = AS_BINARY, .packets = IN_MESSAGE, .forwarded = true},
    [MQTT_SUBSCRIPTION_ID] = {.encoding = AS_VARINT,
                              .packets = IN(MQTT_PUBLISH) | IN(MQTT_SUBSCRIBE),
                              .never_zero = true},
    [MQTT_SESSION_EXPIRY] = {.encoding = AS_FOUR_BYTES, .packets = IN_HANDSHAKE | IN(MQTT_DISCONNECT)},
    [MQTT_ASSIGNED_CLIENT_ID] = {.encoding = AS_STRING, .packets = IN(MQTT_CONNACK)},
    [MQTT_SERVER_KEEP_ALIVE] = {.encoding = AS_TWO_BYTES, .packets = IN(MQTT_CONNACK)},
    [MQTT_AUTHENTICATION_METHOD] = {.encoding = AS_STRING, .packets = IN_HANDSHAKE | IN(MQTT_AUTH)},
    [MQTT_AUTHENTICATION_DATA] = {.encoding = AS_BINARY, .packets = IN_HANDSHAKE | IN(MQTT_AUTH)},
    [MQTT_REQUEST_PROBLEM_INFORMATION] = {.encoding = AS_FLAG, .packets = IN(MQTT_CONNECT)},
    [MQTT_WILL_DELAY] = {.encoding = AS_FOUR_BYTES, .packets = IN(MQTT_WILL_PROPERTIES)},
    [MQTT_REQUEST_RESPONSE_INFORMATION] = {.encoding = AS_FLAG, .packets = IN(MQTT_CONNECT)},
    [MQTT_RESPONSE_INFORMATION] = {.encoding = AS_STRING, .packets = IN(MQTT_CONNACK)},
    [MQTT_SERVER_REFERENCE] = {.encoding = AS_STRING, .packets = IN(MQTT_CONNACK) | IN(MQTT_DISCONNECT)},
    [MQTT_REASON_STRING] = {.encoding = AS_STRING, .packets = IN_VERDICT},
    [MQTT_RECEIVE_MAXIMUM] = {.encoding = AS_TWO_BYTES, .packets = IN_HANDSHAKE, .never_zero = true},
    [MQTT_TOPIC_ALIAS_MAXIMUM] = {.encoding = AS_TWO_BYTES, .packets = IN_HANDSHAKE},
    [MQTT_TOPIC_ALIAS] = {.encoding = AS_TWO_BYTES, .packets = IN(MQTT_PUBLISH)},
    [MQTT_MAXIMUM_QOS] = {.encoding = AS_FLAG, .packets = IN(MQTT_CONNACK)},
    [MQTT_RETAIN_AVAILABLE] = {.encoding = AS_FLAG, .packets = IN(MQTT_CONNACK)},
    [MQTT_USER_PROPERTY] = {.encoding = AS_STRING_PAIR,
                            .packets = IN_MESSAGE | IN_REQUEST | IN_VERDICT,
                            .forwarded = true},
    [MQTT_MAXIMUM_PACKET_SIZE] = {.encoding = AS_FOUR_BYTES, .packets = IN_HANDSHAKE, .never_zero = true},
    [MQTT_WILDCARDS_AVAILABLE] = {.encoding = AS_FLAG, .packets = IN(MQTT_CONNACK)},
    [MQTT_SUBSCRIPTION_IDS_AVAILABLE] = {.encoding = AS_FLAG, .packets = IN(MQTT_CONNACK)},
    [MQTT_SHARED_AVAILABLE] = {.encoding = AS_FLAG, .packets = IN(MQTT_CONNACK)},
};

/* False for a value that is not allowed. One that cannot be read fails the reader. */
static bool read_value(struct reader *in, const struct rule *rule, uint32_t *number)
{
    *number = 0;
    switch (rule->encoding) {
    case AS_FLAG:
        *number = read_u8(in);
        return *number <= 1;
    case AS_TWO_BYTES:
        *number = read_be16(in);
        break;
    case AS_FOUR_BYTES:
        *number = read_be32(in);
        break;
    case AS_VARINT:
        *number = mqtt_read_varint(in);
        break;
    case AS_TOPIC:
        return mqtt_topic_is_valid(mqtt_read_string(in)); /* MQTT-3.3.2-14 */
    case AS_BINARY:
        read_prefixed16(in);
        break;
    case AS_STRING_PAIR:
        mqtt_read_string(in);
        FALLTHROUGH;
    case AS_STRING:
        mqtt_read_string(in);
        break;
    }
    return *number > 0 || !rule->never_zero;
}

static void forward(struct mqtt_forwarded *forwarded, struct bytes encoded)
{
    struct bytes *last = forwarded->run_count > 0 ? &forwarded->runs[forwarded->run_count - 1] : NULL;

    forwarded->size += encoded.size;
    if (last && last->data + last->size == encoded.data) {
        last->size += encoded.size;
        return;
    }
    ASSERT(forwarded->run_count < ARRAY_SIZE(forwarded->runs));
    forwarded->runs[forwarded->run_count++] = encoded;
}

static enum mqtt_reason parse_property(struct reader *in, unsigned type, struct mqtt_properties *out)
{
    const uint8_t *start = in->next;
    uint8_t id = read_u8(in);

    if (id >= MQTT_PROPERTY_COUNT || !(rules[id].packets & IN(type))) /* section 2.2.2.2 */
        return MQTT_MALFORMED_PACKET;

    bool allowed = read_value(in, &rules[id], &out->numbers[id]);

    if (in->failed)
        return MQTT_MALFORMED_PACKET;
    if (!allowed || (mqtt_has_property(out, id) && id != MQTT_USER_PROPERTY))
        return MQTT_PROTOCOL_ERROR;
    if (id == MQTT_SUBSCRIPTION_ID && type == MQTT_PUBLISH) /* MQTT-3.3.4-6: only a server sends it */
        return MQTT_PROTOCOL_ERROR;

    out->present |= UINT64_C(1) << id;
    out->user_property_count += id == MQTT_USER_PROPERTY;
    if (rules[id].forwarded && (IN(type) & IN_MESSAGE))
        forward(&out->forwarded, BYTES(start, (size_t)(in->next - start)));
    return MQTT_SUCCESS;
}

enum mqtt_reason mqtt_parse_properties(struct reader *in, enum mqtt_version version, unsigned type,
                                       struct mqtt_properties *out)
{
    struct reader list = reader_of(version == MQTT_VERSION_5 ? read_bytes(in, mqtt_read_varint(in)) : NO_BYTES);
    enum mqtt_reason reason = in->failed ? MQTT_MALFORMED_PACKET : MQTT_SUCCESS;

    mqtt_properties_clear(out);
    while (list.left > 0 && reason == MQTT_SUCCESS)
        reason = parse_property(&list, type, out);
    return reason;
}

bool mqtt_forwarded_is_sound(struct bytes encoded)
{
    struct reader list = reader_of(encoded);
    struct mqtt_properties properties;

    mqtt_properties_clear(&properties);
    while (list.left > 0) {
        if (parse_property(&list, MQTT_PUBLISH, &properties) != MQTT_SUCCESS)
            return false;
    }
    return properties.forwarded.size == encoded.size;
}

void mqtt_write_number_property(struct writer *out, enum mqtt_property id, uint32_t value)
{
    write_u8(out, id);
    if (rules[id].encoding == AS_TWO_BYTES)
        write_be16(out, (uint16_t)value);
    else if (rules[id].encoding == AS_FOUR_BYTES)
        write_be32(out, value);
    else
        mqtt_write_varint(out, value);
}

void mqtt_write_string_property(struct writer *out, enum mqtt_property id, struct bytes value)
{
    write_u8(out, id);
    write_prefixed16(out, value);
}

void mqtt_write_forwarded(struct writer *out, const struct mqtt_forwarded *forwarded)
{
    for (unsigned i = 0; i < forwarded->run_count; i++)
        write_bytes(out, forwarded->runs[i]);
}
