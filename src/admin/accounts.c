/* `account-add`, `account-remove` and `accounts`. */
#include "admin/commands.h"
#include "admin/names.h"
#include "base/text.h"
#include "base/utf8.h"
#include "crypto/password.h"

#define HASH_MAX_BYTES 512

/* An entry that removes the account, for the caller to fill in. False if it has failed the request. */
static bool take_account(struct request *request, struct access_entry *out)
{
    const struct revision *revision = request_revision(request);
    struct bytes name = request->words.items[0];

    if (name.size == 0 || name.size > IDENTITY_NAME_MAX || !utf8_is_text(name)) {
        request_fail(request, "usage", "an account's name has 1 to 255 bytes of UTF-8");
        return false;
    }
    *out = (struct access_entry){
        .kind = ACCESS_ACCOUNT,
        .digest = access_name_digest(&revision->state.key, REALM_LOGIN, name),
        .unix_time_s = MAX(request->admin->env->unix_time_s, 0),
        .realm = REALM_LOGIN,
        .name = name,
        .overridden = access_login_digest(config_find_user(revision->edition->config, name)),
    };
    return amendment_may_begin_outside_trial(request);
}

static bool takes_logins(const struct config *config)
{
    return config->tls.password_login ||
           ((config->plain.enabled || config->websocket.enabled) && config->plain.auth == PLAIN_AUTH_PASSWORD);
}

static void run_add(struct request *request)
{
    const struct config *config = &request_revision(request)->policy.config;
    struct bytes role = request->words.items[1];
    struct bytes hash = text_trim(request->attachment);
    struct draft draft = amendment_draft(request);
    struct access_entry entry;
    bool existed;

    if (!bytes_equal(role, BYTES_OF("device")) && !bytes_equal(role, BYTES_OF("service"))) {
        request_fail(request, "usage", "an account's role is device or service. Only a certificate makes an operator.");
        return;
    }
    if (hash.size > HASH_MAX_BYTES || password_hash_cost(hash) == 0) {
        request_fail(request, "invalid", "the attachment must be a password's hash, as `keelmq user add` writes it");
        return;
    }
    if (!take_account(request, &entry))
        return;
    entry.password_hash = hash;
    entry.role = bytes_equal(role, BYTES_OF("device")) ? ROLE_DEVICE : ROLE_SERVICE;
    existed = config_find_user(config, entry.name) != NULL;
    access_state_put(&draft.scratch, &draft.state, &entry);
    amendment_enact(request, &draft, existed ? AMENDMENT_RESTRICTS : AMENDMENT_GRANTS, "%s the account %.*s.%s",
                    existed ? "Replaced" : "Added", BYTES_ARG(entry.name),
                    takes_logins(config) ? "" : " No port takes logins yet: see tls.password_login and [plain].");
}

static void run_remove(struct request *request)
{
    struct draft draft = amendment_draft(request);
    struct access_entry entry;

    if (!take_account(request, &entry))
        return;
    if (!config_find_user(&request_revision(request)->policy.config, entry.name) &&
        !request->admin->amendments.is_unsaved) {
        request_fail(request, "not_found", "there is no account \"%.*s\"", BYTES_ARG(entry.name));
        return;
    }
    if (entry.overridden != 0)
        access_state_put(&draft.scratch, &draft.state, &entry);
    else
        access_state_remove(&draft.scratch, &draft.state, entry.kind, entry.digest);
    amendment_enact(request, &draft, AMENDMENT_RESTRICTS, "Removed the account %.*s.", BYTES_ARG(entry.name));
}

static void run_accounts(struct request *request)
{
    const struct revision *revision = request_revision(request);
    struct config_user_list users = revision->policy.config.user;
    struct writer *out = &request->out;
    uint64_t next = 0;

    if (!request_number_option(request, "--after", UINT32_MAX, &next))
        return;
    json_begin_array(out, "accounts");
    for (size_t rows = 0; next < users.count && !request_page_is_full(request, rows); rows++) {
        const struct config_user *user = &users.items[next++];
        const struct config_user *configured = config_find_user(revision->edition->config, user->name);

        json_begin_object(out, NULL);
        json_bytes(out, "name", user->name);
        json_string(out, "role", role_name(user->role));
        json_string(out, "from",
                    access_login_digest(configured) == access_login_digest(user) ? "configuration" : "live");
        json_end_object(out);
    }
    request_finish_page(request, next < users.count, next);
}

const struct command account_commands[] = {
    {"account-add", "NAME device|service", "adds or replaces a login, with the attached hash of its password",
     .least_words = 2, .most_words = 2, .takes_attachment = true, .changes = true, .run = run_add},
    {"account-remove", "NAME", "removes a login, even one of the configuration", .least_words = 1, .most_words = 1,
     .changes = true, .run = run_remove},
    {"accounts", "[--after CURSOR]", "lists the logins", .run = run_accounts},
    {0},
};
