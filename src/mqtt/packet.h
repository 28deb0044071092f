/* What every MQTT packet has in common, in versions 3.1, 3.1.1 and 5: its type, its fixed header
 * and its reason codes.
 *
 * Errors are MQTT 5 reason codes in every version; they are translated only when they are written.
 * A clause such as MQTT-2.1.3-1 is of version 5, unless it is marked 3.1.1.
 */
#pragma once

#include "base/reader.h"
#include "base/writer.h"

#define MQTT_VARINT_MAX 268435455u
#define MQTT_HEADER_MAX 5

/* The values are the protocol levels. */
enum mqtt_version {
    MQTT_VERSION_UNKNOWN = 0,
    MQTT_VERSION_3_1 = 3,
    MQTT_VERSION_3_1_1 = 4,
    MQTT_VERSION_5 = 5,
};

enum mqtt_type {
    MQTT_CONNECT = 1,
    MQTT_CONNACK,
    MQTT_PUBLISH,
    MQTT_PUBACK,
    MQTT_PUBREC,
    MQTT_PUBREL,
    MQTT_PUBCOMP,
    MQTT_SUBSCRIBE,
    MQTT_SUBACK,
    MQTT_UNSUBSCRIBE,
    MQTT_UNSUBACK,
    MQTT_PINGREQ,
    MQTT_PINGRESP,
    MQTT_DISCONNECT,
    MQTT_AUTH,
};

enum mqtt_reason {
    MQTT_SUCCESS = 0x00,
    MQTT_DISCONNECT_WITH_WILL = 0x04,
    MQTT_NO_MATCHING_SUBSCRIBERS = 0x10,
    MQTT_NO_SUBSCRIPTION_EXISTED = 0x11,
    MQTT_UNSPECIFIED_ERROR = 0x80,
    MQTT_MALFORMED_PACKET = 0x81,
    MQTT_PROTOCOL_ERROR = 0x82,
    MQTT_IMPLEMENTATION_ERROR = 0x83,
    MQTT_UNSUPPORTED_VERSION = 0x84,
    MQTT_CLIENT_ID_NOT_VALID = 0x85,
    MQTT_BAD_USER_NAME_OR_PASSWORD = 0x86,
    MQTT_NOT_AUTHORIZED = 0x87,
    MQTT_SERVER_UNAVAILABLE = 0x88,
    MQTT_SERVER_BUSY = 0x89,
    MQTT_BANNED = 0x8a,
    MQTT_SERVER_SHUTTING_DOWN = 0x8b,
    MQTT_BAD_AUTHENTICATION_METHOD = 0x8c,
    MQTT_KEEP_ALIVE_TIMEOUT = 0x8d,
    MQTT_SESSION_TAKEN_OVER = 0x8e,
    MQTT_TOPIC_FILTER_INVALID = 0x8f,
    MQTT_TOPIC_NAME_INVALID = 0x90,
    MQTT_PACKET_ID_IN_USE = 0x91,
    MQTT_PACKET_ID_NOT_FOUND = 0x92,
    MQTT_RECEIVE_MAXIMUM_EXCEEDED = 0x93,
    MQTT_TOPIC_ALIAS_INVALID = 0x94,
    MQTT_PACKET_TOO_LARGE = 0x95,
    MQTT_MESSAGE_RATE_TOO_HIGH = 0x96,
    MQTT_QUOTA_EXCEEDED = 0x97,
    MQTT_ADMINISTRATIVE_ACTION = 0x98,
    MQTT_PAYLOAD_FORMAT_INVALID = 0x99,
    MQTT_CONNECTION_RATE_EXCEEDED = 0x9f,
};

static inline bool mqtt_is_error(enum mqtt_reason reason)
{
    return reason >= MQTT_UNSPECIFIED_ERROR;
}

/* A few lower-case words, for the log and for reason strings. */
const char *mqtt_reason_text(enum mqtt_reason reason);

/* The bits beside the type in a fixed header. */
#define MQTT_FLAG_RETAIN    0x01
#define MQTT_FLAG_QOS_SHIFT 1
#define MQTT_FLAG_DUPLICATE 0x08
#define MQTT_QOS_MASK       0x03

struct mqtt_header {
    enum mqtt_type type;
    uint8_t flags;
    uint8_t header_size;
    uint32_t packet_size; /* with the header */
};

enum mqtt_framing {
    MQTT_HEADER_COMPLETE,
    MQTT_HEADER_INCOMPLETE,
    MQTT_HEADER_MALFORMED,
};

/* Reads the fixed header at the start of `bytes`, which need not hold the rest of the packet. */
MUST_USE enum mqtt_framing mqtt_read_header(struct bytes bytes, struct mqtt_header *out);

/* What follows the fixed header, once `bytes` holds the whole packet. */
static inline struct bytes mqtt_body(struct bytes bytes, const struct mqtt_header *header)
{
    return bytes_after(bytes_first(bytes, header->packet_size), header->header_size);
}

/* The rules for a fixed header that depend on the version: reserved flags and the shortest length. */
MUST_USE enum mqtt_reason mqtt_check_header(const struct mqtt_header *header, enum mqtt_version version);

/* The flags that every packet of a type other than PUBLISH has (MQTT-2.1.3-1). */
static inline uint8_t mqtt_fixed_flags(enum mqtt_type type)
{
    return type == MQTT_PUBREL || type == MQTT_SUBSCRIBE || type == MQTT_UNSUBSCRIBE ? 1 << MQTT_FLAG_QOS_SHIFT : 0;
}

/* Variable Byte Integers: seven bits a byte, the lowest first. */
#define MQTT_VARINT_BITS 7
#define MQTT_VARINT_MORE 0x80u

static inline size_t mqtt_varint_size(size_t value)
{
    size_t size = 1;

    for (; value >= MQTT_VARINT_MORE; value >>= MQTT_VARINT_BITS)
        size++;
    return size;
}

static inline void mqtt_write_varint(struct writer *out, size_t value)
{
    for (; value >= MQTT_VARINT_MORE; value >>= MQTT_VARINT_BITS)
        write_u8(out, (uint8_t)(value | MQTT_VARINT_MORE));
    write_u8(out, (uint8_t)value);
}

/* These fail the reader on a longer form than needed (MQTT-1.5.5-1), and on text that is not UTF-8
 * or holds U+0000 (MQTT-1.5.4-1, MQTT-1.5.4-2). */
uint32_t mqtt_read_varint(struct reader *in);
struct bytes mqtt_read_string(struct reader *in);
