#include "kernel/preflight.h"

#include "config/envelope.h"
#include "kernel/console/console.h"
#include "kernel/edition.h"

bool preflight_refuse(const char *reason)
{
    log_announce(&console_log, "refusing to serve: %s", reason);
    return false;
}

struct bytes preflight_signer(const struct machine_boot *boot)
{
    return BYTES(boot->signer, boot->has_signer ? sizeof boot->signer : 0);
}

const struct config *preflight_config(struct env *env, const struct machine_boot *boot, struct bytes module)
{
    char text[LOG_LINE_MAX];
    struct writer reason = writer_of(text, sizeof text);
    const struct config *config;

    if (module.size == 0) {
        preflight_refuse(
            boot->from_cd
                ? "this ISO is the template, and has no configuration. Put one into it with `keelmq image build`."
                : "there is no configuration. Boot with the output of `keelmq config pack` as the module or initrd.");
        return NULL;
    }
    write_format(&reason, "bad configuration: ");
    config = config_decode(env->heap, module, &reason);
    if (config && edition_accepts(config, &reason) &&
        envelope_check_signer(config->signer, preflight_signer(boot), &reason))
        return config;
    preflight_refuse(writer_string(&reason));
    return NULL;
}

bool preflight_entropy(const struct machine *machine, struct env *env, const struct config *config, bool *is_jitter)
{
    enum entropy_verdict verdict = randomness_gather(machine, env);

    *is_jitter = verdict == ENTROPY_NEEDS_JITTER;
    if (verdict == ENTROPY_TOO_LITTLE)
        return preflight_refuse("there is too little entropy. Give the machine a virtio-rng device.");
    if (*is_jitter && config->entropy.require_hardware)
        return preflight_refuse("entropy.require_hardware is set, and only CPU jitter gave enough. "
                                "Give the machine a virtio-rng device.");
    if (*is_jitter)
        log_warning(&console_log, "entropy: relying on CPU jitter; a virtio-rng device would be better");
    return true;
}
