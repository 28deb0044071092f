/* The packets that a client sends, checked against all that the specifications say of one packet alone.
 *
 * A result borrows from the packet, and is complete only on MQTT_SUCCESS. Limits that come from the
 * configuration, and rules that need a connection's state, are the caller's.
 */
#pragma once

#include "mqtt/properties.h"

/* A will is one of these too, with no packet identifier. */
struct mqtt_publish {
    struct bytes topic; /* empty when an alias stands for it */
    struct bytes payload;
    uint16_t packet_id;
    uint8_t qos;
    bool retain;
    bool duplicate;
    struct mqtt_properties properties;
};

struct mqtt_connect {
    enum mqtt_version version;
    bool bridge; /* a Mosquitto bridge, which sets the top bit of the level */
    bool clean_start;
    bool has_will;
    bool has_user_name;
    bool has_password;
    uint16_t keep_alive_s;
    struct bytes client_id;
    struct bytes user_name;
    struct bytes password;
    struct mqtt_properties properties;
    struct mqtt_publish will;
};

/* Takes a whole packet, fixed header included; any other type is an error. Even on failure, the version
 * says in which form to refuse. No authentication method is supported. */
MUST_USE enum mqtt_reason mqtt_parse_connect(struct bytes packet, struct mqtt_connect *out);

MUST_USE enum mqtt_reason mqtt_parse_publish(struct bytes body, enum mqtt_version version, uint8_t flags,
                                             struct mqtt_publish *out);

/* PUBACK, PUBREC, PUBREL, PUBCOMP, and DISCONNECT, which has no packet identifier. */
struct mqtt_verdict {
    uint16_t packet_id;
    enum mqtt_reason reason;
    struct mqtt_properties properties;
};

MUST_USE enum mqtt_reason mqtt_parse_verdict(struct bytes body, enum mqtt_version version, enum mqtt_type type,
                                             struct mqtt_verdict *out);

enum mqtt_retain_handling {
    MQTT_RETAINED_ALWAYS,
    MQTT_RETAINED_IF_NEW,
    MQTT_RETAINED_NEVER,
};

/* One entry of a SUBSCRIBE. That of an UNSUBSCRIBE has only the text. */
struct mqtt_filter_request {
    struct bytes text; /* UTF-8, but not yet known to be a filter */
    uint8_t qos;
    bool no_local;
    bool retain_as_published;
    enum mqtt_retain_handling retain_handling;
};

/* SUBSCRIBE or UNSUBSCRIBE. */
struct mqtt_filter_list {
    enum mqtt_type type;
    uint16_t packet_id;
    uint32_t count;
    struct reader entries;
    struct mqtt_properties properties;
};

MUST_USE enum mqtt_reason mqtt_parse_filter_list(struct bytes body, enum mqtt_version version, enum mqtt_type type,
                                                 struct mqtt_filter_list *out);

/* May be called `count` times. */
struct mqtt_filter_request mqtt_take_filter(struct mqtt_filter_list *list);
