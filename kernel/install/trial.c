#include "kernel/install/trial.h"

#include <stdatomic.h>

#include "base/text.h"
#include "install/slots.h"
#include "kernel/console/console.h"
#include "kernel/power.h"
#include "kernel/watchdog.h"

#define DEFAULT_LIMIT_S 600
#define RETRY_MS        10000

static struct {
    bool is_on;
    char slot;
    uint64_t limit_s;
    atomic_bool is_ready;
} trial;

void trial_init(const struct machine *machine)
{
    struct bytes value = NO_BYTES;

    if (!machine->boot.slot)
        return;
    trial.slot = machine->boot.slot;
    trial.is_on = machine_option(machine, "trial", &value);
    if (!text_parse_number(value, 10, UINT32_MAX, &trial.limit_s))
        trial.limit_s = DEFAULT_LIMIT_S;
    if (trial.is_on)
        watchdog_limit_boot(trial.limit_s);

    if (machine_option(machine, "fallback", &value))
        log_warning(&console_log, "boot: fell back to slot %c, since the other is damaged or never became ready",
                    trial.slot);
    else
        log_info(&console_log, "boot: slot %c%s", trial.slot, trial.is_on ? ", an update on trial" : "");
}

void trial_note_ready(void)
{
    trial.is_ready = true;
}

/* Returns when to try again, if it must. */
static struct instant confirm(struct volume *volume, struct env *env)
{
    if (slot_confirm(volume, (unsigned)(trial.slot - 'a'))) {
        volume->is_on_trial = false;
        log_announce(env->log, "boot: slot %c is confirmed", trial.slot);
        return env->now;
    }
    log_error(env->log, "boot: slot %c cannot be confirmed: %s", trial.slot, volume->problem);
    return instant_plus_ms(env->now, RETRY_MS);
}

static NORETURN void give_up(struct env *env)
{
    log_error(env->log, "boot: the update in slot %c is not ready after %llu s, so the other slot takes over",
              trial.slot, (unsigned long long)trial.limit_s);
    power_reset();
}

void trial_serve(struct store *store, struct store_host *host)
{
    struct volume *volume = store_volume(store);
    struct env *env = host->env;
    struct instant due = NEVER; /* the end of the trial, and after READY the next try to confirm */
    bool was_ready = false;

    volume->is_on_trial = trial.is_on;
    for (bool is_first = true; volume->is_on_trial; is_first = false) {
        struct instant next_turn;

        host->yield(host);
        next_turn = store_turn(store);

        /* The first turn reads the whole database, which takes as long as it takes. */
        if (is_first)
            due = instant_plus_ms(env->now, trial.limit_s * MS_PER_S);
        if (!host->wait(host, instant_earlier(next_turn, due)))
            return;

        if (trial.is_ready && (!was_ready || instant_reached(due, env->now))) {
            was_ready = true;
            due = confirm(volume, env);
        } else if (instant_reached(due, env->now)) {
            give_up(env);
        }
    }
}
