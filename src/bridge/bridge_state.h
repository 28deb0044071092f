/* What the parts of a bridge share:
 *
 *     bridge.c     putting one together, and its turn
 *     remote.c     the connection to the remote: CONNECT, subscriptions, keep-alive
 *     outgoing.c   messages from our broker to the remote
 *     suspect.c    the one of those on which connections keep ending
 *     incoming.c   messages from the remote to our broker
 *     strays.c     those of them that nobody wants any more
 */
#pragma once

#include "bridge/bridge.h"
#include "bridge/local.h"
#include "config/bridges.h"

/* Messages in flight to the remote. Their packet identifiers are 1 to this. */
#define OUTGOING_WINDOW 256

/* The other packet identifiers. A SUBSCRIBE has the first plus the index of its filter. */
#define FIRST_SUBSCRIBE_ID (OUTGOING_WINDOW + 1)
#define TRIAL_PACKET_ID    (FIRST_SUBSCRIBE_ID + BRIDGE_FILTERS_MAX)
#define STRAYS_PACKET_ID   (TRIAL_PACKET_ID + 1)

/* After either side has had no room for a message, the link carries the other direction for this long. */
#define REFUSAL_WAIT_S 5

#define STRAY_TOPIC_MAX 256

#define TOPIC_ARG(topic) BYTES_ARG(bytes_first(topic, 96))

enum remote_phase {
    REMOTE_DOWN,
    REMOTE_GREETING, /* CONNECT is sent */
    REMOTE_UP,
    REMOTE_LEAVING, /* we have dropped the uplink, and wait to hear that it is closed */
};

/* What the end of a connection says about the messages in flight. */
enum ending {
    ENDING_OTHER,   /* nothing: it timed out, or we ended it */
    ENDING_HUNG_UP, /* the remote, or something on the way, closed it without a word */
    ENDING_BLAMED,  /* the remote's DISCONNECT finds fault with a message */
    ENDING_REFUSED, /* the remote could not take one just now */
};

struct remote {
    enum remote_phase phase;
    struct uplink *uplink;
    struct uplink_handler handler;
    struct framer framer;
    bool omits_bridge_flag;
    bool has_subscribed; /* since the boot */
    bool is_paused;
    bool has_disconnected; /* with a DISCONNECT */
    enum ending ending;
    unsigned subscribing;    /* SUBACKs to come */
    unsigned brief_sessions; /* in a row, that it ended without a word */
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
    uint32_t body_size; /* of its PUBLISH to the remote */
    uint16_t local_id;
    bool is_settled;
};

struct outgoing {
    struct flight flights[OUTGOING_WINDOW]; /* a ring, oldest first */
    unsigned first;
    unsigned count;
    unsigned window; /* 0 while the link is down */
    unsigned usual_window;
    unsigned singles;        /* how many are yet to be sent alone */
    uint32_t largest_taken;  /* body size, since the boot */
    struct instant retry_at; /* NEVER unless the remote has refused one for now */
    bool owes_retained;
    bool has_sent_retained;

    struct instant behind_since;
    struct instant last_full;
};

enum trial_step {
    TRIAL_NONE,
    TRIAL_WAITING,
    TRIAL_CONTROL,  /* the small packet is sent */
    TRIAL_LIKENESS, /* the one like the message is sent */
};

struct suspect {
    uint16_t local_id;
    uint32_t body_size;
    unsigned failures; /* connections that ended while it was the oldest in flight; 0 if there is no suspect */
    unsigned attempts; /* those of them on which it was alone */
    unsigned proofs;
    bool is_acquitted;

    bool awaits_trial;
    enum trial_step step;
    struct instant deadline; /* of the step */
    struct instant likeness_sent;
    uint64_t wait_ms;
    struct buffer topic; /* during a trial */
};

struct strays {
    uint8_t topic[STRAY_TOPIC_MAX]; /* of the latest sweep */
    size_t topic_size;
    unsigned depth;       /* of its next filter */
    unsigned wild_levels; /* a bit for each "+" in that */
    bool is_sweeping;
    unsigned sweeps;   /* on this connection */
    unsigned hang_ups; /* during sweeps, in a row */
};

struct incoming {
    struct buffer unanswered; /* of struct debt, oldest first */
    uint16_t last_id;
    struct instant retry_at; /* NEVER unless our broker has refused one */
};

/* A copy of those of our broker's limits that hold for what crosses. */
struct bridge_limits {
    uint32_t max_packet_bytes;
    uint32_t topic_levels;
    uint32_t user_properties;
    uint32_t receive_maximum;
};

struct bridge {
    struct env *env;
    const struct config_bridge *config;
    const struct bridge_limits *limits;
    char subject[sizeof "bridge " + BRIDGE_NAME_MAX];
    struct local local;
    struct remote remote;
    struct outgoing outgoing;
    struct suspect suspect;
    struct incoming incoming;
    struct strays strays;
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
MUST_USE bool remote_begin_packet(struct bridge *bridge, size_t size, struct writer *out);
void remote_unsubscribe(struct bridge *bridge, uint16_t id, const struct mqtt_filter_request *filters, size_t count);
void remote_send_verdict(struct bridge *bridge, enum mqtt_type type, uint16_t packet_id);
PRINTF(2, 3) void remote_leave(struct bridge *bridge, const char *format, ...);

/* To the same address: another may be another broker, which has not got our session. */
void remote_dial_anew(struct bridge *bridge, const char *purpose);

/* Whether a remote that gives this reason will say the same of that message whenever it is sent. */
bool remote_blames_message(enum mqtt_reason reason);

/* outgoing.c */
void outgoing_enrol(struct local *local);
void outgoing_start(struct bridge *bridge);
void outgoing_take_message(struct local *local, const struct mqtt_publish *publish);
void outgoing_take_puback(struct bridge *bridge, struct bytes body);
void outgoing_run(struct bridge *bridge);
void outgoing_end(struct bridge *bridge, enum ending ending);
bool outgoing_wants_more(const struct bridge *bridge);
uint64_t outgoing_oldest_us(const struct bridge *bridge);
uint64_t outgoing_lag_us(const struct bridge *bridge);

/* suspect.c. `oldest` is NULL if nothing was in flight. */
void suspect_note_ending(struct bridge *bridge, enum ending ending, const struct flight *oldest, bool was_alone);
bool suspect_is_singled_out(const struct bridge *bridge);
void suspect_run(struct bridge *bridge);
void suspect_forget(struct bridge *bridge);

/* For a message that is about to be sent: why it is to be dropped, or NULL; and whether its trial begins instead. */
const char *suspect_objection(const struct bridge *bridge, const struct flight *flight);
bool suspect_hold_back(struct bridge *bridge, const struct flight *flight, struct bytes topic);

/* False if none was due, here and below. */
bool suspect_take_unsuback(struct bridge *bridge);

/* strays.c */
bool strays_take_unsuback(struct bridge *bridge);
void strays_note(struct bridge *bridge, struct bytes topic);
void strays_end(struct bridge *bridge, bool has_hung_up);

/* incoming.c */
void incoming_take_publish(struct bridge *bridge, const struct frame *frame);
void incoming_take_answer(struct local *local, enum mqtt_reason reason);
void incoming_end(struct bridge *bridge);
bool incoming_is_congested(const struct bridge *bridge);
