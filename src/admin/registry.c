/* `registry`, `allow` and `disallow`. */
#include "admin/commands.h"
#include "admin/names.h"
#include "broker/devices.h"

static void write_seen(struct writer *out, const char *key, int64_t unix_time_s)
{
    if (unix_time_s > 0)
        json_date(out, key, unix_time_s);
    else
        json_null(out, key);
}

static void write_row(void *context, const struct sighting *sighting)
{
    struct request *request = context;
    const struct policy *policy = &request_revision(request)->policy;
    uint64_t digest = access_name_digest(&policy->key, sighting->realm, sighting->name);
    struct writer *out = &request->out;

    json_begin_object(out, NULL);
    json_format(out, "name", "%s%.*s", realm_prefix(sighting->realm), BYTES_ARG(sighting->name));
    write_seen(out, "first_seen", sighting->first_seen_s);
    write_seen(out, "last_seen", sighting->last_seen_s);
    json_bool(out, "allowed", digests_have(policy->allowed, digest));
    json_bool(out, "revoked", digests_have(policy->revoked_names, digest));
    json_end_object(out);
}

static void begin_list(struct request *request)
{
    const struct policy *policy = &request_revision(request)->policy;

    json_string(&request->out, "mode", policy->config.registry.mode == REGISTRY_OPEN ? "open" : "allowlist");
    json_unsigned(&request->out, "allowed", digests_count(policy->allowed));
    json_begin_array(&request->out, "registry");
}

static void show_one(struct request *request)
{
    struct sighting sighting;
    struct name name;

    if (!name_parse(request, request->words.items[0], &name))
        return;
    if (!devices_find(request->admin->broker, name.realm, name_bytes(&name), &sighting))
        sighting = (struct sighting){.realm = name.realm, .name = name_bytes(&name)};
    begin_list(request);
    write_row(request, &sighting);
    request_finish_page(request, false, 0);
}

static void show_all(struct request *request)
{
    struct broker *broker = request->admin->broker;
    uint64_t chain = 0;

    if (!request_number_option(request, "--after", UINT32_MAX, &chain))
        return;
    begin_list(request);
    for (size_t rows = 0; chain < devices_chain_count(broker) && !request_page_is_full(request, rows); chain++)
        rows += devices_visit_chain(broker, (uint32_t)chain, write_row, request);
    request_finish_page(request, chain < devices_chain_count(broker), chain);
}

static void run_registry(struct request *request)
{
    if (request->words.count > 0)
        show_one(request);
    else if (devices_are_kept(request->admin->broker))
        show_all(request);
    else
        request_fail(request, "not_found", "the registry is kept only with a disk. `registry NAME` works without.");
}

static void change_allowlist(struct request *request, bool allows)
{
    bool is_open = request_revision(request)->policy.config.registry.mode == REGISTRY_OPEN;
    struct draft draft = amendment_draft(request);
    size_t before = digests_count(draft.state.allowed);
    uint64_t digests[WORDS_MAX];
    struct digests named;
    size_t after;
    size_t changed;

    for (size_t i = 0; i < request->words.count; i++) {
        struct name name;

        if (!name_parse(request, request->words.items[i], &name))
            return;
        digests[i] = name.digest;
    }
    if (!amendment_may_begin(request))
        return;
    named = digests_of(&draft.scratch, digests, request->words.count);
    draft.state.allowed = (allows ? digests_with : digests_without)(&draft.scratch, draft.state.allowed, named);
    after = digests_count(draft.state.allowed);
    changed = allows ? after - before : before - after;
    json_unsigned(&request->out, "changed", changed);
    json_unsigned(&request->out, "allowed", after);
    amendment_enact(request, &draft, allows || is_open ? AMENDMENT_GRANTS : AMENDMENT_RESTRICTS,
                    "%s %zu name%s. The allowlist has %zu%s.", allows ? "Added" : "Removed", changed,
                    changed == 1 ? "" : "s", after, is_open ? ", and no effect while registry.mode is \"open\"" : "");
}

static void run_allow(struct request *request)
{
    change_allowlist(request, true);
}

static void run_disallow(struct request *request)
{
    change_allowlist(request, false);
}

const struct command registry_commands[] = {
    {"registry", "[NAME] [--after CURSOR]", "when each name was first and last seen", .most_words = 1,
     .run = run_registry},
    {"allow", "NAME...", "adds names to the allowlist", .least_words = 1, .most_words = WORDS_MAX, .changes = true,
     .run = run_allow},
    {"disallow", "NAME...", "takes names off the allowlist", .least_words = 1, .most_words = WORDS_MAX, .changes = true,
     .run = run_disallow},
    {0},
};
