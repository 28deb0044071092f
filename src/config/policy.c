#include "config/policy.h"

#include "base/order.h"

enum pick {
    PICK_OWN_DIGEST,
    PICK_NAME_DIGEST,
};

static struct digests collect(struct arena *arena, const struct access_state *state, enum access_kind kind,
                              enum pick pick)
{
    struct arena scratch = {.heap = arena->heap};
    uint64_t *values = arena_alloc(&scratch, state->entries.count, sizeof *values);
    struct digests set;
    size_t count = 0;

    for (size_t i = 0; values && i < state->entries.count; i++) {
        const struct access_entry *entry = &state->entries.items[i];

        if (entry->kind == kind)
            values[count++] =
                pick == PICK_OWN_DIGEST ? entry->digest : access_name_digest(&state->key, entry->realm, entry->name);
    }
    set = digests_of(arena, values, count);
    arena->failed |= scratch.failed;
    arena_clear(&scratch);
    return set;
}

static int compare_users(const void *a, const void *b)
{
    return order_of_bytes(((const struct config_user *)a)->name, ((const struct config_user *)b)->name);
}

/* `out` has room for all users and all entries. Returns how many it was given. */
static size_t gather_users(struct arena *scratch, const struct config *config, const struct access_state *state,
                           struct config_user *out)
{
    struct digests overridden = collect(scratch, state, ACCESS_ACCOUNT, PICK_OWN_DIGEST);
    size_t count = 0;

    for (size_t i = 0; i < config->user.count; i++) {
        if (!digests_have(overridden, access_name_digest(&state->key, REALM_LOGIN, config->user.items[i].name)))
            out[count++] = config->user.items[i];
    }
    for (size_t i = 0; i < state->entries.count; i++) {
        const struct access_entry *entry = &state->entries.items[i];

        if (entry->password_hash.size > 0)
            out[count++] = (struct config_user){entry->name, entry->password_hash, entry->role};
    }
    return count;
}

static void merge_users(struct arena *arena, const struct access_state *state, struct policy *policy)
{
    struct arena scratch = {.heap = arena->heap};
    size_t most = policy->config.user.count + state->entries.count;
    struct config_user *gathered = arena_alloc(&scratch, most, sizeof *gathered);
    size_t count = gathered ? gather_users(&scratch, &policy->config, state, gathered) : 0;
    const void **order = arena_alloc(&scratch, count, sizeof *order);
    uint64_t *logins = arena_alloc(&scratch, count, sizeof *logins);
    struct config_user *users = arena_alloc(arena, count, sizeof *users);

    if (order && logins && users) {
        for (size_t i = 0; i < count; i++)
            order[i] = &gathered[i];
        order_sort(order, count, compare_users);
        for (size_t i = 0; i < count; i++) {
            users[i] = *(const struct config_user *)order[i];
            logins[i] = access_login_digest(&users[i]);
        }
        policy->config.user = (struct config_user_list){users, count};
        policy->logins = digests_of(arena, logins, count);
    }
    arena->failed |= scratch.failed;
    arena_clear(&scratch);
}

bool policy_build(struct arena *arena, const struct config *config, const struct access_state *state,
                  struct policy *out)
{
    *out = (struct policy){
        .config = *config,
        .operators_only = state->operators_only,
        .key = state->key,
        .revoked_names = collect(arena, state, ACCESS_REVOKED_NAME, PICK_OWN_DIGEST),
        .revoked_certificates = collect(arena, state, ACCESS_REVOKED_CERTIFICATE, PICK_OWN_DIGEST),
        .holders = collect(arena, state, ACCESS_REVOKED_CERTIFICATE, PICK_NAME_DIGEST),
        .allowed = state->allowed,
    };
    for (size_t i = 0; i < state->entries.count; i++) {
        if (state->entries.items[i].kind == ACCESS_REVOKED_CERTIFICATE)
            out->holders_changed_s = MAX(out->holders_changed_s, state->entries.items[i].unix_time_s);
    }
    merge_users(arena, state, out);
    return !arena->failed;
}

enum role policy_role_of(const struct config *config, const struct identity *identity)
{
    const struct config_user *user;

    if (identity->role == ROLE_PLAIN)
        return ROLE_PLAIN;
    if (identity->realm == REALM_BRIDGE)
        return ROLE_SERVICE;
    if (identity->realm == REALM_CERTIFICATE)
        return config_certificate_role(config, identity->name);
    user = config_find_user(config, identity->name);
    return user ? user->role : ROLE_DEVICE;
}

static bool is_listed(const struct policy *policy, struct digests names, const struct identity *identity)
{
    return digests_count(names) > 0 &&
           digests_have(names, access_name_digest(&policy->key, identity->realm, identity->name));
}

const char *policy_objection(const struct policy *policy, const struct identity *identity)
{
    static const enum realm plain_realms[] = {
        [PLAIN_AUTH_PASSWORD] = REALM_LOGIN,
        [PLAIN_AUTH_ANONYMOUS] = REALM_ANONYMOUS,
        [PLAIN_AUTH_IP] = REALM_ADDRESS,
    };

    if (!policy || identity->realm == REALM_BRIDGE)
        return NULL;
    if (is_listed(policy, policy->revoked_names, identity))
        return "it is revoked";
    if (identity->realm == REALM_LOGIN && !config_find_user(&policy->config, identity->name))
        return "its account is removed";
    if (identity->role != policy_role_of(&policy->config, identity))
        return "its role has changed";
    if (identity->role == ROLE_PLAIN && identity->realm != plain_realms[policy->config.plain.auth])
        return "plain.auth has changed";
    if (identity->role == ROLE_OPERATOR)
        return NULL;
    if (policy->operators_only)
        return "only operators are admitted, since the access state was lost";
    if (policy->config.registry.mode == REGISTRY_ALLOWLIST && !is_listed(policy, policy->allowed, identity))
        return "it is not on the allowlist";
    return NULL;
}

bool policy_has_holder(const struct policy *policy, const struct identity *identity)
{
    return policy && is_listed(policy, policy->holders, identity);
}
