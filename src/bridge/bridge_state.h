/* What the parts of a bridge share:
 *
 *     bridge.c     putting one together, and its turn
 *     remote.c     the connection to the remote: CONNECT, subscriptions, keep-alive
 *     outgoing.c   messages from our broker to the remote
 *     incoming.c   messages from the remote to our broker
 */
#pragma once

#include "bridge/bridge.h"
#include "bridge/local.h"
#include "config/bridges.h"

/* Messages in flight to the remote. Their packet identifiers are 1 to this. */
#define OUTGOING_WINDOW 256

#define TOPIC_ARG(topic) BYTES_ARG(bytes_first(topic, 96))

enum remote_phase {
    REMOTE_DOWN,
    REMOTE_GREETING, /* CONNECT is sent */
    REMOTE_UP,
    REMOTE_LEAVING, /* we have dropped the uplink, and wait to hear that it is closed */
};

struct remote {
    enum remote_phase phase;
    struct uplink *uplink;
    struct uplink_handler handler;
    struct framer framer;
    bool omits_bridge_flag;
    bool has_subscribed; /* since the boot */
    bool blames_message; /* by the reason in its DISCONNECT */
    bool is_paused;
    struct instant up_since;
    uint32_t largest_bytes; /* of the packets that it was sent */

    /* From its CONNACK. */
    uint16_t receive_maximum;
    uint32_t max_packet_bytes;
    uint8_t max_qos;
    bool retains;
    uint32_t keep_alive_s;

    struct instant next_tick;
    bool is_silent;        /* since the last tick */
    size_t queued_at_tick; /* in the uplink */
};

struct flight {
    struct instant sent;
    uint16_t local_id;
    bool is_settled;
};

struct outgoing {
    struct flight flights[OUTGOING_WINDOW]; /* a ring, oldest first */
    unsigned first;
    unsigned count;
    unsigned window; /* 0 while the link is down */
    unsigned usual_window;
    unsigned singles; /* settled on this connection, while the window is 1 for a suspect */
    bool owes_retained;
    bool has_sent_retained;

    uint16_t suspect_id; /* of the oldest in flight when the remote last hung up */
    unsigned hang_ups;   /* in a row, with that one */

    struct instant behind_since;
    struct instant last_full;
};

struct incoming {
    struct buffer unanswered; /* of struct debt, oldest first */
    uint16_t last_id;
    struct instant retry_at; /* NEVER unless our broker has refused one */
};

struct bridge {
    struct env *env;
    const struct config_bridge *config;
    const struct config_limits *limits;
    char subject[sizeof "bridge " + BRIDGE_NAME_MAX];
    struct local local;
    struct remote remote;
    struct outgoing outgoing;
    struct incoming incoming;
    struct bridge_status status;
    struct log_limit log_limit;
};

static inline enum mqtt_version bridge_version(const struct bridge *bridge)
{
    return bridge->config->protocol == BRIDGE_MQTT_5 ? MQTT_VERSION_5 : MQTT_VERSION_3_1_1;
}

/* bridge.c */
PRINTF(2, 3) void bridge_warn(struct bridge *bridge, const char *format, ...);
void bridge_drop_message(struct bridge *bridge, struct bytes topic, const char *why);

/* Whether some topic of this filter is in `others` too, and so crosses both ways. */
bool bridge_filter_returns(struct bytes filter, struct bytes_list others);

/* A message on its way across. */
struct crossing {
    struct mqtt_content content;
    struct mqtt_envelope envelope;
    uint8_t *topic_memory; /* the caller frees it; may be NULL */
};

/* Exchanges the topic's prefix. The topic is empty if that leaves none that is valid. False, and the link ended,
 * without memory. */
MUST_USE bool bridge_cross(struct bridge *bridge, const struct mqtt_publish *publish, struct bytes from,
                           struct bytes to, struct crossing *out);

/* remote.c */
void remote_init(struct bridge *bridge);
void remote_keep_alive(struct bridge *bridge);
void remote_send_verdict(struct bridge *bridge, enum mqtt_type type, uint16_t packet_id);
PRINTF(2, 3) void remote_leave(struct bridge *bridge, const char *format, ...);

/* outgoing.c */
void outgoing_enrol(struct local *local);
void outgoing_start(struct bridge *bridge);
void outgoing_take_message(struct local *local, const struct mqtt_publish *publish);
void outgoing_take_puback(struct bridge *bridge, struct bytes body);
void outgoing_end(struct bridge *bridge, bool has_hung_up);
bool outgoing_wants_more(const struct bridge *bridge);
uint64_t outgoing_oldest_us(const struct bridge *bridge);
uint64_t outgoing_lag_us(const struct bridge *bridge);

/* incoming.c */
void incoming_take_publish(struct bridge *bridge, const struct frame *frame);
void incoming_take_answer(struct local *local, enum mqtt_reason reason);
void incoming_end(struct bridge *bridge);
bool incoming_is_congested(const struct bridge *bridge);
