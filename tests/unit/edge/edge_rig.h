/* An edge between a transport in memory and a test that plays the broker. */
#pragma once

#include "edge/edge.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

#define RIG_PLAIN_PORT     1883
#define RIG_WEBSOCKET_PORT 8080
#define RIG_MAX_CLIENTS    64

#define CONNECT_V4                                 \
    "\x10\x0d\x00\x04MQTT\x04\x02\x00\x3c\x00\x01" \
    "c"
#define PINGREQ "\xc0\x00"

/* One connection, as both ends of the edge see it. */
struct rig_client {
    struct stream stream;
    struct endpoint peer;
    struct buffer sent; /* to the peer, and not yet read by it */
    bool is_paused;
    bool is_closed;
    bool is_aborted;

    bool is_open; /* as far as the broker knows */
    struct handle handle;
    char identity[300]; /* "role prefix:name address" */
    struct buffer packets;
    uint32_t credit;
    int fault; /* -1 if there was none */
    bool is_gone;
};

struct edge_rig {
    struct fake_env fake;
    struct fake_env own; /* for what the rig allocates */
    struct config config;
    struct prefix allowed;
    struct transport transport;
    struct channel channel;
    struct gate *gate;
    struct edge *edge;
    size_t client_count;
    struct rig_client clients[RIG_MAX_CLIENTS];
};

extern struct edge_rig edge_rig;

/* Plain MQTT and WebSocket, anonymous, for 10.0.0.0/8. The test may change the configuration before it starts the edge.
 */
struct config *edge_rig_configure(void);
void edge_rig_start(void);

/* Fails if the edge leaves memory behind. */
void edge_rig_stop(void);

enum admission edge_rig_knock(const char *address, uint16_t port);

/* NULL if the edge did not take it. */
struct rig_client *edge_rig_open(const char *address, uint16_t port);

/* Opens a plain connection and has it accepted. */
struct rig_client *edge_rig_connect(uint16_t keep_alive_s);

/* Each of these ends with turns until the edge is idle. */
void edge_rig_receive(struct rig_client *client, struct bytes bytes, size_t piece_size);
void edge_rig_end(struct rig_client *client, enum stream_end why);
void edge_rig_tell(struct rig_client *client, enum note_type type, struct bytes body);
void edge_rig_read(struct rig_client *client, size_t count);
void edge_rig_wait_ms(uint64_t ms);

uint64_t edge_rig_ended(enum edge_cause cause);
