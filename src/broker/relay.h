/* The broker's side of a backbone: what it owes the other nodes, and how it takes what they send. It knows no wire
 * format.
 *
 * The queue is a persistent session whose client is in no roster and has no window. So the router, the quotas and the
 * pager treat it as any other, and only the functions below take messages out. Its counters are written with the groups
 * (journal.h), so on the disk they always agree with the queues and the retained messages.
 *
 *     relay.c          the session, its queue and the counters
 *     relay_route.c    what goes into the queue, and which share groups this node serves
 *     relay_clients.c  connections and share groups, as the other nodes are to know them
 *
 * Nothing here may be called from inside a packet, or before `relay_start` has been true.
 */
#pragma once

#include "broker/acl.h"
#include "broker/broker.h"
#include "broker/message.h"

#define RELAY_GROUPS_MAX 256 /* share groups that are named with one message */
#define RELAY_HOPS_MAX   7   /* how often a share group's message is handed from node to node */

enum {
    RELAY_FLOOR,  /* ids from here on may have been given out before, and lost in a power cut. 0: none are. */
    RELAY_LOSSES, /* changes of retained messages that did not get into the queue, or into the store */
    RELAY_OWN_COUNTERS,
    RELAY_COUNTERS = 320, /* the rest are the owner's */
};

/* The owner sets the two functions, and zeroes the rest. They are called in the middle of a packet. */
struct relay {
    /* Whether a message for a share group with members here is to go to another node. True only if one has a member
     * online. */
    bool (*leaves_to_others)(struct relay *relay, uint64_t group, bool has_member_online);

    /* A client has connected. Stamps rise with each. */
    void (*arrived)(struct relay *relay, const struct acl_client *who, int64_t stamp);

    bool is_linked;  /* the owner's: otherwise QoS 0 is not queued */
    int64_t skew_us; /* the owner's: what stamps are ahead of the monotonic clock */

    /* The owner's. A will from an earlier boot waits while the first is set, and is void if its client has connected
     * elsewhere after the second: the stamp of the last connection of those boots. */
    bool holds_restored_wills;
    int64_t earlier_stamp;

    uint64_t counters[RELAY_COUNTERS];
    uint64_t changed[RELAY_COUNTERS / 64];
    struct session *session;
    const struct relay_import *import; /* that is being routed */
    int64_t last_stamp;
};

/* Before the broker's first turn, and before its end. */
void relay_open(struct broker *broker, struct relay *relay);
void relay_close(struct broker *broker);

bool relay_is_open(const struct broker *broker);

/* False until the broker has loaded its state, and without memory. */
MUST_USE bool relay_start(struct broker *broker);

/* It is written with the next group, and causes none. */
void relay_set_counter(struct relay *relay, size_t index, uint64_t value);

enum relay_kind {
    RELAY_MESSAGE,
    RELAY_RETAINED, /* a topic's new value; it has no payload if there is none */
    RELAY_REVOCATION,
};

struct delivery;

/* It borrows from its delivery. */
struct relay_item {
    enum relay_kind kind;
    struct publication publication;
    uint64_t id; /* rises along the queue, and lasts through a power cut. 0 if the item does not. */

    /* With no hops, these groups have had the message. Otherwise it is for them alone. */
    uint8_t hops;
    size_t group_count;
    const struct delivery *delivery;
};

/* Goes through what is in memory of the queue, from `after` or else from the front. NULL at the end. */
struct delivery *relay_next(struct broker *broker, struct delivery *after);
struct relay_item relay_item_of(struct delivery *delivery);
uint64_t relay_item_group(const struct relay_item *item, size_t index);

/* What is taken, from the front on, stays in the queue until it is settled: then it goes, if it `has_crossed`. */
void relay_take(struct delivery *delivery);
void relay_settle(struct broker *broker, bool has_crossed);

/* For one that is not taken. It is logged and counted. */
void relay_drop_too_large(struct broker *broker, struct delivery *delivery);

struct relay_queue {
    uint32_t count;
    uint64_t bytes;
    bool has_next; /* or may have: it does not wait for the disk */
};

/* At any time. */
struct relay_queue relay_queue(const struct broker *broker);

/* Each adds to the queue, whatever its quota. False without memory. */
MUST_USE bool relay_queue_retained(struct broker *broker, struct message *message);
MUST_USE bool relay_queue_deletion(struct broker *broker, struct bytes topic);
MUST_USE bool relay_queue_revocation(struct broker *broker, struct bytes encoded);

/* Whether backbone.filters and this broker's limits take it. */
bool relay_accepts(const struct broker *broker, const struct publication *publication);

/* A message from the cluster, and who is to give it to each share group. Here, a group that is not named gets it. */
struct relay_import {
    struct publication publication;
    bool is_for_named_only;
    uint8_t hops;
    size_t group_count;
    struct relay_assignment {
        uint64_t group;
        bool is_ours;
    } groups[RELAY_GROUPS_MAX];
};

enum relay_outcome {
    RELAY_DONE,
    RELAY_WAIT,    /* nothing has changed; it is to be tried again once the relay is not held up */
    RELAY_NO_ROOM, /* nothing has changed; memory or the disk is short */
};

/* To subscribers. It leaves the retained messages as they are. */
MUST_USE enum relay_outcome relay_import(struct broker *broker, struct relay_import *import);

/* Sets or deletes a retained message, and tells no subscriber. One that does not fit is counted in RELAY_LOSSES. */
MUST_USE enum relay_outcome relay_retain(struct broker *broker, struct publication *publication);

/* Whether the topic has a retained message that a client of this node left. */
bool relay_has_own_retained(struct broker *broker, struct bytes topic);

/* The second is also true while it waits for a subscriber that is behind. */
bool relay_awaits_disk(const struct broker *broker);
bool relay_is_held_up(const struct broker *broker);

/* A slice of work has the effort of a note. The second counts one step. */
void relay_begin_work(struct broker *broker);
bool relay_may_work(struct broker *broker);

/* The client has connected to another node. True if that closes an older connection here, whose will is then void.
 * A newer one has `arrived` again, since the other node may not know of it. */
bool relay_contest(struct broker *broker, const struct acl_client *who, int64_t stamp, bool wins_tie);

/* Calls `arrived` again for the connections of one bucket, as in survey.h. Returns the next cursor. */
uint32_t relay_repeat_arrivals(struct broker *broker, uint32_t cursor);

struct relay_group {
    uint64_t digest; /* the same on every node */
    uint32_t members_online;
    struct bytes filter;
};

/* The share groups that backbone.filters could reach. The count changes when one gains or loses a member. */
void relay_visit_groups(struct broker *broker, void (*visit)(void *context, const struct relay_group *group),
                        void *context);
uint64_t relay_group_changes(const struct broker *broker);
