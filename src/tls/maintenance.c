/* What the passing of time asks for: new ticket keys, and a daily warning about all that runs out. */
#include "base/date.h"
#include "tls/core.h"

#define CERTIFICATE_NOTICE_DAYS 30
#define CRL_NOTICE_DAYS         7

struct expiry {
    const char *kind;
    const char *label;
    int64_t unix_time_s;
    int64_t notice_days;
    const char *consequence;
};

static void review(struct tls_core *core, const struct expiry *expiry)
{
    struct env *env = core->env;
    bool over = expiry->unix_time_s <= env->unix_time_s;
    char room[sizeof "2026-12-25T04:44:23Z"];
    struct writer date = writer_of(room, sizeof room);

    if (expiry->unix_time_s - expiry->notice_days * SECONDS_PER_DAY > env->unix_time_s)
        return;
    write_date(&date, expiry->unix_time_s);
    log_warning(env->log, "tls: %s %s %s on %s; %s%s", expiry->kind, expiry->label, over ? "expired" : "expires",
                writer_string(&date), over ? "" : "after that, ", expiry->consequence);
    if (!over) {
        struct instant then = instant_plus_s(env->now, (uint64_t)(expiry->unix_time_s - env->unix_time_s));

        core->next_review = instant_earlier(core->next_review, then);
    }
}

static void review_certificates(struct tls_core *core, const STACK_OF(X509) * certificates, const char *kind,
                                const char *consequence)
{
    for (int i = 0; i < sk_X509_num(certificates); i++) {
        const X509 *certificate = sk_X509_value(certificates, i);
        char label[TLS_LABEL_SIZE];

        review(core, &(struct expiry){
                         .kind = kind,
                         .label = tls_label(label, X509_get_subject_name(certificate)),
                         .unix_time_s = tls_unix_time(X509_get0_notAfter(certificate)),
                         .notice_days = CERTIFICATE_NOTICE_DAYS,
                         .consequence = consequence,
                     });
    }
}

static void review_crls(struct tls_core *core)
{
    const struct tls_server *server = core->server;
    const char *consequence = server->settings.refuse_stale_crl
                                  ? "that CA's clients are refused until tls.crl is renewed"
                                  : "it still applies, but later revocations are missed until tls.crl is renewed";

    for (size_t i = 0; i < server->revocations.crl_count; i++) {
        const struct tls_crl *crl = &server->revocations.crls[i];

        review(core, &(struct expiry){"the CRL of", crl->label, crl->next_update_s, CRL_NOTICE_DAYS, consequence});
    }
}

struct instant tls_core_maintain(struct tls_core *core)
{
    uint32_t lifetime_s = core->server->settings.ticket_lifetime_s;
    struct env *env = core->env;

    if (instant_reached(core->next_review, env->now)) {
        core->next_review = instant_plus_s(env->now, SECONDS_PER_DAY);
        review_certificates(core, core->setup.served, "the server's certificate", "clients refuse to connect");
        review_certificates(core, core->setup.authorities, "the client CA", "its clients are refused");
        review_crls(core);
    }
    if (lifetime_s == 0)
        return core->next_review;

    /* A key seals for one lifetime and opens for one more, which covers the last ticket that it sealed. */
    if (instant_reached(core->next_rotation, env->now)) {
        tls_ticket_keys_rotate(&core->server->ticket_keys, env->random);
        core->next_rotation = instant_plus_s(env->now, lifetime_s);
    }
    return instant_earlier(core->next_review, core->next_rotation);
}

int64_t tls_core_first_expiry(const struct tls_core *core, enum tls_expiry_kind kind)
{
    const STACK_OF(X509) *certificates = kind == TLS_EXPIRY_SERVER ? core->setup.served : core->setup.authorities;
    const struct tls_revocations *revocations = &core->server->revocations;
    int64_t first_s = INT64_MAX;

    for (size_t i = 0; kind == TLS_EXPIRY_CRL && i < revocations->crl_count; i++)
        first_s = MIN(first_s, revocations->crls[i].next_update_s);
    for (int i = 0; kind != TLS_EXPIRY_CRL && i < sk_X509_num(certificates); i++)
        first_s = MIN(first_s, tls_unix_time(X509_get0_notAfter(sk_X509_value(certificates, i))));
    return first_s;
}
