#include "admin/command.h"
#include "admin/console.h"
#include "admin/intake.h"
#include "admin/sys.h"
#include "broker/survey.h"

static void take_command(struct desk *desk, const struct desk_command *command)
{
    struct admin *admin = CONTAINER_OF(desk, struct admin, desk);

    boot_trial_note_command(admin);
    intake_take(admin, command);
}

static void take_interest(struct desk *desk, struct caller caller, struct bytes filter, bool wants_retained)
{
    struct admin *admin = CONTAINER_OF(desk, struct admin, desk);

    /* A subscriber to $SYS/# asks for the state of things and not for their story, so it gets no replay. */
    if (!bytes_start_with(filter, BYTES_OF("$SYS/console/")))
        sys_take_interest(admin, caller, filter, wants_retained);
    else if (wants_retained)
        console_ask_replay(admin, caller, filter);
}

static void take_refusal(struct desk *desk, const struct desk_refusal *refusal)
{
    struct admin *admin = CONTAINER_OF(desk, struct admin, desk);

    refusals_add(&admin->host->refusals, admin->env,
                 &(struct refused_client){
                     .peer = refusal->peer,
                     .cause = "connect_refused",
                     .texts = {[REFUSAL_NAME] = refusal->name, [REFUSAL_REASON] = refusal->reason},
                 });
}

struct admin *admin_create(struct env *env, struct broker *broker, struct admin_host *host)
{
    struct admin *admin = HEAP_NEW(env->heap, struct admin);

    if (!admin)
        return NULL;
    admin->desk = (struct desk){take_command, take_interest, take_refusal};
    admin->env = env;
    admin->broker = broker;
    admin->host = host;
    admin->started = env->now;
    list_init(&admin->requests);
    census_init(admin);
    sys_init(admin);
    desk_open(broker, &admin->desk);
    return admin;
}

void admin_destroy(struct admin *admin)
{
    amendments_clear(admin);
    boot_trial_clear(admin);
    requests_clear(admin);
    sys_clear(admin);
    metrics_clear(admin);
    parked_scans_clear(&admin->parked_scans, survey_retained(admin->broker));
    desk_open(admin->broker, NULL);
    heap_free(admin->env->heap, admin);
}

void admin_run(struct admin *admin)
{
    rates_update(&admin->census.rates, admin->broker, admin->env->now);
    sys_run(admin);
    metrics_run(admin);
    amendments_run(admin);
    boot_trial_run(admin);
    requests_run(admin);
    console_run(admin);
    audit_run(admin);
}

void admin_finish(struct admin *admin)
{
    audit_flush(admin);
}

struct instant admin_deadline(const struct admin *admin)
{
    struct instant deadline = instant_earlier(requests_deadline(admin), amendments_deadline(admin));

    if (console_has_work(admin))
        return admin->env->now;
    deadline = instant_earlier(deadline, audit_deadline(admin));
    deadline = instant_earlier(deadline, boot_trial_deadline(admin));
    return instant_earlier(deadline, instant_earlier(sys_deadline(admin), metrics_deadline(admin)));
}
