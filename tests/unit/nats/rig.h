/* A NATS client with one stream and its reader, on a transport whose other end the test plays. */
#pragma once

#include "base/buffer.h"
#include "nats/reader.h"
#include "tests/unit/support/fake_env.h"

#define NATS_RIG_INFO "INFO {\"headers\":true,\"max_payload\":4096}\r\n"

struct nats_rig {
    struct fake_env *fake;
    struct config_backbone config; /* a test may change the login and `keep_alive_s` */
    struct uplinks *uplinks;
    struct nats *nats;
    struct nats_handler handler;
    struct nats_stream stream;
    struct nats_reader reader;

    struct transport transport;
    struct stream connection;
    struct dial *dial;
    struct endpoint peer; /* the last that was dialled */
    bool is_open;
    struct buffer sent; /* and not yet taken by the test */

    char story[4 * KIB]; /* what the handlers were told, as words with a space after each */
    struct writer teller;
};

/* Its servers are 192.0.2.1 and 192.0.2.2, and it has dialled the first. */
void nats_rig_open(struct nats_rig *rig, struct fake_env *fake);
void nats_rig_close(struct nats_rig *rig);

/* The stream is "log", with the subjects "log.>". */
void nats_rig_read(struct nats_rig *rig, struct nats_position after);

/* Runs until nothing is due, and accepts any connection. */
void nats_rig_turn(struct nats_rig *rig);
void nats_rig_wait_ms(struct nats_rig *rig, uint64_t ms);

/* The server's bytes, and a turn. They are lost if no connection is open. */
void nats_rig_feed(struct nats_rig *rig, struct bytes data);
void nats_rig_hang_up(struct nats_rig *rig);

/* Answers an open request. What starts with "NATS/1.0" is sent as headers. */
void nats_rig_reply(struct nats_rig *rig, const struct nats_request *request, struct bytes payload);

/* Sends to a subscription. With `headers` it is an HMSG. */
void nats_rig_deliver(struct nats_rig *rig, uint64_t id, struct bytes reply_to, struct bytes headers,
                      struct bytes payload);
