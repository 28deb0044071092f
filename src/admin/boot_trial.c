#include "admin/state.h"

static void saved(struct store_call *call, enum call_result result, struct bytes reply)
{
    struct log *log = CONTAINER_OF(call, struct admin, boot_trial.call)->env->log;

    if (result == CALL_OK)
        log_info(log, "config: an operator came by the new address or port, so it is kept");
    else
        log_error(log, "config: the new address or port is NOT KEPT for the next boot. Apply again. %.*s",
                  BYTES_ARG(reply));
}

/* No amendment can have come before. The revision of this boot knows of no move, since it has the new keys. */
void boot_trial_note_command(struct admin *admin)
{
    struct rulebook *book = &admin->host->rulebook;
    struct store_call *call = &admin->boot_trial.call;

    if (!book->is_on_boot_trial)
        return;
    book->is_on_boot_trial = false;
    call->done = saved;
    if (!store_call(admin->host->store_line, call, CALL_SAVE_ACCESS, book->current->encoded))
        saved(call, CALL_NOT_NOW, BYTES_OF("There is too little memory."));
}

struct instant boot_trial_deadline(const struct admin *admin)
{
    if (!admin->host->rulebook.is_on_boot_trial)
        return NEVER;
    if (admin->boot_trial.has_begun)
        return admin->boot_trial.ends;
    return broker_is_ready(admin->broker) ? admin->env->now : NEVER;
}

void boot_trial_run(struct admin *admin)
{
    struct rulebook *book = &admin->host->rulebook;
    uint32_t length_s;

    if (LIKELY(!instant_reached(boot_trial_deadline(admin), admin->env->now)))
        return;
    if (admin->boot_trial.has_begun) {
        book->is_on_boot_trial = false;
        admin->host->stop(admin->host, true, "no operator came by the new address or port");
        return;
    }
    length_s = BOOT_TRIAL_FACTOR * book->booted.admin.rollback_s;
    admin->boot_trial = (struct boot_trial){.has_begun = true, .ends = instant_plus_s(admin->env->now, length_s)};
    log_warning(admin->env->log,
                "config: the new address or port is on trial. Run `keelmq admin status` within %u s to keep it.",
                length_s);
}

void boot_trial_clear(struct admin *admin)
{
    store_call_cancel(&admin->boot_trial.call);
}
