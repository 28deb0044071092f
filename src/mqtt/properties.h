/* The properties of MQTT 5 (section 2.2.2). One table knows the type of each, and where it may stand. */
#pragma once

#include "mqtt/packet.h"

enum mqtt_property {
    MQTT_PAYLOAD_FORMAT = 0x01,
    MQTT_MESSAGE_EXPIRY = 0x02,
    MQTT_CONTENT_TYPE = 0x03,
    MQTT_RESPONSE_TOPIC = 0x08,
    MQTT_CORRELATION_DATA = 0x09,
    MQTT_SUBSCRIPTION_ID = 0x0b,
    MQTT_SESSION_EXPIRY = 0x11,
    MQTT_ASSIGNED_CLIENT_ID = 0x12,
    MQTT_SERVER_KEEP_ALIVE = 0x13,
    MQTT_AUTHENTICATION_METHOD = 0x15,
    MQTT_AUTHENTICATION_DATA = 0x16,
    MQTT_REQUEST_PROBLEM_INFORMATION = 0x17,
    MQTT_WILL_DELAY = 0x18,
    MQTT_REQUEST_RESPONSE_INFORMATION = 0x19,
    MQTT_RESPONSE_INFORMATION = 0x1a,
    MQTT_SERVER_REFERENCE = 0x1c,
    MQTT_REASON_STRING = 0x1f,
    MQTT_RECEIVE_MAXIMUM = 0x21,
    MQTT_TOPIC_ALIAS_MAXIMUM = 0x22,
    MQTT_TOPIC_ALIAS = 0x23,
    MQTT_MAXIMUM_QOS = 0x24,
    MQTT_RETAIN_AVAILABLE = 0x25,
    MQTT_USER_PROPERTY = 0x26,
    MQTT_MAXIMUM_PACKET_SIZE = 0x27,
    MQTT_WILDCARDS_AVAILABLE = 0x28,
    MQTT_SUBSCRIPTION_IDS_AVAILABLE = 0x29,
    MQTT_SHARED_AVAILABLE = 0x2a,
    MQTT_PROPERTY_COUNT,
};

/* Stands in for a packet type, for the properties of a will. */
#define MQTT_WILL_PROPERTIES 0

#define MQTT_SESSION_NEVER_EXPIRES UINT32_MAX

/* The properties of a message that reach its subscribers unaltered, still encoded. At most two
 * others stand among them (the expiry, and the alias or the will's delay), which leaves three runs. */
struct mqtt_forwarded {
    size_t size;
    unsigned run_count;
    struct bytes runs[3];
};

struct mqtt_properties {
    uint64_t present; /* a bit for each identifier */
    uint32_t user_property_count;
    uint32_t numbers[MQTT_PROPERTY_COUNT]; /* set only where present */
    struct mqtt_forwarded forwarded;
};

static inline void mqtt_properties_clear(struct mqtt_properties *properties)
{
    properties->present = 0;
    properties->user_property_count = 0;
    properties->forwarded.size = 0;
    properties->forwarded.run_count = 0;
}

static inline bool mqtt_has_property(const struct mqtt_properties *properties, enum mqtt_property id)
{
    return properties->present >> id & 1;
}

static inline uint32_t mqtt_property_or(const struct mqtt_properties *properties, enum mqtt_property id,
                                        uint32_t otherwise)
{
    return mqtt_has_property(properties, id) ? properties->numbers[id] : otherwise;
}

/* Reads the length and the properties of a packet of `type`. Before version 5 there are none. */
MUST_USE enum mqtt_reason mqtt_parse_properties(struct reader *in, enum mqtt_version version, unsigned type,
                                                struct mqtt_properties *out);

/* Whether these are whole properties of a PUBLISH, and only such as are forwarded. */
bool mqtt_forwarded_is_sound(struct bytes encoded);

void mqtt_write_number_property(struct writer *out, enum mqtt_property id, uint32_t value);
void mqtt_write_string_property(struct writer *out, enum mqtt_property id, struct bytes value);
void mqtt_write_forwarded(struct writer *out, const struct mqtt_forwarded *forwarded);
