/* What uplink.c, which finds and dials the peer, shares with uplink_stream.c, which carries the bytes. */
#pragma once

#include "bridge/uplink.h"
#include "net/lookup.h"

#define UPLINK_FAILURE_MAX 256

enum uplink_phase {
    UPLINK_WAITING,
    UPLINK_LOOKING_UP,
    UPLINK_DIALLING,
    UPLINK_HANDSHAKING,
    UPLINK_OPEN,
    UPLINK_DROPPED, /* it is cleared away in `uplinks_run`, when nobody is reading its buffers */
};

struct uplink_target {
    struct host host;
    struct lookup lookup;
    struct tls_client *tls;
};

struct uplink {
    struct uplinks *uplinks;
    struct uplink_handler *handler;
    struct uplink_settings settings;
    enum uplink_phase phase;
    struct instant deadline; /* of the phase */
    struct instant accepted_at;
    unsigned backoff; /* doublings of the wait */
    size_t target_index;
    unsigned address_index;
    bool stays;
    struct dial dial;

    struct stream *stream; /* or NULL */
    struct tls_sink sink;
    struct tls_handshake *handshake;
    struct tls_records *records;
    struct buffer input;  /* the start of a record */
    struct buffer output; /* this turn's bytes */
    bool has_opened;

    struct uplink_status status;
    char failure[UPLINK_FAILURE_MAX];
    struct uplink_target targets[];
};

struct uplinks {
    struct env *env;
    struct uplinks_options options;
    struct stream_handler handler;
    struct transport *transport;
    struct datagrams *datagrams;
    struct log_limit log_limit;
    size_t count;
    struct uplink *items[UPLINKS_MAX]; /* a stream's owner is a member of this */
};

/* uplink_stream.c */
void uplinks_init_handler(struct uplinks *uplinks);
void uplink_take_stream(struct uplink *uplink, struct stream *stream);
void uplink_flush(struct uplink *uplink);
void uplink_release_stream(struct uplink *uplink);
