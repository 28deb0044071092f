/* The NATS client protocol as bytes: what a server sends, cut into operations, and a message to publish.
 *
 * https://docs.nats.io/reference/reference-protocols/nats-protocol
 */
#pragma once

#include "base/writer.h"

#define NATS_SUBJECT_MAX 1024       /* of ours. A server takes a line of 4096 bytes. */
#define NATS_LINE_MAX    (64 * KIB) /* of a server's. INFO lists the whole cluster. */
#define NATS_PAYLOAD_MAX (64 * MIB) /* the most that a server can be set to */

/* Status codes, which stand in the first line of the headers. */
#define NATS_STATUS_HEARTBEAT     100
#define NATS_STATUS_TIMEOUT       408
#define NATS_STATUS_CONFLICT      409
#define NATS_STATUS_NO_RESPONDERS 503

/* One that has arrived. All is borrowed. */
struct nats_message {
    struct bytes subject;
    struct bytes reply_to;
    unsigned status; /* 0 unless the server itself speaks */
    struct bytes status_text;
    struct bytes headers; /* lines of "Name: value\r\n" */
    struct bytes payload;
    size_t size; /* of all these as they came, which is what JetStream counts */
};

/* One to publish. A subject is tokens with dots between, and has no white space. */
struct nats_publish {
    struct bytes subject;
    struct bytes id;      /* if not empty, the header Nats-Msg-Id: printable ASCII */
    struct bytes headers; /* any more, as lines of "Name: value\r\n" */
    struct bytes head;    /* the payload is these two, back to back */
    struct bytes body;
    struct bytes reply_to; /* optional; a request has its own */
};

enum nats_verb {
    NATS_INFO,
    NATS_MSG, /* and HMSG */
    NATS_PING,
    NATS_PONG,
    NATS_OK,
    NATS_ERR,
};

struct nats_operation {
    enum nats_verb verb;
    size_t size;       /* that it took of the input */
    struct bytes text; /* INFO's JSON, or -ERR's reason */
    uint64_t subscription_id;
    struct nats_message message;
};

enum nats_parse {
    NATS_PARSE_DONE,
    NATS_PARSE_INCOMPLETE,
    NATS_PARSE_MALFORMED, /* or above NATS_LINE_MAX or NATS_PAYLOAD_MAX */
};

/* Reads the operation that `input` starts with. If that is incomplete, `size` is what it takes at least. */
MUST_USE enum nats_parse nats_parse(struct bytes input, struct nats_operation *out);

/* The value of the first header of that name, or no bytes. */
struct bytes nats_header(const struct nats_message *message, const char *name);

/* What counts against a server's max_payload: the headers and the payload. */
size_t nats_payload_size(const struct nats_publish *publish);

/* PUB or HPUB. `reply_to` may be empty. */
size_t nats_publish_size(const struct nats_publish *publish, struct bytes reply_to);
void nats_write_publish(struct writer *out, const struct nats_publish *publish, struct bytes reply_to);
