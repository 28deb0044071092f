/* `apply`, `confirm`, `rollback` and `reopen`. */
#include "admin/commands.h"
#include "base/text.h"
#include "broker/acl.h"
#include "config/change.h"
#include "config/envelope.h"

/* What a request adds to its attachment: a header, a topic, a line and a signature. */
#define REQUEST_OVERHEAD 512

/* Of a pattern, we cannot tell. */
static bool may_be_operator(const struct policy *policy, struct bytes name)
{
    struct identity identity = {REALM_CERTIFICATE, ROLE_OPERATOR, name};
    struct acl_client who = acl_client_of(&policy->config, identity, BYTES_OF("admin"));

    return bytes_contain(name, '*') ||
           (!policy_objection(policy, &identity) &&
            acl_check(&policy->config, &who, ACL_PUBLISH, BYTES_OF(DESK_REQUEST_TOPIC)).allowed);
}

/* Why nobody could ever change this again, or NULL. What is less certain is left to the trial. */
static const char *certain_lockout(const struct revision *revision)
{
    const struct config *config = &revision->policy.config;

    if (config->limits.max_packet_bytes < revision->edition->blob.size + REQUEST_OVERHEAD)
        return "limits.max_packet_bytes is too small for a configuration, so none could be applied after it. Raise "
               "it, or put this one into an image";
    for (size_t i = 0; i < config->roles.operators.count; i++) {
        if (may_be_operator(&revision->policy, config->roles.operators.items[i]))
            return NULL;
    }
    return "it would lock every operator out. roles.operators must name one that is not revoked, and that the ACL "
           "lets publish to " DESK_REQUEST_TOPIC;
}

/* Lists the keys of this effect that differ from what runs, in the result and in its message. */
static void list_waiting(struct request *request, const struct config *config, enum config_effect effect,
                         struct writer *message)
{
    const char *lead = effect == CONFIG_AT_BOOT ? " Only after a reboot: " : " Only with a new image: ";
    size_t count = 0;

    json_begin_array(&request->out, effect == CONFIG_AT_BOOT ? "needs_reboot" : "needs_image");
    for (const struct config_key *key = config_schema.keys; key < config_schema.keys + config_schema.count; key++) {
        if (config_effect_of(key) != effect || !config_key_differs(key, config, &request->admin->host->rulebook.booted))
            continue;
        json_string(&request->out, NULL, key->name);
        write_format(message, "%s%s", count++ == 0 ? lead : ", ", key->name);
    }
    json_end_array(&request->out);
    write_format(message, "%s", count > 0 ? "." : "");
}

static void try_out(struct request *request, struct revision *revision)
{
    const struct config *config = revision->edition->config;
    uint32_t rollback_s = request->admin->host->rulebook.current->policy.config.admin.rollback_s;
    bool moves = revision->state.move != ACCESS_MOVE_NONE && request->admin->host->store_line->channel;
    char memory[JSON_FORMAT_MAX];
    struct writer message = writer_of(memory, sizeof memory);

    json_hex(&request->out, "fingerprint", fingerprint_of(config));
    json_unsigned(&request->out, "rollback_s", rollback_s);
    json_unsigned(&request->out, "boot_rollback_s", moves ? BOOT_TRIAL_FACTOR * config->admin.rollback_s : 0);
    write_format(&message, "Configuration %s is in force, on trial for %u s.", fingerprint_text(config).text,
                 rollback_s);
    list_waiting(request, config, CONFIG_AT_BOOT, &message);
    list_waiting(request, config, CONFIG_WITH_IMAGE, &message);
    amendment_start_trial(request, revision, writer_string(&message));
}

static void run_apply(struct request *request)
{
    struct rulebook *book = &request->admin->host->rulebook;
    struct env *env = request->admin->env;
    char memory[JSON_FORMAT_MAX];
    struct writer error = writer_of(memory, sizeof memory);
    struct access_state state = book->current->state;
    struct envelope envelope;
    struct edition *edition = NULL;
    struct revision *revision;
    const char *lockout;

    if (!amendment_may_begin_outside_trial(request))
        return;

    /* Decoding, the TLS server and the access state each take about one more copy. */
    if (!heap_can_spare(env->heap, 4 * request->attachment.size))
        write_format(&error, "there is too little memory");
    else if (envelope_open(request->attachment, &envelope, &error))
        edition = edition_create(book, env, envelope.blob, &error);
    if (!edition) {
        request_fail(request, "invalid", "nothing was changed: %s", writer_string(&error));
        return;
    }
    state.move = ACCESS_MOVE_NONE; /* one that failed is tried again */
    revision = revision_create(book, env, edition, state);
    edition_release(edition, env);
    lockout = revision ? certain_lockout(revision) : "there is too little memory";
    if (!lockout) {
        try_out(request, revision);
        return;
    }
    request_fail(request, revision ? "refused" : "no_memory", "nothing was changed: %s.", lockout);
    revision_free(revision, env);
}

static bool look_at_caller(struct errand *errand, struct site *site)
{
    struct request *request = request_of_errand(errand);
    bool *is_new = request->state;

    if (site->index == request->caller.edge)
        *is_new = edge_connection_is_new(site->edge, request->caller.handle);
    return true;
}

static void confirm(struct errand *errand)
{
    struct request *request = request_of_errand(errand);
    const struct config *config = &request->admin->host->rulebook.current->policy.config;
    uint8_t fingerprint[CONFIG_FINGERPRINT_SIZE];
    const bool *is_new = request->state;

    if (!amendment_may_begin(request))
        return;
    if (!text_parse_hex(request->words.items[0], fingerprint, sizeof fingerprint))
        request_fail(request, "usage", "a fingerprint is 64 hexadecimal digits, as `apply` gives it");
    else if (!bytes_equal(BYTES(fingerprint, sizeof fingerprint), fingerprint_of(config)))
        request_fail(request, "not_found", "that configuration was not applied, or was rolled back. In force is %s.",
                     fingerprint_text(config).text);
    else if (request->admin->amendments.fallback && !*is_new)
        request_fail(request, "refused",
                     "this connection is older than the change, so it proves nothing. Confirm over a new one.");
    else
        amendment_confirm(request);
}

static void run_confirm(struct request *request)
{
    if (request_state(request, sizeof(bool)))
        request_send_errand(request, look_at_caller, confirm);
}

static void run_rollback(struct request *request)
{
    if (!amendment_may_begin(request))
        return;
    if (request->admin->amendments.fallback)
        amendment_roll_back(request);
    else
        request_fail(request, "not_found", "no configuration is on trial. To go back to an earlier one, apply it.");
}

static void run_reopen(struct request *request)
{
    struct draft draft = amendment_draft(request);
    bool was_closed = draft.state.operators_only;

    if (!amendment_may_begin(request))
        return;
    draft.state.operators_only = false;
    amendment_enact(request, &draft, AMENDMENT_GRANTS, "The broker %s all who have the right.",
                    was_closed ? "again admits" : "already admits");
}

const struct command apply_commands[] = {
    {"apply", "", "puts the attached configuration in force, on trial", .takes_attachment = true, .changes = true,
     .run = run_apply},
    {"confirm", "FINGERPRINT", "keeps the configuration that is on trial; only over a new connection", .least_words = 1,
     .most_words = 1, .changes = true, .run = run_confirm},
    {"rollback", "", "takes back the configuration that is on trial", .changes = true, .run = run_rollback},
    {"reopen", "", "admits clients again after the access state was lost", .changes = true, .run = run_reopen},
    {0},
};
