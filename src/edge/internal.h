/* What the files of the edge share. */
#pragma once

#include "base/buffer.h"
#include "base/timer.h"
#include "edge/review.h"
#include "edge/slots.h"
#include "edge/websocket.h"
#include "mqtt/packet.h"
#include "tls/trust.h"

#define PARTY_BUCKETS 2048u

enum connection_state {
    CONNECTION_ARRIVING, /* the broker has not heard of it */
    CONNECTION_OPEN,
    CONNECTION_DEAF,    /* input is ignored; the broker has been asked to close it */
    CONNECTION_LEAVING, /* the stream is gone, and the broker is yet to be told */
    CONNECTION_ENDED,   /* freed at the end of the turn */
};

/* All that an idle connection costs the edge. */
struct connection {
    struct stream *stream;   /* NULL once it has ended, or if it was lost during the password check */
    struct tls_records *tls; /* NULL without TLS, and during the handshake */
    struct traffic *traffic; /* NULL while idle */
    union {
        uint64_t proof; /* with a login, its access_login_digest; with a certificate, its standing's serial */
        struct connection *next_ended; /* from CONNECTION_LEAVING on */
    };
    uint32_t slot;
    uint16_t generation;
    union {
        uint16_t keep_alive_s;
        uint16_t asked_at_s; /* while it awaits the broker; wraps */
    };
    uint32_t heard_at_ms; /* wraps */
    uint32_t uncredited;  /* bytes sent to the broker for which no credit has come */
    uint32_t owed;        /* bytes from the broker for which we gave none */
    uint16_t lineage;     /* of its TLS standing */
    uint8_t state;        /* enum connection_state */
    bool speaks_websocket : 1;
    bool awaits_broker : 1;
    bool lacks_credit : 1;
    bool has_login : 1;
    bool is_old : 1;         /* see edge_review */
    bool has_origin : 1;     /* it came through a proxy, without TLS */
    struct address origin[]; /* then one: whom the proxy speaks for */
};

/* Borrowed while bytes are under way. */
struct traffic {
    struct connection *connection;
    struct link flush_link;
    struct arrival *arrival;
    struct assembly *assembly;
    struct buffer record; /* the start of a TLS record */
    struct buffer packet; /* the start of an MQTT packet */
    struct buffer out;    /* plaintext, sealed at the end of the turn */
    struct websocket_reader websocket;
};

enum arrival_stage {
    ARRIVAL_PROXY_HEADER,
    ARRIVAL_HANDSHAKE,
    ARRIVAL_UPGRADE,
    ARRIVAL_CONNECT,
    ARRIVAL_PASSWORD,
};

/* A connection from the end of TCP's handshake until we know who it is. */
struct arrival {
    struct connection *connection;
    const struct config_listener *listener;
    struct endpoint peer;
    enum arrival_stage stage;
    struct instant deadline;
    struct timer timer;
    struct buffer input; /* what the stage has been given and has not used */
    bool input_ended;

    struct link work_link;    /* in one of the edge's queues, while it waits for the CPU */
    struct link stalled_link; /* see admission.c */
    struct instant waits_since;
    struct instant stalls_at;
    uint16_t *party_count;
    bool was_answered;

    struct tls_handshake *handshake;
    struct password_check *password;
    enum mqtt_version version;
    enum realm realm;
    enum role login_role;
    size_t name_size;
    uint8_t name[IDENTITY_NAME_MAX];
};

struct admission_state {
    uint32_t active;
    uint32_t stalled_count;
    struct list stalled; /* the oldest first */
    uint16_t active_by_party[PARTY_BUCKETS];
    struct instant unanswered_paid_until; /* see inspect.c */
};

struct assemblies {
    struct list receiving;
    struct list waiting; /* for memory */
    size_t held_bytes;
    struct assembly *turn_holder; /* may be NULL */
    struct instant turn_ends;
    struct instant next_silence_check;
    struct instant next_room_check;
};

struct edge {
    struct stream_handler handler;
    struct env *env;
    const struct config *config;
    const struct policy *policy; /* may be NULL */
    struct gate *gate;
    struct tls_core *tls;
    struct channel *to_broker;
    struct refusals *refusals; /* may be NULL */
    struct transport *transport;

    struct slots slots;
    uint16_t next_generation;
    struct timer_wheel arrival_timers;
    struct timer_wheel page_timers; /* see keep_alive.c */
    struct list to_flush;           /* of struct traffic */
    struct connection *first_ended;
    struct connection *last_ended;
    bool flush_is_stuck; /* for want of memory */

    struct assemblies assemblies;
    struct admission_state admission;
    struct list handshakes_begun; /* these go first: finishing one frees more than starting one */
    struct list handshakes_new;
    struct list passwords;
    unsigned busy_turns; /* since these last had a step */

    struct edge_counters counters;
    struct log_limit log_limit;
};

static inline struct handle connection_handle(const struct connection *connection)
{
    return (struct handle){connection->slot, connection->generation};
}

static inline bool connection_is_listening(const struct connection *connection)
{
    return connection->state <= CONNECTION_OPEN;
}

static inline bool connection_has_ended(const struct connection *connection)
{
    return connection->state >= CONNECTION_LEAVING;
}

static inline struct arrival *connection_arrival(const struct connection *connection)
{
    return connection->state == CONNECTION_ARRIVING ? connection->traffic->arrival : NULL;
}

/* connection.c: a connection's life. One that has ended stays in memory until `edge_flush`. */

struct connection *connection_create(struct edge *edge, struct stream *stream, bool has_origin);

/* One that has ended has left the edge's queue of those, unless the edge goes too. */
void connection_free(struct edge *edge, struct connection *connection);

/* Lends the block and has the connection flushed. Without memory, ends the connection and returns NULL. */
struct traffic *connection_traffic(struct edge *edge, struct connection *connection);
void connection_return_idle_traffic(struct edge *edge, struct connection *connection);

/* These send what is left and close the stream. `connection_refuse` says why in the log. */
void connection_close(struct edge *edge, struct connection *connection, enum edge_cause cause);
PRINTF(4, 5)
void connection_refuse(struct edge *edge, struct connection *connection, enum edge_cause cause, const char *format,
                       ...);
void connection_out_of_memory(struct edge *edge, struct connection *connection);

/* For a stream that is gone. */
void connection_forget(struct edge *edge, struct connection *connection, enum edge_cause cause);

/* Stops reading an open connection, and leaves the last word to the broker. */
void connection_fault(struct edge *edge, struct connection *connection, enum edge_cause cause, enum mqtt_reason reason);

/* The peer will send no more. What it has sent is still worked on. */
void connection_end_of_input(struct edge *edge, struct connection *connection);

/* inspect.c: keeps a refusal for operators. */

void inspect_refusal(struct edge *edge, const struct arrival *arrival, enum edge_cause cause, struct bytes reason);
void inspect_unanswered(struct edge *edge, const struct endpoint *peer, const char *reason);

/* admission.c: how many may be arriving at once. */

enum admission admission_decide(struct edge *edge, uint16_t port, const struct endpoint *peer);
void admission_enter(struct edge *edge, struct arrival *arrival);
void admission_leave(struct edge *edge, struct arrival *arrival);
void admission_note_progress(struct edge *edge, struct arrival *arrival);
void admission_check_stall(struct edge *edge, struct arrival *arrival);

/* arrival.c: the stages up to CONNECT. */

MUST_USE bool arrival_start(struct edge *edge, struct connection *connection, uint16_t port,
                            const struct endpoint *peer);
void arrival_free(struct edge *edge, struct arrival *arrival);
void arrival_take_proxy_header(struct edge *edge, struct arrival *arrival, struct bytes bytes);
void arrival_take_handshake(struct edge *edge, struct arrival *arrival, struct bytes bytes);
void arrival_take_upgrade(struct edge *edge, struct arrival *arrival, struct bytes plaintext);
void arrival_step_handshake(struct edge *edge, struct arrival *arrival);

/* Acts on a deadline that has passed, and sets the timer for the next. */
void arrival_check_clocks(struct edge *edge, struct arrival *arrival);

/* An arrival has no timer while it waits in a queue for the CPU. */
void arrival_wait_in(struct edge *edge, struct arrival *arrival, struct list *queue);
void arrival_step_first(struct edge *edge, struct list *queue,
                        void (*step)(struct edge *edge, struct arrival *arrival));

/* Adds to the input. A stranger never draws on the heap's reserve: it is ended instead. */
MUST_USE bool arrival_hold(struct edge *edge, struct arrival *arrival, struct bytes bytes);

/* login.c: from CONNECT to an identity. */

void login_set_name(struct arrival *arrival, enum realm realm, struct bytes name);
void login_take_bytes(struct edge *edge, struct arrival *arrival, struct bytes bytes);
void login_step_password(struct edge *edge, struct arrival *arrival);

/* review.c: why a connection that has proved who it is may no longer be here, or NULL. */

const char *review_objection(const struct edge *edge, const struct connection *connection);

/* inbound.c: from the stream, or from a layer part of the way up, to the broker. */

void inbound_take_stream(struct edge *edge, struct connection *connection, uint8_t *data, size_t size);
void inbound_take_plaintext(struct edge *edge, struct connection *connection, uint8_t *data, size_t size);
void inbound_take_packets(struct edge *edge, struct connection *connection, struct bytes input);
void inbound_take_credit(struct edge *edge, struct connection *connection, uint32_t credit);

/* The size of the acceptable packets that lie whole at the front of the input. */
size_t inbound_measure_whole_packets(const struct edge *edge, struct bytes input);

/* The size of the first packet, or a size above that of `bytes` while its header is incomplete. */
size_t inbound_measure_packet(struct bytes bytes, size_t limit, enum mqtt_reason *reason);

/* Adds a NOTE_DATA for the caller to fill. Without memory, ends the connection and returns NULL. */
uint8_t *inbound_forward(struct edge *edge, struct connection *connection, size_t size);

/* After `lacks_credit` or `assembly_waits` has changed. */
void inbound_update_pause(struct edge *edge, struct connection *connection);

/* With less free memory than this, a quarter into the reserve, no more is taken from a client than is needed. */
static inline size_t inbound_low_water(const struct heap *heap)
{
    return heap->capacity / 32 * 3;
}

/* assembly.c: packets above NOTE_WINDOW_MIN that do not arrive whole. */

void assemblies_init(struct assemblies *all);
void assemblies_run(struct edge *edge);
struct instant assemblies_deadline(const struct assemblies *all);

/* Adds to the packet of `size` bytes whose fixed header the traffic holds. Returns the rest of the input. */
struct bytes assembly_take(struct edge *edge, struct connection *connection, size_t size, struct bytes input);
void assembly_abandon(struct edge *edge, struct connection *connection);
bool assembly_waits(const struct connection *connection);

static inline bool inbound_is_paused(const struct connection *connection)
{
    return connection->lacks_credit || assembly_waits(connection);
}

/* outbound.c: from the broker to the stream. */

struct stream_sink {
    struct tls_sink sink;
    struct transport *transport;
    struct stream *stream;
    bool was_used;
};

struct stream_sink outbound_sink(const struct edge *edge, const struct connection *connection);

void outbound_add_plaintext(struct edge *edge, struct connection *connection, struct bytes bytes);
void outbound_add_pong(struct edge *edge, struct connection *connection, struct bytes payload);
void outbound_add_packets(struct edge *edge, struct connection *connection, struct bytes bytes);

/* These are false without memory. */
bool outbound_send(struct edge *edge, struct connection *connection);
bool outbound_send_farewell(struct edge *edge, struct connection *connection, enum edge_cause cause);
MUST_USE bool outbound_give_credit(struct edge *edge, struct connection *connection);

static inline bool outbound_owes_credit(const struct connection *connection)
{
    return connection->owed >= NOTE_WINDOW_MIN;
}

/* keep_alive.c */

/* Bounds the wait for NOTE_ACCEPTED or NOTE_CLOSE, which a broker without memory may never send. */
void keep_alive_await_broker(struct edge *edge, struct connection *connection);
void keep_alive_start(struct edge *edge, struct connection *connection, uint16_t keep_alive_s);
void keep_alive_run(struct edge *edge);

static inline uint32_t keep_alive_clock_ms(const struct edge *edge)
{
    return (uint32_t)(edge->env->now.us / US_PER_MS);
}

/* A client that we have paused cannot be heard. */
static inline uint32_t keep_alive_silence_ms(const struct edge *edge, const struct connection *connection)
{
    return inbound_is_paused(connection) ? 0 : keep_alive_clock_ms(edge) - connection->heard_at_ms;
}
