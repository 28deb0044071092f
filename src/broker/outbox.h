/* A session's messages: those that wait, those in flight, and the QoS 2 publishes it has yet to release.
 *
 * Every step of QoS 1 and 2 (section 4.3) that changes a session is a function here, and none sends
 * anything. The outbox exists only while it holds something, so any call that removes may free it.
 *
 *     waiting ─▶ sent ─▶ released (QoS 2) ─▶ gone
 *                 ▼ ▲
 *               to_resend, after a reconnection
 *
 * A stored session's QoS 2 message waits in to_resend first, until its packet identifier is safe.
 */
#pragma once

#include "broker/backlog.h"
#include "broker/id_set.h"
#include "broker/retained.h"
#include "broker/session.h"

/* One message for one session. Or a scan, which keeps its place in the queue for all that it will find. */
struct delivery {
    struct link link;
    union {
        struct message *message; /* NULL once released */
        struct retained_scan *scan;
    };
    uint32_t group; /* the serial of the share group that it came through, or 0 */
    uint32_t id_count;
    uint16_t packet_id; /* 0 while it waits */
    uint8_t qos;
    bool retain : 1;
    bool is_scan : 1;
    bool has_timer : 1;
    bool has_entry : 1;  /* in front of it; see ledger.h */
    bool is_unsent : 1;  /* although it has its packet identifier */
    bool was_loaded : 1; /* from a row, which does not say its group */
    bool is_taken : 1;   /* see relay.h */
    uint32_t ids[];      /* subscription identifiers */
};

struct outbox {
    struct list waiting;
    struct list sent;
    struct list to_resend;
    struct list released;
    uint64_t waiting_bytes; /* of messages */
    uint64_t scan_bytes;
    size_t unacknowledged_bytes; /* sent, or to be resent */
    uint32_t waiting_count;      /* without scans */
    uint32_t in_flight;          /* sent or released */
    uint32_t free_ids;           /* how many after the session's last are known to be unused */
    bool is_stored;
    bool predates_acl;  /* so each message is checked before it is sent */
    bool is_bequeathed; /* see bequest.h; it then stays even if it is empty */
    struct id_set received;
    struct backlog backlog[]; /* one if it is stored */
};

/* Makes sure that there is an outbox. If nothing is put in it, outbox_tidy must follow. */
MUST_USE bool outbox_open(struct broker *broker, struct session *session);
void outbox_tidy(struct broker *broker, struct session *session);

/* Takes a reference, unless it is a released one that is being loaded. The caller sets the QoS, the retain flag
 * and the identifiers. NULL without memory. */
MUST_USE struct delivery *delivery_create(struct broker *broker, struct session *session, struct message *message,
                                          uint32_t id_count);

/* Opens the outbox too. NULL without memory. */
MUST_USE struct delivery *delivery_create_scan(struct broker *broker, struct session *session, struct bytes filter);

struct entry *delivery_entry(struct delivery *delivery);

/* What it counts for in a quota. */
size_t delivery_charge(const struct delivery *delivery);

/* For one that was never queued. */
void delivery_free(struct broker *broker, struct delivery *delivery);

/* The outbox is open. */
void outbox_append(struct broker *broker, struct session *session, struct delivery *delivery);
void outbox_prepend(struct session *session, struct delivery *delivery);

/* For one that was read from the store: puts it where its packet identifier and its message say. */
void outbox_restore(struct session *session, struct delivery *delivery);

/* False without memory. */
MUST_USE bool outbox_append_scan(struct broker *broker, struct session *session, struct bytes filter);

/* The role's quota in bytes, or a part of the heap if that is less, so that no one session can fill it. */
size_t outbox_quota_bytes(const struct broker *broker, const struct session *session);

/* The same for what waits, which for a stored session need not be in memory. */
uint64_t outbox_queue_quota_bytes(const struct broker *broker, const struct session *session);

static inline bool outbox_has_waiting(const struct outbox *outbox)
{
    return outbox && !(list_is_empty(&outbox->waiting) && list_is_empty(&outbox->to_resend) &&
                       (!outbox->is_stored || backlog_is_empty(outbox->backlog)));
}

/* What is to be sent next, or NULL if there is nothing or it is in the backlog. */
struct delivery *outbox_next(const struct outbox *outbox);

/* The packet identifier that the next waiting message is to have. Fewer than 65,535 are in use. */
uint16_t outbox_next_packet_id(struct session *session);

/* Gives the next `count` waiting messages at most their packet identifiers, so that one commit serves them all.
 * None is to be resent, and the first of them is neither a scan nor expired. */
void outbox_number_ahead(struct broker *broker, struct session *session, uint32_t count);

/* outbox_next has been sent, with that identifier unless it had one. QoS 0 is then forgotten. */
void outbox_mark_sent(struct broker *broker, struct session *session, struct delivery *delivery);

/* Forgets one that waits or is to be resent. */
void outbox_drop(struct broker *broker, struct session *session, struct delivery *delivery);

/* Takes a PUBACK, PUBREC or PUBCOMP. False if no message awaits it. */
bool outbox_acknowledge(struct broker *broker, struct session *session, enum mqtt_type type, uint16_t packet_id,
                        bool failed);

/* For a new connection: what was sent is to be sent again (MQTT-4.4.0-1). */
void outbox_rewind(struct outbox *outbox);

/* QoS 2 publishes from the client, from PUBLISH to PUBREL. The first is false without memory, the
 * second if there is no such publish. */
MUST_USE bool outbox_note_received(struct broker *broker, struct session *session, uint16_t packet_id);
bool outbox_forget_received(struct broker *broker, struct session *session, uint16_t packet_id);

/* A step towards no outbox: forgets the oldest, which is NULL if there is none. */
struct delivery *outbox_oldest(const struct outbox *outbox);
void outbox_discard_one(struct broker *broker, struct session *session);

/* Drops one waiting message, of any session, that has expired. False if there is none. */
bool outboxes_expire_one(struct broker *broker);
