/* `revoke`, `revoke-cert`, their opposites, and `revocations`. No operator can revoke itself, so one always remains. */
#include "admin/commands.h"
#include "admin/names.h"
#include "broker/devices.h"
#include "tls/trust.h"

#define NOT_ONESELF "an operator cannot revoke itself, or none might be left. Use another operator's certificate."

/* What the caller's edge has found out about an attached certificate. */
struct finding {
    struct tls_subject subject;
    const char *problem;
    bool is_callers;
};

static void put_once(struct request *request, struct draft *draft, struct access_entry entry)
{
    entry.unix_time_s = MAX(request->admin->env->unix_time_s, 0);
    draft->revocation = revocation_of(&entry, false);
    if (!access_state_find(&draft->state, entry.kind, entry.digest))
        access_state_put(&draft->scratch, &draft->state, &entry);
}

static void lift(struct draft *draft, struct access_entry entry)
{
    draft->revocation = revocation_of(&entry, true);
    access_state_remove(&draft->scratch, &draft->state, entry.kind, entry.digest);
}

static void run_revoke(struct request *request)
{
    struct draft draft = amendment_draft(request);
    struct sighting sighting;
    struct name name;
    bool is_unknown;

    if (!name_parse(request, request->words.items[0], &name))
        return;
    if (name.realm == REALM_CERTIFICATE && bytes_equal(name_bytes(&name), request->operator_name)) {
        request_fail(request, "refused", NOT_ONESELF);
        return;
    }
    if (!(name.realm == REALM_CERTIFICATE ? amendment_may_revoke(request, name_bytes(&name))
                                          : amendment_may_begin(request)))
        return;
    is_unknown = devices_are_kept(request->admin->broker) &&
                 !devices_find(request->admin->broker, name.realm, name_bytes(&name), &sighting);
    put_once(request, &draft,
             (struct access_entry){ACCESS_REVOKED_NAME, name.digest, .realm = name.realm, .name = name_bytes(&name)});
    amendment_enact(request, &draft, AMENDMENT_RESTRICTS, "Revoked %s%.*s.%s", NAME_ARG(&name),
                    is_unknown ? " The registry has never seen that name, so check its spelling." : "");
}

/* An entry that is not there is no error, so that a command whose result was lost can be repeated. */
static void run_unrevoke(struct request *request)
{
    const struct policy *policy = &request_revision(request)->policy;
    struct draft draft = amendment_draft(request);
    struct name name;

    if (!name_parse(request, request->words.items[0], &name) || !amendment_may_begin(request))
        return;
    lift(&draft,
         (struct access_entry){ACCESS_REVOKED_NAME, name.digest, .realm = name.realm, .name = name_bytes(&name)});
    amendment_enact(request, &draft, AMENDMENT_GRANTS, "The name %s%.*s %s revoked.%s", NAME_ARG(&name),
                    digests_have(policy->revoked_names, name.digest) ? "is no longer" : "was not",
                    digests_have(policy->holders, name.digest) ? " A certificate with that name still is." : "");
}

static bool examine(struct errand *errand, struct site *site)
{
    struct request *request = request_of_errand(errand);
    struct finding *finding = request->state;

    if (site->index == request->caller.edge) {
        finding->problem = tls_read_subject(site->tls, request->attachment, &finding->subject);
        finding->is_callers =
            edge_connection_has_certificate(site->edge, request->caller.handle, finding->subject.digest);
    }
    return true;
}

/* NULL if it has failed the request. */
static const struct tls_subject *take_subject(struct request *request)
{
    const struct finding *finding = request->state;

    if (!finding->problem)
        return amendment_may_begin(request) ? &finding->subject : NULL;
    request_fail(request, "invalid", "the certificate %s.", finding->problem);
    return NULL;
}

static void revoke_certificate(struct errand *errand)
{
    struct request *request = request_of_errand(errand);
    const struct finding *finding = request->state;
    struct draft draft = amendment_draft(request);
    const struct tls_subject *subject = take_subject(request);

    if (!subject)
        return;
    if (finding->is_callers) {
        request_fail(request, "refused", NOT_ONESELF);
        return;
    }

    struct bytes name = BYTES(subject->name, subject->name_size);

    if (!amendment_may_revoke(request, name))
        return;
    put_once(request, &draft, (struct access_entry){ACCESS_REVOKED_CERTIFICATE, subject->digest, .name = name});
    amendment_enact(request, &draft, AMENDMENT_RESTRICTS, "Revoked that certificate of %.*s. Its others stay valid.",
                    BYTES_ARG(name));
}

static void unrevoke_certificate(struct errand *errand)
{
    struct request *request = request_of_errand(errand);
    struct draft draft = amendment_draft(request);
    const struct tls_subject *subject = take_subject(request);
    bool was_revoked;

    if (!subject)
        return;
    was_revoked = access_state_find(&draft.state, ACCESS_REVOKED_CERTIFICATE, subject->digest) != NULL;
    lift(&draft, (struct access_entry){ACCESS_REVOKED_CERTIFICATE, subject->digest,
                                       .name = BYTES(subject->name, subject->name_size)});
    amendment_enact(request, &draft, AMENDMENT_GRANTS, "That certificate of %.*s %s revoked, unless by a CRL.",
                    BYTES_ARG(BYTES(subject->name, subject->name_size)), was_revoked ? "is no longer" : "was not");
}

static void run_revoke_certificate(struct request *request)
{
    if (request_state(request, sizeof(struct finding)))
        request_send_errand(request, examine, revoke_certificate);
}

static void run_unrevoke_certificate(struct request *request)
{
    if (request_state(request, sizeof(struct finding)))
        request_send_errand(request, examine, unrevoke_certificate);
}

/* The newest come first. An entry only ever moves towards the start, so a listing that goes that way misses none. */
static void run_revocations(struct request *request)
{
    struct access_entries entries = request_revision(request)->state.entries;
    struct writer *out = &request->out;
    uint64_t left = entries.count;

    if (!request_number_option(request, "--after", UINT32_MAX, &left))
        return;
    left = MIN(left, (uint64_t)entries.count);
    json_begin_array(out, "revocations");
    for (size_t rows = 0; left > 0 && !request_page_is_full(request, rows);) {
        const struct access_entry *entry = &entries.items[--left];

        if (entry->kind == ACCESS_ACCOUNT)
            continue;
        json_begin_object(out, NULL);
        json_format(out, "name", "%s%.*s", realm_prefix(entry->realm), BYTES_ARG(entry->name));
        json_string(out, "what", entry->kind == ACCESS_REVOKED_NAME ? "name" : "certificate");
        json_date(out, "time", entry->unix_time_s);
        json_end_object(out);
        rows++;
    }
    request_finish_page(request, left > 0, left);
}

const struct command revoke_commands[] = {
    {"revoke", "NAME", "shuts a name out for good, whatever it proves itself with", .least_words = 1, .most_words = 1,
     .changes = true, .run = run_revoke},
    {"unrevoke", "NAME", "takes that back", .least_words = 1, .most_words = 1, .changes = true, .run = run_unrevoke},
    {"revoke-cert", "", "shuts out the attached certificate, and no other of its name", .takes_attachment = true,
     .changes = true, .run = run_revoke_certificate},
    {"unrevoke-cert", "", "takes that back", .takes_attachment = true, .changes = true,
     .run = run_unrevoke_certificate},
    {"revocations", "[--after CURSOR]", "lists what operators have revoked", .run = run_revocations},
    {0},
};
