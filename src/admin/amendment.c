#include "admin/amendment.h"

#include "admin/command.h"
#include "broker/relay.h"
#include "broker/rights.h"
#include "store/access.h"
#include "tls/trust.h"

#define SAVE_AGAIN_S 5

static struct admin *admin_of(struct errand *errand)
{
    return CONTAINER_OF(errand, struct admin, amendments.errand);
}

static struct rulebook *book_of(const struct admin *admin)
{
    return &admin->host->rulebook;
}

static void send_round(struct admin *admin, bool (*visit)(struct errand *errand, struct site *site),
                       void (*done)(struct errand *errand))
{
    admin->amendments.errand = (struct errand){.visit = visit, .done = done};
    errand_start(&admin->host->errands, &admin->amendments.errand);
}

PRINTF(3, 0)
static void begin_list(struct admin *admin, struct request *request, const char *format, va_list arguments)
{
    struct amendments *own = &admin->amendments;
    struct writer message;

    *own = (struct amendments){
        .fallback = own->fallback,
        .trial_ends = own->trial_ends,
        .is_unsaved = own->is_unsaved,
        .save_again = own->save_again,
        .is_under_way = true,
        .request = request,
    };
    message = writer_of(own->message, sizeof own->message);
    write_format_list(&message, format, arguments);
    writer_string(&message);
}

PRINTF(3, 4) static void begin(struct admin *admin, struct request *request, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    begin_list(admin, request, format, arguments);
    va_end(arguments);
}

/* Returns the request, for the caller to end. */
static struct request *end(struct admin *admin)
{
    admin->amendments.is_under_way = false;
    return admin->amendments.request;
}

static void succeed(struct admin *admin)
{
    const struct amendments *own = &admin->amendments;
    struct request *request = end(admin);
    unsigned long long closed = own->reviews ? own->review.closed + rights_count_closed(admin->broker) : 0;
    bool has_disk = admin->host->store_line->channel != NULL;
    char memory[JSON_FORMAT_MAX + 128];
    struct writer message = writer_of(memory, sizeof memory);

    write_format(&message, "%s", own->message);
    if (closed > 0)
        write_format(&message, " Closed %llu connection%s.", closed, closed == 1 ? "" : "s");
    if (!has_disk)
        write_format(&message, " NOT DURABLE: there is no disk, so this lasts until the broker stops.");
    log_line(admin->env->log, request ? LOG_INFO : LOG_WARNING, "access: %s", writer_string(&message));
    if (!request)
        return;
    if (own->is_unshared) {
        request_fail(request, "no_memory", "it is in force here, but NOT on the other nodes. Run the command again.");
        return;
    }
    json_bool(&request->out, "durable", has_disk && own->has_saved);
    json_unsigned(&request->out, "closed", closed);
    json_string(&request->out, "message", writer_string(&message));
    if (own->revocation.kind)
        request_finish_when_stored(request);
    else
        request_finish(request);
}

/* A core's spare is of the edition that is not in force: one that was refused, rolled back or replaced. */
static bool drop_spare(struct errand *errand, struct site *site)
{
    (void)errand;
    tls_core_drop_spare(site->tls);
    return true;
}

static void free_outgoing(struct admin *admin)
{
    revision_free(admin->amendments.outgoing, admin->env);
    admin->amendments.outgoing = NULL;
}

static void spares_dropped(struct errand *errand)
{
    struct admin *admin = admin_of(errand);

    free_outgoing(admin);
    if (admin->amendments.has_failed)
        request_fail(end(admin), "invalid", "nothing was changed: %s", admin->amendments.message);
    else
        succeed(admin);
}

static void saved(struct store_call *call, enum call_result result, struct bytes reply)
{
    struct admin *admin = CONTAINER_OF(call, struct admin, amendments.call);
    struct amendments *own = &admin->amendments;

    own->is_unsaved = result != CALL_OK;
    own->has_saved = !own->is_unsaved;
    if (own->is_unsaved && !own->request) {
        end(admin);
        own->save_again = instant_plus_s(admin->env->now, SAVE_AGAIN_S);
        log_error(admin->env->log, "access: the backbone's revocations are in force, but NOT DURABLE. %.*s",
                  BYTES_ARG(reply));
    } else if (own->is_unsaved) {
        request_fail(end(admin), "store", "it is in force, but NOT DURABLE%s. Run the command again. %.*s",
                     own->fallback && own->confirms ? " and still on trial" : "", BYTES_ARG(reply));
    } else if (own->fallback && own->confirms) {
        own->outgoing = own->fallback;
        own->fallback = NULL;
        send_round(admin, drop_spare, spares_dropped);
    } else {
        succeed(admin);
    }
}

static void save(struct admin *admin)
{
    struct store_line *line = admin->host->store_line;
    struct amendments *own = &admin->amendments;
    struct store_call *call = &own->call;
    const struct revision *lasting = own->fallback && !own->confirms ? own->fallback : book_of(admin)->current;

    call->done = saved;
    if (!line->channel)
        saved(call, CALL_OK, NO_BYTES);
    else if (!store_call(line, call, CALL_SAVE_ACCESS, lasting->encoded))
        saved(call, CALL_NOT_NOW, BYTES_OF("There is too little memory."));
}

static void share(struct admin *admin)
{
    struct amendments *own = &admin->amendments;
    uint8_t memory[REVOCATION_SIZE_MAX];
    struct writer out = writer_of(memory, sizeof memory);

    if (!own->revocation.kind)
        return;
    revocation_write(&out, &own->revocation);
    own->is_unshared = !relay_queue_revocation(admin->broker, writer_bytes(&out));
}

static bool review(struct errand *errand, struct site *site)
{
    struct admin *admin = admin_of(errand);

    if (site->index == admin->host->errands.home && rights_are_under_review(admin->broker))
        return false;
    return edge_review_some(site->edge, &admin->amendments.review);
}

static void reviewed(struct errand *errand)
{
    struct admin *admin = admin_of(errand);
    struct amendments *own = &admin->amendments;
    const struct revision *current = book_of(admin)->current;

    if (own->outgoing->edition == current->edition) {
        free_outgoing(admin);
        share(admin);
        save(admin);
    } else if (own->fallback == current) {
        own->fallback = NULL;
        send_round(admin, drop_spare, spares_dropped);
    } else {
        own->fallback = own->outgoing;
        own->outgoing = NULL;
        own->trial_ends = instant_plus_s(admin->env->now, own->fallback->policy.config.admin.rollback_s);
        succeed(admin);
    }
}

/* Nobody is closed in this round. So an operator who is, and comes back at once, has a connection that is new. */
static bool switch_core(struct errand *errand, struct site *site)
{
    struct admin *admin = admin_of(errand);
    struct amendments *own = &admin->amendments;
    const struct revision *current = book_of(admin)->current;
    const struct policy *policy = &own->incoming->policy;
    bool is_new_edition = own->incoming->edition != current->edition;

    if (!own->has_switched) {
        if (is_new_edition)
            tls_core_swap_with_spare(site->tls);
        if (policy->config.log.level != current->policy.config.log.level)
            site->env->log->level = policy->config.log.level;
        tls_core_set_revoked(site->tls, policy->revoked_certificates);
        edge_set_policy(site->edge, policy);
    }
    own->has_switched = is_new_edition && !edge_age_some(site->edge, &own->review);
    return !own->has_switched;
}

static void switched(struct errand *errand)
{
    struct admin *admin = admin_of(errand);
    struct amendments *own = &admin->amendments;
    struct rulebook *book = book_of(admin);
    bool is_new_edition = own->incoming->edition != book->current->edition;

    own->outgoing = book->current;
    book->current = own->incoming;
    own->incoming = NULL;
    rights_set_policy(admin->broker, &book->current->policy);
    if (is_new_edition)
        rulebook_announce(admin->env->log, &book->current->policy.config);
    if (!own->reviews) {
        reviewed(errand);
        return;
    }
    rights_start_review(admin->broker, is_new_edition,
                        digests_count(book->current->policy.revoked_certificates) >
                            digests_count(own->outgoing->policy.revoked_certificates));
    send_round(admin, review, reviewed);
}

static void put_in_force(struct admin *admin, struct revision *revision, bool reviews)
{
    admin->amendments.incoming = revision;
    admin->amendments.reviews = reviews;
    gate_set_config(book_of(admin)->gate, &revision->policy.config);
    send_round(admin, switch_core, switched);
}

/* A request may have waited since its operator was revoked. Two operators must not revoke each other. */
bool amendment_may_begin(struct request *request)
{
    struct identity caller = {REALM_CERTIFICATE, ROLE_OPERATOR, request->operator_name};
    const char *objection = policy_objection(&book_of(request->admin)->current->policy, &caller);

    if (request->admin->amendments.is_under_way)
        request_fail(request, "busy", "another change is under way");
    else if (objection)
        request_fail(request, "refused", "this operator has lost its rights: %s", objection);
    else
        return true;
    return false;
}

bool amendment_may_begin_outside_trial(struct request *request)
{
    const struct admin *admin = request->admin;

    if (!amendment_may_begin(request))
        return false;
    if (!admin->amendments.fallback)
        return true;
    request_fail(request, "on_trial", "a configuration is on trial. First run `confirm %s`, or `rollback`.",
                 fingerprint_text(&book_of(admin)->current->policy.config).text);
    return false;
}

bool amendment_may_revoke(struct request *request, struct bytes name)
{
    const struct revision *fallback = request->admin->amendments.fallback;

    if (fallback && config_certificate_role(&fallback->policy.config, name) == ROLE_OPERATOR)
        return amendment_may_begin_outside_trial(request);
    return amendment_may_begin(request);
}

struct draft amendment_draft(const struct request *request)
{
    return (struct draft){.state = book_of(request->admin)->current->state, .scratch.heap = request->admin->env->heap};
}

static void refuse_size(struct request *request, size_t size)
{
    if (size == 0)
        request_fail(request, "no_memory", "nothing was changed: there is too little memory");
    else
        request_fail(request, "full",
                     "nothing was changed: the access state would have %zu bytes, and there is room for %zu. Shorten "
                     "the allowlist, the revocations or the accounts, or put a large configuration into an image.",
                     size, STORE_ACCESS_CAPACITY);
}

/* NULL, with the revision freed, if it cannot be had or cannot be saved. Its `size` is 0 in the first case. */
static struct revision *if_it_fits(struct admin *admin, struct revision *revision, size_t *size)
{
    *size = revision ? revision->encoded.size : 0;
    if (*size <= STORE_ACCESS_CAPACITY)
        return revision;
    revision_free(revision, admin->env);
    return NULL;
}

static struct revision *revise(struct admin *admin, struct edition *edition, struct draft *draft, size_t *size)
{
    return if_it_fits(
        admin, draft->scratch.failed ? NULL : revision_create(book_of(admin), admin->env, edition, draft->state), size);
}

/* No core uses the fallback's policy. It keeps the accounts that have lapsed under the configuration on trial. */
static bool revise_fallback(struct admin *admin, struct draft *draft, size_t *size)
{
    struct revision **fallback = &admin->amendments.fallback;
    struct revision *revised;

    if (!*fallback)
        return true;
    access_state_take_accounts(&draft->scratch, &draft->state, &(*fallback)->state);
    draft->state.move = (*fallback)->state.move;
    revised = revise(admin, (*fallback)->edition, draft, size);
    if (!revised)
        return false;
    revision_free(*fallback, admin->env);
    *fallback = revised;
    return true;
}

/* As `if_it_fits`. Frees the draft. */
static struct revision *revise_all(struct admin *admin, struct draft *draft, size_t *size)
{
    struct revision *revision = revise(admin, book_of(admin)->current->edition, draft, size);
    bool is_whole = revision && revise_fallback(admin, draft, size);

    arena_clear(&draft->scratch);
    if (is_whole)
        return revision;
    revision_free(revision, admin->env);
    return NULL;
}

void amendment_enact(struct request *request, struct draft *draft, enum amendment_effect effect, const char *format,
                     ...)
{
    struct admin *admin = request->admin;
    size_t size;
    struct revision *revision = revise_all(admin, draft, &size);
    va_list arguments;

    if (!revision) {
        refuse_size(request, size);
        return;
    }
    va_start(arguments, format);
    begin_list(admin, request, format, arguments);
    va_end(arguments);
    if (relay_is_open(admin->broker))
        admin->amendments.revocation = draft->revocation;
    put_in_force(admin, revision, effect == AMENDMENT_RESTRICTS);
}

enum amendment_start amendment_adopt(struct admin *admin, struct draft *draft)
{
    size_t size;
    struct revision *revision = revise_all(admin, draft, &size);

    if (!revision)
        return size == 0 ? AMENDMENT_NO_MEMORY : AMENDMENT_TOO_LARGE;
    begin(admin, NULL, "The backbone has changed the revocations.");
    put_in_force(admin, revision, true);
    return AMENDMENT_BEGUN;
}

bool amendment_is_saved(struct admin *admin)
{
    if (!admin->amendments.is_unsaved)
        return true;
    if (instant_reached(admin->amendments.save_again, admin->env->now)) {
        begin(admin, NULL, "The access state is saved.");
        save(admin);
    }
    return false;
}

static bool prepare_spare(struct errand *errand, struct site *site)
{
    struct amendments *own = &admin_of(errand)->amendments;
    char memory[sizeof own->message];
    struct writer error = writer_of(memory, sizeof memory);

    if (!own->has_failed && !tls_core_prepare_spare(site->tls, own->incoming->edition->tls, &error)) {
        own->has_failed = true;
        memcpy(own->message, memory, strlen(writer_string(&error)) + 1);
    }
    return true;
}

static void spares_prepared(struct errand *errand)
{
    struct admin *admin = admin_of(errand);
    struct amendments *own = &admin->amendments;

    if (!own->has_failed) {
        put_in_force(admin, own->incoming, true);
        return;
    }
    own->outgoing = own->incoming;
    own->incoming = NULL;
    send_round(admin, drop_spare, spares_dropped);
}

void amendment_start_trial(struct request *request, struct revision *revision, const char *message)
{
    struct admin *admin = request->admin;
    size_t size;

    if (!if_it_fits(admin, revision, &size)) {
        refuse_size(request, size);
        return;
    }
    begin(admin, request, "%s", message);
    admin->amendments.incoming = revision;
    send_round(admin, prepare_spare, spares_prepared);
}

void amendment_confirm(struct request *request)
{
    struct admin *admin = request->admin;

    begin(admin, request, "Configuration %s is confirmed.",
          fingerprint_text(&book_of(admin)->current->policy.config).text);
    admin->amendments.confirms = true;
    save(admin);
}

static void roll_back(struct admin *admin, struct request *request)
{
    struct revision *fallback = admin->amendments.fallback;

    begin(admin, request, "Rolled back to configuration %s%s.", fingerprint_text(&fallback->policy.config).text,
          request ? "" : ", since no operator confirmed the new one in time");
    put_in_force(admin, fallback, true);
}

void amendment_roll_back(struct request *request)
{
    roll_back(request->admin, request);
}

struct instant amendments_deadline(const struct admin *admin)
{
    const struct amendments *own = &admin->amendments;

    return own->fallback && !own->is_under_way ? own->trial_ends : NEVER;
}

void amendments_run(struct admin *admin)
{
    if (instant_reached(amendments_deadline(admin), admin->env->now))
        roll_back(admin, NULL);
}

void amendments_clear(struct admin *admin)
{
    struct amendments *own = &admin->amendments;

    store_call_cancel(&own->call);
    if (own->fallback != own->incoming && own->fallback != book_of(admin)->current)
        revision_free(own->fallback, admin->env);
    revision_free(own->incoming, admin->env);
    revision_free(own->outgoing, admin->env);
}
