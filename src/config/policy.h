/* The rules in force: a configuration and the access state, boiled down for look-up.
 *
 * A policy never changes, and all cores share it. To change the rules is to make another, and hand it to each core.
 */
#pragma once

#include "config/access_state.h"

struct policy {
    struct config config; /* with the live accounts among its users */
    bool operators_only;
    struct hash_key key;
    struct digests revoked_names;
    struct digests revoked_certificates;
    struct digests holders;    /* the names on the revoked certificates */
    int64_t holders_changed_s; /* when the last of those was revoked */
    struct digests allowed;
    struct digests logins; /* access_login_digest of each user */
};

/* The state has no lapsed accounts. The result borrows from it, from what `config` points to, and from the arena.
 * False without memory. */
MUST_USE bool policy_build(struct arena *arena, const struct config *config, const struct access_state *state,
                           struct policy *out);

/* Why a client that has proved who it is may not be here, or NULL if it may. A NULL policy objects to nobody. */
const char *policy_objection(const struct policy *policy, const struct identity *identity);

/* The role that it would have if it connected now. */
enum role policy_role_of(const struct config *config, const struct identity *identity);

/* A will that has outlasted its connection has only a name. Whether that may have come with a revoked certificate. */
bool policy_has_holder(const struct policy *policy, const struct identity *identity);
