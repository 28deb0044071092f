/* A connection, as the broker knows it.
 *
 * A client that has ended sends and is sent nothing more. It stays until the edge has been told and
 * its held packets have been taken; only then does its session learn of the end, and publish the will.
 * Nothing but client_serve frees a client, so all else may end one and go on using it.
 */
#pragma once

#include "base/buffer.h"
#include "broker/pace.h"
#include "broker/receipts.h"
#include "broker/spool.h"

/* What the edge said of a client, until its CONNECT has been taken. */
struct arrival {
    struct client *client;
    struct link in_line; /* while its CONNECT waits for a takeover */
    uint32_t session_hash;
    struct endpoint peer;
    struct identity identity;
    uint8_t name[];
};

/* All that an idle client does not need. */
struct activity {
    struct client *client;
    struct link runnable;
    struct timer timer;
    bool retrying;             /* the timer is for something that found no memory */
    struct spool held;         /* packets that wait to be taken */
    struct buffer replies;     /* packets that wait for the window */
    struct message *streaming; /* whose PUBLISH has been sent in part, or NULL */
    size_t unstreamed_bytes;
    struct receipts receipts;
    struct pace pace;
};

struct client {
    union {
        struct arrival *arrival;
        struct session *session; /* once accepted */
    };
    struct activity *activity;
    uint32_t slot;
    uint32_t sent_bytes;  /* for which the edge has given no credit */
    uint32_t taken_bytes; /* for which we have given none */
    uint32_t max_packet_bytes : 29;
    bool hurried : 1;     /* a new connection waits for it to go, so it waits for nothing */
    bool has_connack : 1; /* one is sent or on its way; without memory for it, an accepted client has none */
    uint16_t generation;
    uint16_t receive_maximum;
    uint16_t alias_maximum; /* of those that we may send */
    uint16_t edge : 7;
    uint16_t version : 3;
    bool accepted : 1;
    bool bridge : 1;
    bool wants_reason_strings : 1;
    bool may_set_expiry : 1;
    bool ended : 1;
    bool listed : 1; /* it has its slot: the edge has not been told of the end */
    int64_t stamp[]; /* one with a backbone: when it connected (relay.h) */
};

_Static_assert(MAX_CORES < 1 << 7, "the numbers of the cores' edges and of the bridges' fit their field");

static inline struct handle client_handle(const struct client *client)
{
    return (struct handle){client->slot, client->generation};
}

static inline struct channel *client_channel(const struct broker *broker, const struct client *client)
{
    return broker->edges[client->edge].channel;
}

static inline bool session_is_online(const struct session *session)
{
    return session->client && !session->client->ended;
}

/* Whether what it has sent is still to be taken. A client that only went away need not have waited for its CONNACK. */
static inline bool client_is_heard(const struct client *client)
{
    return client->accepted || !client->ended || link_is_listed(&client->arrival->in_line);
}

static inline bool client_has_receipts(const struct client *client)
{
    return client->activity && buffer_size(&client->activity->receipts.packets) > 0;
}

/* Takes a NOTE_OPEN for a free slot. False without memory. */
MUST_USE bool client_open(struct broker *broker, unsigned edge, const struct note *note);

/* Makes sure that it has an activity, which lasts at least until it is next served. False without memory. */
MUST_USE bool client_activate(struct broker *broker, struct client *client);

/* Has it served: in this turn or the next, no later than `deadline`, or when there may be memory again. */
void client_wake(struct broker *broker, struct client *client);
void client_wake_at(struct broker *broker, struct client *client, struct instant deadline);
void client_retry(struct broker *broker, struct client *client);

/* Does all that can be done for it now. False if it has been freed. */
bool client_serve(struct broker *broker, struct client *client);

/* The next four end it. Unless it is being served, the caller then serves or wakes it. */

/* From our side: counts, logs, and tells the client why. `detail` may be NULL. Returns STEP_STOP. */
enum step client_close(struct broker *broker, struct client *client, enum mqtt_reason reason, const char *detail);

/* After its DISCONNECT. */
void client_leave(struct broker *broker, struct client *client);

/* Its peer has closed without a DISCONNECT, and may still read the replies so far. */
void client_hang_up(struct broker *broker, struct client *client);

/* Because the edge has. */
void client_lose(struct broker *broker, struct client *client);

/* For broker_destroy: frees it, and tells nobody. */
void client_destroy(struct broker *broker, struct client *client);
