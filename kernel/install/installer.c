#include "kernel/install/installer.h"

#include "install/install.h"
#include "kernel/clock.h"
#include "kernel/console/console.h"
#include "kernel/console/keyboard.h"
#include "kernel/console/screen.h"
#include "kernel/drivers/devices.h"
#include "kernel/edition.h"
#include "kernel/fatal.h"
#include "kernel/install/choice.h"
#include "kernel/libc/libc.h"
#include "kernel/memory/slab.h"
#include "kernel/power.h"
#include "kernel/randomness.h"

/* The room for a slot, the configurations, and the drivers. */
#define MEMORY_NEEDED (KIT_SIZE_MAX + 4 * KIT_CONFIG_MAX)

#define LAST_LOOK_MS 3000

struct installer {
    struct slab_heap heap;
    struct env env;
    struct randomness randomness;
    struct kit kit;
    const struct config *config; /* the ISO's, if it has one */
    struct disk_survey survey;
    struct disk_list list;

    struct store_host host;
    struct store *store;
    struct installation installation;
    struct delivery delivery;

    struct writer refusal;
    char refusal_text[LOG_LINE_MAX];
};

/* These two return false, for the caller to pass on. */
static bool refuse(struct installer *installer, const char *reason)
{
    write_format(&installer->refusal, "%s", reason);
    return false;
}

static bool refuse_for_disk(struct installer *installer)
{
    volume_explain(store_volume(installer->store), &installer->refusal);
    return refuse(installer, ".");
}

static bool open_kit(struct installer *installer, struct bytes module)
{
    char memory[LOG_LINE_MAX];
    struct writer cause = writer_of(memory, sizeof memory);

    if (!kit_open(&installer->kit, module, &cause)) {
        write_format(&installer->refusal, "this ISO is damaged: %s. Make it again, and upload it again.",
                     writer_string(&cause));
        return false;
    }
    if (installer->kit.config.size == 0)
        return true;
    installer->config = config_decode(installer->env.heap, installer->kit.config, &installer->refusal);
    return installer->config && edition_accepts(installer->config, &installer->refusal);
}

static bool prepare(struct installer *installer, const struct machine *machine, struct bytes module)
{
    struct env *env = &installer->env;

    slab_heap_init(&installer->heap, 1);
    *env = (struct env){.heap = &installer->heap.heap, .log = &console_log};
    clock_update(env);
    libc_attach(env);
    devices_discover(machine, env);
    screen_open(machine, env, NULL);
    screen_set_state(SCREEN_INSTALLING);
    keyboard_open(machine, env, NULL);

    if (env->heap->available(env->heap) < MEMORY_NEEDED)
        return refuse(installer, "there is too little memory. Give the machine 64 MiB.");
    if (randomness_gather(machine, env) == ENTROPY_TOO_LITTLE || !randomness_start(&installer->randomness, env))
        return refuse(installer, "there is too little entropy. Give the machine a virtio-rng device.");
    if (!open_kit(installer, module))
        return false;

    disk_survey_open(&installer->survey, env);
    log_announce(&console_log, "install: this machine's disks");
    choice_list_disks(&installer->list, &installer->survey);
    return installer->list.usable_count > 0 ||
           refuse(installer, "there is no disk to install on. Attach one of 128 MiB or more, by virtio-blk or "
                             "virtio-scsi; SATA, IDE and NVMe are not supported.");
}

static void close_disk(struct installer *installer)
{
    if (!installer->store)
        return;
    if (installer->delivery.config)
        config_free(installer->env.heap, installer->delivery.config);
    install_close(&installer->installation);
    store_close(installer->store);
    installer->store = NULL;
}

static bool open_disk(struct installer *installer, enum store_mode mode)
{
    installer->delivery = (struct delivery){&installer->kit, .blob = installer->kit.config};
    installer->store = store_open(&installer->host, mode, &installer->refusal);
    if (!installer->store)
        return false;
    if (!install_open(&installer->installation, store_volume(installer->store)) ||
        !install_check(&installer->installation, &installer->delivery))
        return refuse_for_disk(installer);
    return edition_accepts(installer->delivery.config, &installer->refusal);
}

static void show_configuration(const struct config *config, const char *source)
{
    char memory[2 * CONFIG_FINGERPRINT_SIZE + 1];
    struct writer hex = writer_of(memory, sizeof memory);

    write_hex(&hex, BYTES(config->fingerprint, sizeof config->fingerprint));
    screen_set_fingerprint(writer_string(&hex));
    log_announce(&console_log, "install: with the %s configuration, %s", source, writer_string(&hex));
}

/* Says what will be done, having found all that is against it. It writes nothing. */
static bool plan(struct installer *installer, struct choice choice)
{
    const char *name = installer->list.disks[choice.index]->name;

    installer->host = (struct store_host){.env = &installer->env, .disk = installer->list.disks[choice.index]};
    if (choice.erases && !installer->config)
        return refuse(installer, "this ISO has no configuration, so it can only update a disk that has one. "
                                 "Put one into it with `keelmq image build`.");
    if (choice.erases) {
        log_announce(&console_log, "install: disk %zu, %s, will be ERASED", choice.index + 1, name);
        show_configuration(installer->config, "ISO's");
        return true;
    }
    if (!open_disk(installer, STORE_READ_ONLY))
        return false;
    log_announce(&console_log, "install: disk %zu, %s, will be updated and keep its data", choice.index + 1, name);
    show_configuration(installer->delivery.config, installer->delivery.keeps_config ? "disk's own" : "ISO's");
    close_disk(installer);
    return true;
}

static bool choose(struct installer *installer, const struct machine *machine, struct choice *choice)
{
    const struct disk_list *list = &installer->list;
    struct bytes named = installer->config ? installer->config->install.target : NO_BYTES;
    const char *why = "the boot word `ask` is given";
    struct bytes value;

    choice->index = machine_option(machine, "ask", &value)
                        ? list->count
                        : target_choose(list->targets, list->count, list->is_whole, named, &why);
    if (choice->index < list->count) {
        choice->erases = list->targets[choice->index].kind != TARGET_KEELMQ;
        if (!plan(installer, *choice))
            return false;
        if (choice_count_down())
            return true;
        why = "the countdown was stopped";
    }
    log_announce(&console_log, "install: waiting for a choice, since %s", why);
    *choice = choice_ask(list);
    return plan(installer, *choice);
}

static bool carry_out(struct installer *installer, struct choice choice)
{
    log_announce(&console_log, "install: writing");
    screen_flush();
    clock_update(&installer->env);
    if (choice.erases && !store_format(&installer->host, STORE_TELEMETRY_SHARES_DEFAULT, &installer->refusal))
        return false;
    if (!open_disk(installer, STORE_READ_WRITE))
        return false;
    if (!install_write(&installer->installation, &installer->delivery))
        return refuse_for_disk(installer);
    log_announce(&console_log, "install: slot %c is written and verified. Start the machine again to boot it.",
                 slot_letter(installer->delivery.slot));
    return true;
}

void kernel_install(const struct machine *machine, struct bytes module)
{
    static struct installer installer;
    struct choice choice;

    installer.refusal = writer_of(installer.refusal_text, sizeof installer.refusal_text);
    if (!prepare(&installer, machine, module) || !choose(&installer, machine, &choice) ||
        !carry_out(&installer, choice)) {
        log_announce(&console_log, "refusing to install: %s", writer_string(&installer.refusal));
        fatal_hold_refusal(machine);
    }
    log_announce(&console_log, "KEELMQ INSTALLED");
    keyboard_wait(instant_plus_ms(clock_now(), LAST_LOOK_MS));
    power_off();
}
