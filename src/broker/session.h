/* Sessions: what a client id of one identity has, with or without a connection (section 4.1).
 *
 * The broker's table owns them. All that an idle session does not need is in blocks of its own.
 */
#pragma once

#include "broker/acl.h"
#include "broker/message.h"
#include "broker/state.h"
#include "broker/subscriptions.h"
#include "config/bridges.h"

/* What is to happen when the connection has ended. It is made beforehand, so that ending cannot fail. */
struct departure {
    struct timer timer;
    struct session *session;
    struct message *will; /* may be NULL */
    struct instant left;  /* when the connection ended */
    uint32_t will_delay_s;
    uint32_t will_expiry_s;
    bool will_expires;
    bool is_restored; /* its will is from an earlier boot */
};

struct session {
    struct table_link link;
    struct client *client;       /* NULL while there is no connection */
    struct outbox *outbox;       /* NULL while no message is queued or in flight */
    struct departure *departure; /* NULL without a will and an expiry to wait for */
    struct subscription_set subscriptions;
    uint32_t expiry_s; /* 0: it ends with its connection */
    uint32_t acl_selection;
    uint32_t target_index; /* the router's */
    uint16_t last_packet_id;
    uint16_t client_id_size;
    uint8_t name_size;
    uint8_t realm : 3;
    uint8_t role : 3;
    bool id_is_name : 1;
    bool has_ledger : 1; /* in front of it; see ledger.h */
    uint8_t names[];     /* the identity's, then the client id unless it is the same */
};

/* What the store keeps of a session. */
enum session_keeping {
    SESSION_UNSTORED,
    SESSION_WILL_STORED,
    SESSION_STORED,
};

/* NULL if it has none. */
static inline struct message *session_will(const struct session *session)
{
    return session->departure ? session->departure->will : NULL;
}

static inline struct acl_client session_who(const struct session *session)
{
    return (struct acl_client){
        .identity = {session->realm, session->role, BYTES(session->names, session->name_size)},
        .client_id = BYTES(session->names + (session->id_is_name ? 0 : session->name_size), session->client_id_size),
        .selection = session->acl_selection,
    };
}

static inline const struct config_role_limits *identity_limits(const struct config *config,
                                                               const struct identity *identity)
{
    const struct config_bridge *bridge;

    if (LIKELY(identity->realm != REALM_BRIDGE))
        return &config->limits.role[identity->role];
    if (identity_is_relay(identity))
        return &config->backbone.limits;
    bridge = config_find_bridge(config, identity->name);
    return bridge ? &bridge->limits : &config->limits.role[identity->role];
}

static inline const struct config_role_limits *session_limits(const struct broker *broker,
                                                              const struct session *session)
{
    struct identity identity = session_who(session).identity;

    return identity_limits(broker->config, &identity);
}

void sessions_init(struct broker *broker);

/* Frees them all, with the clients that they still have, and publishes no will. */
void sessions_clear(struct broker *broker);

/* Does one piece of work: a will, an expiry, or freeing part of a session. False if there is none. */
bool sessions_step(struct broker *broker);

uint32_t session_hash(const struct broker *broker, const struct acl_client *who);
bool session_is(const struct session *session, const struct acl_client *who);
struct session *session_find(struct broker *broker, const struct acl_client *who);

/* NULL without memory. It has an expiry of 0, and may share its key with one that is about to be discarded. */
MUST_USE struct session *session_create(struct broker *broker, const struct acl_client *who,
                                        enum session_keeping keeping);

/* It has no client. A will that it still has is forgotten. */
void session_discard(struct broker *broker, struct session *session);

/* For one that is no longer in the broker's table. */
void session_start_freeing(struct broker *broker, struct session *session);

/* The expiry that a client gets when it asks for `wanted_s`. */
uint32_t session_allowed_expiry_s(const struct broker *broker, const struct identity *identity, uint32_t wanted_s);

static inline bool session_expiry_needs_timer(uint32_t expiry_s)
{
    return expiry_s != 0 && expiry_s != MQTT_SESSION_NEVER_EXPIRES;
}

/* Accepts NULL. */
void departure_free(struct broker *broker, struct departure *departure);

/* Gives the session a connection, and a departure (or NULL) in place of the one it had. */
void session_attach(struct broker *broker, struct session *session, struct client *client, uint32_t expiry_s,
                    struct departure *departure);

/* False without memory. */
MUST_USE bool session_set_expiry(struct broker *broker, struct session *session, uint32_t expiry_s);

void session_forget_will(struct broker *broker, struct session *session);

/* The connection has ended. This publishes the will or starts its delay, and may discard the session. */
void session_detach(struct broker *broker, struct session *session);

/* For a session without a connection: publishes its will if that is due, or if the session is `ending`.
 * False if that must be tried again, for lack of memory. */
MUST_USE bool session_settle_will(struct broker *broker, struct session *session, bool ending);

/* For a session without a connection. It can be so while its timer has yet to run. */
bool session_has_expired(const struct broker *broker, const struct session *session);
