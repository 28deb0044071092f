/* The client's side: the packets that only a client writes, and those that only a server sends.
 *
 * The others are alike in both directions, and are in parse.h and write.h: PUBLISH, its acknowledgements and
 * DISCONNECT. A PUBLISH with a subscription identifier does not parse, and no SUBSCRIBE from here asks for one.
 */
#pragma once

#include "mqtt/parse.h"
#include "mqtt/write.h"

/* Takes what mqtt_parse_connect gives. Of the properties, the numbers that are present are written, and the will's
 * forwarded ones. */
size_t mqtt_connect_size(const struct mqtt_connect *connect);
void mqtt_write_connect(struct writer *out, const struct mqtt_connect *connect);

static inline void mqtt_set_property(struct mqtt_properties *properties, enum mqtt_property id, uint32_t value)
{
    properties->present |= UINT64_C(1) << id;
    properties->numbers[id] = value;
}

/* SUBSCRIBE or UNSUBSCRIBE. */
size_t mqtt_filter_list_size(enum mqtt_version version, enum mqtt_type type, const struct mqtt_filter_request *filters,
                             size_t count);
void mqtt_write_filter_list(struct writer *out, enum mqtt_version version, enum mqtt_type type, uint16_t packet_id,
                            const struct mqtt_filter_request *filters, size_t count);

/* A whole PUBLISH. mqtt_measure_publish gives its size. */
void mqtt_write_publish(struct writer *out, const struct mqtt_content *content, const struct mqtt_envelope *envelope);

struct mqtt_connack {
    bool session_present;
    enum mqtt_reason reason; /* an older return code is translated */
    struct mqtt_properties properties;
};

/* A server that lacks version 5 refuses it in the old form, which is understood too. */
MUST_USE enum mqtt_reason mqtt_parse_connack(struct bytes body, enum mqtt_version version, struct mqtt_connack *out);

/* SUBACK or UNSUBACK. */
struct mqtt_filter_ack {
    uint16_t packet_id;
    struct bytes codes; /* a granted QoS or a reason for each filter; an UNSUBACK has none before version 5 */
    struct mqtt_properties properties;
};

MUST_USE enum mqtt_reason mqtt_parse_filter_ack(struct bytes body, enum mqtt_version version, enum mqtt_type type,
                                                struct mqtt_filter_ack *out);
