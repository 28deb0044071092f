/* The packets that a server sends. Each is written in the form that its version has. */
#pragma once

#include "mqtt/properties.h"

#define MQTT_REFUSAL_MAX 5

/* A CONNACK that refuses. Before version 5 only some reasons have a return code; for the others, and
 * for an unknown version, nothing is written and the connection is just closed (3.1.1 MQTT-3.2.2-6). */
void mqtt_write_refusal(struct writer *out, enum mqtt_version version, enum mqtt_reason reason);

/* A CONNACK that accepts. `properties` are encoded, and without their length. */
void mqtt_write_connack(struct writer *out, enum mqtt_version version, bool session_present, struct bytes properties);

void mqtt_write_header(struct writer *out, enum mqtt_type type, size_t body_size);

/* PUBACK, PUBREC, PUBREL, PUBCOMP, or DISCONNECT, which has no packet identifier. `why` may be empty. */
void mqtt_write_verdict(struct writer *out, enum mqtt_version version, enum mqtt_type type, uint16_t packet_id,
                        enum mqtt_reason reason, struct bytes why);

/* A SUBACK or UNSUBACK, up to its codes. `count` calls of mqtt_write_filter_code complete it. */
size_t mqtt_filter_ack_size(enum mqtt_version version, enum mqtt_type type, size_t count);
void mqtt_write_filter_ack(struct writer *out, enum mqtt_version version, enum mqtt_type type, uint16_t packet_id,
                           size_t count);
void mqtt_write_filter_code(struct writer *out, enum mqtt_version version, enum mqtt_type type, uint8_t code);

/* What is the same for every subscriber of a message. */
struct mqtt_content {
    struct bytes topic;
    struct bytes payload;
    struct mqtt_forwarded properties;
};

/* What differs between them. */
struct mqtt_envelope {
    enum mqtt_version version;
    uint8_t qos;
    bool retain;
    bool duplicate;
    bool expires;
    bool omit_topic; /* the subscriber knows the alias */
    uint16_t alias;  /* 0: none */
    uint16_t packet_id;
    uint32_t expiry_s;
    uint32_t subscription_id_count;
    const uint32_t *subscription_ids;
};

/* A PUBLISH is a head, and then a tail that can be sent in pieces: the forwarded properties (in
 * version 5) and the payload. */
struct mqtt_publish_sizes {
    size_t properties;
    size_t body;
    size_t tail;
    size_t packet;
};

struct mqtt_publish_sizes mqtt_measure_publish(const struct mqtt_content *content,
                                               const struct mqtt_envelope *envelope);
void mqtt_write_publish_head(struct writer *out, const struct mqtt_content *content,
                             const struct mqtt_envelope *envelope, const struct mqtt_publish_sizes *sizes);
void mqtt_write_publish_tail(struct writer *out, const struct mqtt_content *content, enum mqtt_version version);
