/* A connection that the broker opens and keeps open: DNS, TCP, TLS if wanted, and dialling again after a failure.
 *
 * What it carries is its handler's business. All uplinks are on the network's core, where DNS is. A turn is the
 * transport's callbacks, `uplinks_run`, then `uplinks_flush` before the transport's own flush.
 *
 *     waiting ─▶ looking up ─▶ dialling ─▶ handshaking ─▶ open
 *        ▲───────────┴────────────┴────────────┴───────────┘
 */
#pragma once

#include "base/host.h"
#include "net/datagram.h"
#include "net/stream.h"
#include "tls/client.h"

#define UPLINKS_MAX      32
#define UPLINK_HOSTS_MAX 16

struct uplinks_options {
    struct tls_core *tls;
    struct stream_handler *others; /* gets the streams that are no uplink's */

    /* Asked at each lookup, since DHCP may change them. It returns their count. */
    size_t (*name_servers)(void *context, const struct address **servers);
    void *context;
};

enum uplink_security {
    UPLINK_PLAIN,
    UPLINK_TLS,
    UPLINK_TLS_ON_REQUEST, /* it opens without, and the handler calls `uplink_start_tls` */
};

/* All is borrowed for the uplink's life. */
struct uplink_settings {
    const char *subject;       /* what its log lines start with */
    const struct bytes *hosts; /* 1 to UPLINK_HOSTS_MAX that host_parse takes; each is tried in turn */
    size_t host_count;
    enum uplink_security security;
    struct tls_client_settings tls; /* with no server_name, each host's own is required */
};

/* Called from the transport's callbacks and from `uplinks_run`, never from a function that the handler calls. */
struct uplink_handler {
    /* With UPLINK_TLS_ON_REQUEST it comes twice: when TCP is open, and again when TLS is. */
    void (*opened)(struct uplink_handler *handler);

    /* Bytes in order, in pieces of any size. */
    void (*received)(struct uplink_handler *handler, struct bytes data);

    /* Once for each connection that had opened, also after `uplink_drop`. What was not yet delivered is lost. */
    void (*closed)(struct uplink_handler *handler);
};

struct uplink_status {
    bool is_open;
    bool peer_has_hung_up;    /* the last connection was closed or reset by the peer, and did not just time out */
    struct endpoint peer;     /* the last that was dialled */
    struct instant since;     /* it opened, or closed */
    uint64_t failures;        /* of attempts and of connections */
    const char *last_failure; /* empty before the first */
};

struct uplinks;
struct uplink;

/* NULL without memory. The transport is named afterwards, since it needs the handler first. */
struct uplinks *uplinks_create(struct env *env, const struct uplinks_options *options);
struct stream_handler *uplinks_handler(struct uplinks *uplinks);
void uplinks_set_transport(struct uplinks *uplinks, struct transport *transport, struct datagrams *datagrams);

/* Before the transport is destroyed. It calls no handler. */
void uplinks_destroy(struct uplinks *uplinks);

/* Closes every connection, after what was written. `uplinks_run` is not called again. */
void uplinks_stop(struct uplinks *uplinks);

/* Nothing is dialled before the first call. */
void uplinks_run(struct uplinks *uplinks);
void uplinks_flush(struct uplinks *uplinks);
struct instant uplinks_deadline(const struct uplinks *uplinks);

/* It lasts as long as `uplinks`. NULL on failure, with the reason in `error`. */
struct uplink *uplink_add(struct uplinks *uplinks, const struct uplink_settings *settings,
                          struct uplink_handler *handler, struct writer *error);

/* Room for `size` more bytes, to fill at once; a turn's bytes share their records. NULL unless it is open. Without
 * memory it drops the connection. */
uint8_t *uplink_extend(struct uplink *uplink, size_t size);
void uplink_write(struct uplink *uplink, struct bytes data);

/* What the peer has yet to take. The handler bounds it. */
size_t uplink_queued(const struct uplink *uplink);

/* As a transport's `set_paused`. A new connection is not paused. */
void uplink_set_paused(struct uplink *uplink, bool paused);

/* From `received`, having taken all that came. */
void uplink_start_tls(struct uplink *uplink);

/* The peer has accepted us, so the wait after the next failure is short again. */
void uplink_note_accepted(struct uplink *uplink);

/* The same at once, however short this connection turns out. */
void uplink_note_steady(struct uplink *uplink);

/* After this connection the same address is dialled again, and not the next. */
void uplink_stay(struct uplink *uplink);

/* Logs why, and ends the connection if there is one. What was written is still sent. */
PRINTF(2, 3) void uplink_drop(struct uplink *uplink, const char *format, ...);

struct uplink_status uplink_status(const struct uplink *uplink);
