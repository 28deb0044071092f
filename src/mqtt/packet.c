#include "mqtt/packet.h"

#include "base/utf8.h"

#define VARINT_MAX_SIZE 4

const char *mqtt_reason_text(enum mqtt_reason reason)
{
    static const char *const texts[] = {
        [MQTT_SUCCESS] = "success",
        [MQTT_DISCONNECT_WITH_WILL] = "disconnect with will",
        [MQTT_NO_MATCHING_SUBSCRIBERS] = "no matching subscribers",
        [MQTT_NO_SUBSCRIPTION_EXISTED] = "no subscription existed",
        [MQTT_UNSPECIFIED_ERROR] = "unspecified error",
        [MQTT_MALFORMED_PACKET] = "malformed packet",
        [MQTT_PROTOCOL_ERROR] = "protocol error",
        [MQTT_IMPLEMENTATION_ERROR] = "not accepted by this implementation",
        [MQTT_UNSUPPORTED_VERSION] = "unsupported protocol version",
        [MQTT_CLIENT_ID_NOT_VALID] = "client identifier not valid",
        [MQTT_BAD_USER_NAME_OR_PASSWORD] = "bad user name or password",
        [MQTT_NOT_AUTHORIZED] = "not authorized",
        [MQTT_SERVER_UNAVAILABLE] = "server unavailable",
        [MQTT_SERVER_BUSY] = "server busy",
        [MQTT_BANNED] = "banned",
        [MQTT_SERVER_SHUTTING_DOWN] = "server shutting down",
        [MQTT_BAD_AUTHENTICATION_METHOD] = "bad authentication method",
        [MQTT_KEEP_ALIVE_TIMEOUT] = "keep-alive timeout",
        [MQTT_SESSION_TAKEN_OVER] = "session taken over",
        [MQTT_TOPIC_FILTER_INVALID] = "topic filter invalid",
        [MQTT_TOPIC_NAME_INVALID] = "topic name invalid",
        [MQTT_PACKET_ID_IN_USE] = "packet identifier in use",
        [MQTT_PACKET_ID_NOT_FOUND] = "packet identifier not found",
        [MQTT_RECEIVE_MAXIMUM_EXCEEDED] = "receive maximum exceeded",
        [MQTT_TOPIC_ALIAS_INVALID] = "topic alias invalid",
        [MQTT_PACKET_TOO_LARGE] = "packet too large",
        [MQTT_MESSAGE_RATE_TOO_HIGH] = "message rate too high",
        [MQTT_QUOTA_EXCEEDED] = "quota exceeded",
        [MQTT_ADMINISTRATIVE_ACTION] = "administrative action",
        [MQTT_PAYLOAD_FORMAT_INVALID] = "payload format invalid",
        [MQTT_CONNECTION_RATE_EXCEEDED] = "connection rate exceeded",
    };

    return (size_t)reason < ARRAY_SIZE(texts) && texts[reason] ? texts[reason] : "another reason";
}

/* Accepts any form of up to four bytes. False if the fourth asks for a fifth. */
static bool read_any_varint(struct reader *in, uint32_t *value)
{
    *value = 0;
    for (unsigned i = 0; i < VARINT_MAX_SIZE; i++) {
        uint8_t byte = read_u8(in);

        *value |= (byte & ~MQTT_VARINT_MORE) << (i * MQTT_VARINT_BITS);
        if (!(byte & MQTT_VARINT_MORE))
            return true;
    }
    return false;
}

uint32_t mqtt_read_varint(struct reader *in)
{
    size_t left = in->left;
    uint32_t value;

    if (!read_any_varint(in, &value) || left - in->left != mqtt_varint_size(value))
        reader_fail(in);
    return value;
}

struct bytes mqtt_read_string(struct reader *in)
{
    struct bytes text = read_prefixed16(in);

    if (!utf8_is_text(text))
        reader_fail(in);
    return text;
}

enum mqtt_framing mqtt_read_header(struct bytes bytes, struct mqtt_header *out)
{
    struct reader in = reader_of(bytes);
    uint8_t first = read_u8(&in);
    uint32_t body_size;

    if (!read_any_varint(&in, &body_size))
        return MQTT_HEADER_MALFORMED;
    if (in.failed)
        return MQTT_HEADER_INCOMPLETE;
    out->type = first >> 4;
    out->flags = first & 0x0f;
    out->header_size = (uint8_t)(bytes.size - in.left);
    out->packet_size = out->header_size + body_size;
    return out->type < MQTT_CONNECT ? MQTT_HEADER_MALFORMED : MQTT_HEADER_COMPLETE;
}

enum mqtt_reason mqtt_check_header(const struct mqtt_header *header, enum mqtt_version version)
{
    size_t shortest = 1 + mqtt_varint_size(header->packet_size - header->header_size);

    if (version == MQTT_VERSION_5 && header->header_size != shortest) /* MQTT-1.5.5-1 */
        return MQTT_MALFORMED_PACKET;

    /* MQTT 3.1 leaves the flags unused, and sets DUP on any packet that is sent again. */
    if (header->type == MQTT_PUBLISH || version == MQTT_VERSION_3_1)
        return MQTT_SUCCESS;
    return header->flags == mqtt_fixed_flags(header->type) ? MQTT_SUCCESS : MQTT_MALFORMED_PACKET;
}
