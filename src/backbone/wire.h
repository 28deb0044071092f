/* What the nodes put in the cluster's streams. Each NATS message is one record. Numbers are little-endian, but for the
 * lengths in front of bytes.
 *
 *     record      version:8 kind:8 origin:64 boot:64, and then by its kind:
 *       batch       floor:64 number:64 needs_state:64 item*
 *       retained    aware_of:64 message
 *       revocation  aware_of:64, then as in config/revocation.h
 *       beat        name (group:64 members:32 filter)*
 *     item        1 message | 2 stamp:64 realm:8 role:8 name client_id
 *     message     id:64 flags:8 [expires_us:64] count:16 (group:64 node:64)* topic properties payload
 *
 * A later release may add kinds and items. One that cannot be read is counted, and left out.
 */
#pragma once

#include "base/identity.h"
#include "config/revocation.h"
#include "mqtt/write.h"

#define WIRE_VERSION 1

#define WIRE_HEAD_SIZE       18
#define WIRE_BATCH_SIZE      (WIRE_HEAD_SIZE + 24) /* without its items */
#define WIRE_STATE_SIZE      (WIRE_HEAD_SIZE + 8)  /* without its message or its revocation */
#define WIRE_ASSIGNMENT_SIZE 16
#define WIRE_ASSIGNMENTS_MAX 256
#define WIRE_CLAIM_SIZE      14 /* without its filter */
#define WIRE_TIME_MAX_US     (UINT64_C(1) << 60)

/* A batch goes into the log. The others go into the state, which keeps the last of each key. */
enum wire_kind {
    WIRE_BATCH = 1,
    WIRE_RETAINED,
    WIRE_REVOCATION,
    WIRE_BEAT,
};

struct wire_head {
    enum wire_kind kind;
    uint64_t origin; /* a node, for as long as it keeps its disk; never 0 */
    uint64_t boot;
};

struct wire_batch {
    uint64_t floor;       /* the ids from here on are this boot's, whatever an earlier one sent. 0: all are. */
    uint64_t number;      /* rises within a boot */
    uint64_t needs_state; /* the sequence of the last retained message that goes with it, or 0 */
    struct bytes items;
};

struct wire_message {
    uint64_t id; /* rises for an origin. 0 if the message does not outlast its boot. */
    uint8_t qos;
    bool retain;
    uint8_t hops;             /* above 0, it is for the groups that it names alone */
    uint64_t expires_us;      /* by the cluster's clock; 0: never */
    struct bytes assignments; /* encoded */
    struct mqtt_content content;
};

/* The one node that is to give a message to a share group. */
struct wire_assignment {
    uint64_t group;
    uint64_t node; /* 0: the origin has */
};

struct wire_arrival {
    int64_t stamp;
    struct identity identity;
    struct bytes client_id;
};

struct wire_claim {
    uint64_t group;
    uint32_t members_online;
    struct bytes filter;
};

struct wire_record {
    struct wire_head head;
    uint64_t aware_of; /* the origin had applied so many records of the state before it made this change */
    struct wire_batch batch;
    struct wire_message retained;
    struct revocation revocation;
    struct {
        struct bytes name;
        struct bytes claims; /* encoded, and sound */
    } beat;
};

struct wire_item {
    bool is_arrival;
    struct wire_message message;
    struct wire_arrival arrival;
};

/* What these give is valid as MQTT, and borrows from the input. A batch's items are checked as they are read. */
MUST_USE bool wire_parse_record(struct bytes input, struct wire_record *out);
MUST_USE bool wire_read_item(struct reader *items, struct wire_item *out);
struct wire_assignment wire_read_assignment(struct reader *assignments);
struct wire_claim wire_read_claim(struct reader *claims);

void wire_write_head(struct writer *out, const struct wire_head *head);
void wire_write_batch(struct writer *out, const struct wire_batch *batch); /* after its head, and without its items */
void wire_write_assignment(struct writer *out, struct wire_assignment assignment);
void wire_write_claim(struct writer *out, const struct wire_claim *claim);

size_t wire_message_size(const struct wire_message *message);
void wire_write_message(struct writer *out, const struct wire_message *message);

size_t wire_item_size(const struct wire_item *item);
void wire_write_item(struct writer *out, const struct wire_item *item);
