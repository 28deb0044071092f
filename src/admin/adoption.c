#include "admin/adoption.h"

#include "admin/state.h"

static struct admin *admin_of(struct registrar *registrar)
{
    return CONTAINER_OF(registrar, struct admin, registrar);
}

static const struct access_state *state_in_force(struct registrar *registrar)
{
    return &admin_of(registrar)->host->rulebook.current->state;
}

static void report(struct admin *admin, const struct revocation *revocation)
{
    if (log_limit_allows(&admin->log_limit, admin->env->log, admin->env->now))
        log_info(admin->env->log, "access: by the backbone, %s%s%.*s is %s",
                 revocation->kind == ACCESS_REVOKED_CERTIFICATE ? "a certificate of " : "",
                 realm_prefix(revocation->realm), revocation->name_size, (const char *)revocation->name,
                 revocation->is_lifted ? "not revoked" : "revoked");
}

static bool adopt(struct registrar *registrar, const struct revocation *list, size_t count)
{
    struct admin *admin = admin_of(registrar);
    struct draft draft = {.state = *state_in_force(registrar), .scratch.heap = admin->env->heap};
    enum amendment_start start;

    if (admin->amendments.is_under_way)
        return false;
    if (!revocations_apply(&draft.scratch, &draft.state, list, count)) {
        arena_clear(&draft.scratch);
        return amendment_is_saved(admin);
    }
    start = amendment_adopt(admin, &draft);
    if (start == AMENDMENT_TOO_LARGE)
        log_error(admin->env->log,
                  "access: %zu revocations from the backbone are NOT in force here, since the access state is full. "
                  "Shorten the allowlist or the accounts, and revoke them again.",
                  count);
    for (size_t i = 0; i < count && start == AMENDMENT_BEGUN; i++)
        report(admin, &list[i]);
    return start == AMENDMENT_TOO_LARGE;
}

struct registrar *admin_registrar(struct admin *admin)
{
    admin->registrar = (struct registrar){state_in_force, adopt};
    return &admin->registrar;
}
