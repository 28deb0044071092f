/* What an operator's commands may see of the broker, and do to it. None of it may be called from inside a packet. */
#pragma once

#include "base/store_notes.h"
#include "broker/desk.h"
#include "broker/subscriptions.h"

/* The one in force. It is borrowed for the turn. */
const struct config *survey_config(const struct broker *broker);

/* False without a disk. */
bool survey_store(const struct broker *broker, struct store_status *status);

enum survey_fate {
    SURVEY_STORED, /* or there is no disk to wait for */
    SURVEY_PENDING,
    SURVEY_LOST,
};

/* Stands for all that has changed so far. */
uint64_t survey_ticket(struct broker *broker);
enum survey_fate survey_fate_of(const struct broker *broker, uint64_t ticket);

/* A walk over all sessions goes bucket by bucket, from cursor 0 until it is 0 again. It may pause for any time, and
 * still meets each session that lasts throughout; some twice, if half of the others have gone meanwhile. */
struct session;

struct session *survey_first_session(const struct broker *broker, uint32_t cursor);
struct session *survey_next_session(const struct session *session);
uint32_t survey_next_cursor(const struct broker *broker, uint32_t cursor);

/* It borrows from the session. */
struct session_view {
    struct identity identity;
    struct bytes client_id;
    uint32_t expiry_s;
    bool is_stored;
    bool has_will;
    uint32_t subscriptions;
    uint32_t queued;
    uint64_t queued_bytes;
    uint32_t in_flight;

    bool is_online; /* then the rest applies */
    struct caller connection;
    enum mqtt_version version;
    bool is_lagging;
    bool is_paused;
};

struct session_view survey_session(const struct session *session);

const struct subscription_set *survey_subscriptions(const struct session *session);

/* For one that is online. It changes no bucket. */
void survey_kick(struct broker *broker, struct session *session);

/* Ends the session, and its connection first. False if it is still there, to be tried again in the next turn.
 * Either way, its bucket must be read afresh. */
bool survey_end_session(struct broker *broker, struct session *session);

/* For the scans of retained.h. */
struct retained *survey_retained(struct broker *broker);

/* False, with nothing changed, without memory. */
MUST_USE bool survey_delete_retained(struct broker *broker, struct bytes topic);
