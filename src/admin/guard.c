#include "admin/guard.h"

#include "admin/commands.h"
#include "broker/survey.h"

static const struct {
    const char *code;
    const char *message;
} refusals[] = {
    [COMMAND_UNSIGNED] = {"unsigned", "a change needs the control key's signature; `keelmq admin` adds it"},
    [COMMAND_MALFORMED] = {"bad_signature", "the second line is not BOOT SEQUENCE UPTIME SIGNATURE"},
    [COMMAND_FORGED] = {"bad_signature", "the signature is not the control key's, or is of another command"},
    [COMMAND_OF_ANOTHER_BOOT] = {"replayed", "it was signed for another broker, or before this one started"},
    [COMMAND_REPLAYED] = {"replayed", "its sequence number is used up"},
    [COMMAND_TOO_FAR_AHEAD] = {"bad_signature", "its sequence number is too far ahead; `challenge` gives the next"},
    [COMMAND_OUT_OF_TIME] = {"expired", "it was not signed within the last admin.signature_window_s"},
};

/* The key may have been replaced since the last call. */
static struct command_lock *lock_now(struct admin *admin)
{
    const struct config_admin *config = &survey_config(admin->broker)->admin;
    struct command_lock *lock = &admin->lock;

    if (lock->window_s == 0)
        random_fill(admin->env->random, lock->now.boot, sizeof lock->now.boot);
    lock->public_key = config->control_key;
    lock->window_s = config->signature_window_s;
    lock->now.uptime_s = instant_us_between(admin->started, admin->env->now) / US_PER_S;
    return lock;
}

void guard_check(struct request *request)
{
    struct command_lock *lock = lock_now(request->admin);

    if (request->changes && lock->public_key.size > 0) {
        enum command_verdict verdict = command_check(lock, request->signature, request->line, request->attachment);

        if (verdict != COMMAND_SIGNED) {
            request_fail(request, refusals[verdict].code, "%s", refusals[verdict].message);
            return;
        }
        request->is_signed = true;
    }
    if (request->changes && !audit_begin(request))
        request_fail(request, "no_memory", "the broker is out of memory");
    else
        request_proceed(request);
}

static void run_challenge(struct request *request)
{
    const struct command_lock *lock = lock_now(request->admin);
    struct writer *out = &request->out;

    if (lock->public_key.size > 0)
        json_hex(out, "key", lock->public_key);
    else
        json_null(out, "key");
    json_hex(out, "boot", BYTES(lock->now.boot, sizeof lock->now.boot));
    json_unsigned(out, "sequence", lock->now.sequence + 1);
    json_unsigned(out, "uptime_s", lock->now.uptime_s);
    json_unsigned(out, "window_s", lock->window_s);
    request_finish(request);
}

const struct command guard_commands[] = {
    {"challenge", "", "what the next signature must cover", .run = run_challenge},
    {0},
};
