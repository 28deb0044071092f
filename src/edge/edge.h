/* One core's connections, from the SYN to whole MQTT packets and back.
 *
 *     stream ▸ PROXY ▸ TLS ▸ WebSocket ▸ packets ▸ notes to the broker
 *
 * An edge admits a client, finds out who it is, and keeps its keep-alive. What the packets mean is
 * the broker's business. A turn is the transport's callbacks, `edge_run`, any number of
 * `edge_take_note`, then `edge_flush`.
 */
#pragma once

#include "base/channel.h"
#include "edge/gate.h"
#include "net/stream.h"
#include "tls/tls.h"

/* Why a connection ended. */
enum edge_cause {
    EDGE_CLOSED_BY_PEER,
    EDGE_CLOSED_BY_BROKER,
    EDGE_LOST, /* reset, or timed out in the transport */
    EDGE_KEEP_ALIVE_PASSED,
    EDGE_TOO_SLOW,  /* to finish the handshake or to send CONNECT */
    EDGE_DISPLACED, /* silent while others wanted in */
    EDGE_BAD_PROXY_HEADER,
    EDGE_ADDRESS_NOT_ALLOWED,
    EDGE_BAD_HANDSHAKE,
    EDGE_BAD_CERTIFICATE,
    EDGE_BAD_RECORD,
    EDGE_BAD_WEBSOCKET,
    EDGE_BAD_PACKET,
    EDGE_PACKET_TOO_LARGE,
    EDGE_BAD_LOGIN,
    EDGE_LOCKED_OUT,
    EDGE_NO_MEMORY,
    EDGE_UNANSWERED,   /* by the broker */
    EDGE_NOT_ADMITTED, /* though it has proved who it is */
    EDGE_CAUSE_COUNT,
};

/* In lower case, with underscores: fit for a topic level. */
const char *edge_cause_name(enum edge_cause cause);

struct edge_counters {
    uint64_t opened;
    uint64_t handshakes;
    uint64_t ended[EDGE_CAUSE_COUNT];
};

struct edge_options {
    struct gate *gate;
    struct tls_core *tls;
    struct channel *to_broker;
    struct refusals *refusals; /* may be NULL */
};

struct edge;

/* NULL without memory. The transport is named afterwards, since it needs the edge's handler first. */
struct edge *edge_create(struct env *env, const struct edge_options *options);
struct stream_handler *edge_handler(struct edge *edge);
void edge_set_transport(struct edge *edge, struct transport *transport);

/* Frees every connection, and tells neither the transport nor the broker. */
void edge_destroy(struct edge *edge);

/* Runs the timers, and one step each of a handshake and of a password check. A step costs as much as
 * hundreds of frames, so while the transport is busy only one turn in a few has one. */
void edge_run(struct edge *edge, bool transport_is_busy);

void edge_take_note(struct edge *edge, const struct note *note);

/* Seals and queues what the turn has brought, and returns credit. */
void edge_flush(struct edge *edge);

struct instant edge_deadline(const struct edge *edge);

const struct edge_counters *edge_counters(const struct edge *edge);
