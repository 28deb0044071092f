/* Who may publish and subscribe to what. docs/acl.md has the rules.
 *
 * A verdict depends only on the configuration and the client's names. Nothing here allocates or
 * keeps state, so `keelmq config check` gets the broker's own answers with no broker.
 */
#pragma once

#include "config/config.h"

/* The session that holds a backbone's queue (relay.h). No bridge can have this name. */
#define RELAY_NAME BYTES_OF("$backbone")

static inline bool identity_is_relay(const struct identity *identity)
{
    return identity->realm == REALM_BRIDGE && bytes_equal(identity->name, RELAY_NAME);
}

enum acl_action {
    ACL_PUBLISH,   /* to a topic name; a will too */
    ACL_SUBSCRIBE, /* to a filter, without any "$share/GROUP/" */
    ACL_RECEIVE,   /* a message on a topic name, through a screened subscription */
};

struct acl_client {
    struct identity identity;
    struct bytes client_id; /* if empty, a rule with {client} grants nothing */
    uint32_t selection;     /* from acl_select */
};

/* Notes which [[acl]] rules are for an identity, so that each check can skip the others. */
uint32_t acl_select(const struct config *config, const struct identity *identity);

static inline struct acl_client acl_client_of(const struct config *config, struct identity identity,
                                              struct bytes client_id)
{
    return (struct acl_client){identity, client_id, acl_select(config, &identity)};
}

enum acl_cause {
    ACL_NO_RULE,
    ACL_OPERATORS_ONLY,
    ACL_DENY_RULE,
    ACL_GRANT_RULE,
    ACL_DEFAULT_RULE,
};

struct acl_verdict {
    bool allowed;  /* a SUBSCRIBE may be allowed against its cause, by access.accept_any_filter */
    bool screened; /* a subscription of which each message needs ACL_RECEIVE */
    enum acl_cause cause;
    size_t rule;         /* the index of the [[acl]] rule that decides */
    struct bytes filter; /* the filter that decides, as it was written */
};

/* `topic` is a valid name or filter (mqtt/topic.h). */
struct acl_verdict acl_check(const struct config *config, const struct acl_client *client, enum acl_action action,
                             struct bytes topic);

/* Whether a bridge subscribes to exactly this filter on our broker. */
bool acl_bridge_has_filter(const struct config *config, struct bytes name, struct bytes filter);

/* Whether a filter of the configuration matches a topic name, with the client's names for {id} and {client}. */
bool acl_filter_matches(const struct acl_client *client, struct bytes filter, struct bytes topic);

/* One line, with no newline, such as: allowed by [[acl]] rule 2 (who = "role:device"), through "site/{id}/#" */
void acl_explain(struct writer *out, const struct config *config, const struct acl_client *client,
                 const struct acl_verdict *verdict);
