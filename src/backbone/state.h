/* A backbone's own state, for the files of this folder. The cluster has two streams, and their order settles all:
 *
 *     the log      batches of messages and of connections, until its limits take the oldest
 *     the state    the last record for each retained topic, each revocation and each node
 *
 *     sender       the relay's queue into both, one batch at a time
 *     inbox        what the carrier has read
 *     receiver     the log, to subscribers
 *     mirror       the state, into the retained messages and the access state
 *     peers        this node's beat and the others', and the clocks that they give
 *     claims       which node serves a share group
 *     arrivals     which of a client's connections is the newer
 */
#pragma once

#include "backbone/backbone.h"
#include "backbone/line.h"
#include "base/buffer.h"
#include "broker/relay.h"
#include "broker/retained.h"
#include "config/backbone.h"

#define NODES_MAX 64

#define BACKBONE_RETRY_MS 10
#define NS_PER_US         1000u

/* The relay's counters. They are on disks, so their numbers stay. */
enum {
    KEPT_DISK = RELAY_OWN_COUNTERS, /* random; with the node's name it makes its origin */
    KEPT_LOG_NEXT,                  /* the sequence after the last batch that was taken; 0 before it has a place */
    KEPT_LOG_TIME,
    KEPT_STATE_SEQUENCE, /* 0 until it has joined */
    KEPT_STATE_TIME,
    KEPT_FILTERS,    /* a digest of those with which the state was last read whole */
    KEPT_LOSSES,     /* RELAY_LOSSES, as it was then */
    KEPT_READ_TIME,  /* while a log is read anew: the time of the last batch that was taken before. Otherwise 0. */
    KEPT_LAST_STAMP, /* of a connection here, by the cluster's clock */
    KEPT_PEERS = 64,
};

/* For each peer. */
enum {
    PEER_ORIGIN, /* 0: the place is free */
    PEER_BOOT,
    PEER_BATCH, /* the last of that boot that was taken whole */
    PEER_MARK,  /* the last id that was taken */
    PEER_COUNTERS,
};

_Static_assert(KEPT_PEERS + NODES_MAX * PEER_COUNTERS <= RELAY_COUNTERS, "the relay has room for them");
_Static_assert(RELAY_GROUPS_MAX == WIRE_ASSIGNMENTS_MAX, "a message names as many groups in both");

struct inbox {
    struct buffer entries;         /* each a size_t, and then the body of a note */
    struct line_position accepted; /* of the last one */
    uint32_t generation;
    bool wants_seek;
    bool starts_at_end;
    uint64_t taken_bytes;
    uint64_t reported_bytes;
    uint64_t count;
    uint64_t pending;    /* in the stream, behind the last one, by the server's estimate */
    uint64_t opened_end; /* the stream's last sequence, when the reading began */
    struct instant popped;
};

struct watermark {
    struct instant time;
    uint64_t applied; /* by the mirror */
};

struct sender {
    enum {
        SENDER_IDLE,
        SENDER_STORING_STATE,
        SENDER_STORING_BATCH,
    } phase;
    size_t batch_limit; /* in bytes */
    uint64_t floor;
    uint64_t last_number;
    struct watermark caught_up; /* all that is in the queue came later */
    struct instant retry_at;

    /* The batch under way. */
    struct buffer batch;
    size_t item_count;
    size_t message_count;
    size_t arrival_bytes;
    size_t states_open;
    uint64_t needs_state;
    bool has_failed;
    struct watermark drained; /* if it took all of the queue */
};

struct receiver {
    size_t done_bytes;  /* of the items of the first batch */
    bool has_caught_up; /* with what the log had when this node joined */
    struct instant retry_at;
    struct relay_import import;
};

#define MIRROR_SLOTS           1024
#define MIRROR_REVOCATIONS_MAX 256

struct mirror {
    struct line_position position;
    struct line_position newest; /* differs while it reads the state again */
    uint64_t applied;            /* records that have changed something. Those of earlier boots count as one. */
    struct instant retry_at;

    /* What `applied` was when a record last changed a topic with that hash, or the access state. */
    uint64_t touched[MIRROR_SLOTS];
    uint64_t access_touched;

    struct revocation revocations[MIRROR_REVOCATIONS_MAX]; /* that are not yet saved */
    size_t revocation_count;
    struct instant adopt_at;

    /* See mirror.c. */
    struct {
        enum {
            AUDIT_NONE,
            AUDIT_OFFERING_REVOCATIONS,
            AUDIT_READING,
            AUDIT_OFFERING_RETAINED,
        } phase;
        bool is_first;
        uint64_t known_until; /* the records up to here were taken before */
        uint64_t old_until;   /* and those up to here were made before this node joined */
        uint64_t read_until;  /* the stream's end, when the reading began */
        uint64_t losses;
        size_t entries_left;
        struct retained_scan *scans[BACKBONE_FILTERS_MAX];
        size_t scan_count;
        struct instant next;
    } audit;
};

struct peer {
    uint64_t beat_ns; /* by the cluster's clock; 0 if none was read */
    uint64_t heard_ns;
    bool has_our_name;
    struct buffer claims;
};

struct claim {
    struct wire_claim wire;
    size_t peer;
};

struct claims {
    const void **sorted; /* of struct claim, by group. They follow it in its block. */
    size_t count;
    bool is_stale;
    uint64_t dice;
};

struct arrivals {
    struct buffer items; /* as in a batch, but with the relay's stamps */
    bool wants_round;    /* of all connections, since some were left out */
    bool is_in_round;
    uint32_t cursor;
    int64_t base_us; /* from the relay's stamps to the cluster's; set on joining */

    struct instant started;
    int64_t earlier_stamp; /* KEPT_LAST_STAMP, as it was then */
};

struct backbone {
    struct relay relay;
    struct env *env;
    const struct config_backbone *config;
    struct broker *broker;
    struct registrar *registrar;
    struct channel *to_carrier;

    uint64_t origin;
    uint64_t boot;
    char name[BACKBONE_NAME_MAX + 1];

    bool has_started;
    bool is_up;      /* the carrier's connection */
    bool has_joined; /* it has read a beat of its own in this boot. `relay.is_linked` says whether that is recent. */
    uint64_t joined_ns;
    size_t record_limit;
    int64_t clock_offset_us; /* from the monotonic clock to the cluster's, at least */
    int64_t clock_doubt_us;  /* it may be so much more */

    struct {
        struct instant next;
        struct instant sent;
        uint64_t stored_sequence;  /* of the last that was answered */
        uint64_t earlier_sequence; /* of the one before the last that was sent */
        bool is_open;
        bool is_cut_short;
        uint64_t group_changes;
    } beat;

    struct inbox inboxes[LINE_STREAMS];
    struct sender sender;
    struct receiver receiver;
    struct mirror mirror;
    struct peer peers[NODES_MAX];
    struct claims claims;
    struct arrivals arrivals;

    struct backbone_counts counts;
    struct log_limit log_limit;
};

static inline uint64_t kept(const struct backbone *backbone, size_t counter)
{
    return backbone->relay.counters[counter];
}

static inline void keep(struct backbone *backbone, size_t counter, uint64_t value)
{
    relay_set_counter(&backbone->relay, counter, value);
}

static inline size_t peer_counter(size_t peer, size_t counter)
{
    return KEPT_PEERS + peer * PEER_COUNTERS + counter;
}

static inline struct wire_head own_head(const struct backbone *backbone, enum wire_kind kind)
{
    return (struct wire_head){kind, backbone->origin, backbone->boot};
}

static inline struct instant soon(const struct backbone *backbone)
{
    return instant_plus_ms(backbone->env->now, BACKBONE_RETRY_MS);
}

/* backbone.c. The first writes at a bounded rate. */
PRINTF(3, 4) void backbone_log(struct backbone *backbone, enum log_level level, const char *format, ...);
void backbone_drop_unreadable(struct backbone *backbone, const struct line_note *note);
struct wire_message backbone_message_of(const struct backbone *backbone, const struct publication *publication);

/* False, and counted, if this broker does not take it. It may have expired. */
MUST_USE bool backbone_publication_of(struct backbone *backbone, const struct wire_message *message,
                                      struct publication *out);

/* inbox.c */
void inbox_seek(struct backbone *backbone, enum line_stream stream, struct line_position position);
void inbox_add(struct backbone *backbone, const struct line_note *note, struct bytes body);
MUST_USE bool inbox_peek(const struct inbox *inbox, struct line_note *note, struct bytes *record);
void inbox_pop(struct backbone *backbone, enum line_stream stream);
void inbox_flush(struct backbone *backbone, enum line_stream stream);
bool inbox_owes_note(const struct inbox *inbox);
uint64_t inbox_unread(const struct backbone *backbone, enum line_stream stream);

/* sender.c */
void sender_run(struct backbone *backbone);
void sender_take_answer(struct backbone *backbone, const struct line_note *note);
struct instant sender_deadline(const struct backbone *backbone);

/* receiver.c */
void receiver_start(struct backbone *backbone);
void receiver_run(struct backbone *backbone);
struct instant receiver_deadline(const struct backbone *backbone);

/* mirror.c */
void mirror_start(struct backbone *backbone);
void mirror_run(struct backbone *backbone);
struct instant mirror_deadline(const struct backbone *backbone);
void mirror_clear(struct backbone *backbone);

/* peers.c. A new origin takes the place of the one that has been silent longest. */
void peers_start(struct backbone *backbone);
size_t peers_place_of(struct backbone *backbone, uint64_t origin, uint64_t time_ns);
bool peers_is_alive(const struct backbone *backbone, size_t peer);
void peers_take_beat(struct backbone *backbone, const struct wire_record *record, struct line_position position);
void peers_check_for_copy(struct backbone *backbone, const struct wire_record *record, uint64_t time_ns);
void peers_run(struct backbone *backbone);
bool peers_know_our_groups(const struct backbone *backbone);
struct instant peers_deadline(const struct backbone *backbone);

/* claims.c. The second writes a message's assignments. */
void claims_index(struct backbone *backbone);
void claims_assign(struct backbone *backbone, const struct relay_item *item, struct writer *out);
bool claims_leave_to_others(struct relay *relay, uint64_t group, bool has_member_online);

/* arrivals.c. The last moves as many as fit `room` into a batch, and is false without memory. */
void arrivals_start(struct backbone *backbone);
void arrivals_join(struct backbone *backbone);
void arrivals_release_wills(struct backbone *backbone);
void arrivals_note(struct relay *relay, const struct acl_client *who, int64_t stamp);
void arrivals_take(struct backbone *backbone, const struct wire_arrival *arrival, uint64_t origin);
void arrivals_advance_clock(struct backbone *backbone, int64_t stamp);
bool arrivals_are_waiting(const struct backbone *backbone);
MUST_USE bool arrivals_pack(struct backbone *backbone, size_t room);
