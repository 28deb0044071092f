#include "kernel/diag/examine.h"

#include "base/date.h"
#include "crypto/self_test.h"
#include "diag/crypto_speed.h"
#include "diag/disk_speed.h"
#include "diag/sanity.h"
#include "kernel/arch.h"
#include "kernel/clock.h"
#include "kernel/console/screen.h"
#include "kernel/core.h"
#include "kernel/diag/inventory.h"
#include "kernel/diag/processor.h"
#include "kernel/drivers/disk_survey.h"
#include "kernel/memory/pages.h"
#include "kernel/randomness.h"

#define MEMORY_TESTED_MAX   (128 * MIB)
#define PRIMITIVE_BUDGET_MS 25

/* OpenSSL keeps for good what it has set up by halves, so it is not started where memory may run out. */
#define CRYPTO_MEMORY (2 * MIB)

static struct instant read_clock(struct stopwatch *stopwatch)
{
    (void)stopwatch;
    return clock_now();
}

static struct stopwatch stopwatch = {read_clock};

static void begin(struct env *env, const char *subject)
{
    clock_update(env);
    log_info(env->log, "diag: measuring %s", subject);
    screen_flush();
}

static void examine_processor(struct diag_cpu *cpu)
{
    cpu->cores = core_count();
    if (processor_identify(cpu))
        DIAG_SET(cpu->clock_problem, "not measurable: the processor is emulated");
    else
        diag_measure_clock(cpu, &stopwatch, &processor_chains);
}

static void examine_memory(struct diag_memory *memory, const struct machine *machine)
{
    size_t pages = MIN(pages_for(MEMORY_TESTED_MAX), pages_free_count() / 2);
    void *block = NULL;

    memory->total_bytes = ranges_total(&machine->ram);
    memory->free_bytes = pages_free_count() * PAGE_SIZE;
    while (pages > 0 && !(block = pages_alloc(pages)))
        pages /= 2;
    if (!block)
        return;
    diag_measure_memory(memory, &stopwatch, block, pages * PAGE_SIZE);
    pages_free(block, pages);
}

static void examine_generator(struct diag_entropy *entropy, struct env *env)
{
    const char *failed = crypto_self_test(env);
    struct diag_test *test;

    if (!diag_test_generator(entropy, env->heap, env->random))
        DIAG_SET(entropy->problem, "There is too little memory for the tests.");
    test = DIAG_ADD_SURELY(&entropy->tests);
    DIAG_SET(test->name, "known answers");
    DIAG_SET(test->result, "%s", failed ?: "");
    test->passed = !failed;
}

/* Returns NULL, or why there is no generator. */
static const char *start_generator(struct diag_report *report, const struct machine *machine, struct env *env,
                                   struct randomness *randomness)
{
    enum entropy_verdict verdict;

    if (pages_free_count() < pages_for(CRYPTO_MEMORY))
        return "There is too little memory.";
    verdict = randomness_gather(machine, env);
    inventory_list_entropy(report);
    if (verdict == ENTROPY_TOO_LITTLE)
        return "Too little entropy to serve. Add a virtio-rng device.";
    if (verdict == ENTROPY_NEEDS_JITTER)
        DIAG_SET(report->entropy.problem, "Relies on CPU jitter. A virtio-rng device is better.");
    return randomness_start(randomness, env) ? NULL : "There is too little memory.";
}

static void examine_cryptography(struct diag_report *report, const struct machine *machine, struct env *env)
{
    struct randomness randomness = {0};
    const char *problem = start_generator(report, machine, env, &randomness);

    if (problem) {
        DIAG_SET(report->entropy.problem, "%s", problem);
        DIAG_SET(report->crypto.problem, "Not measured. %s", problem);
        return;
    }
    examine_generator(&report->entropy, env);
    diag_measure_crypto(&report->crypto, env, &stopwatch, PRIMITIVE_BUDGET_MS);
    env->random = NULL;
    drbg_destroy(randomness.drbg);
}

static void examine_reads(struct diag_report *report, struct env *env)
{
    struct disk_survey survey;

    disk_survey_open_polling(&survey, env);
    LIST_FOR_EACH (link, &survey.disks) {
        struct surveyed_disk *found = CONTAINER_OF(link, struct surveyed_disk, link);
        struct diag_disk *item = DIAG_ADD(&report->disks);

        if (!item)
            continue;
        DIAG_SET(item->name, "%s", found->disk->name);
        DIAG_SET(item->serial, "%s", found->serial);
        item->read_only = found->disk->read_only;
        diag_measure_reads(item, env, &stopwatch, &found->disk->disk);
    }
    if (!survey.is_whole)
        DIAG_SET(report->disks_problem, "A disk or a controller cannot be used; see the log.");
    disk_survey_close(&survey);
}

void examine_writes(struct diag_report *report, struct env *env)
{
    struct disk_survey survey;

    disk_survey_open_polling(&survey, env);
    for (size_t i = 0; i < report->disks.list.count; i++) {
        struct diag_disk *item = &report->disks.items[i];

        LIST_FOR_EACH (link, &survey.disks) {
            struct virtio_disk *disk = CONTAINER_OF(link, struct surveyed_disk, link)->disk;

            if (diag_write_test_is_on_offer(item) && strcmp(disk->name, item->name) == 0)
                diag_measure_writes(item, env, &stopwatch, &disk->disk);
        }
        if (diag_write_test_is_on_offer(item))
            DIAG_SET(item->writes.problem, "the disk has gone");
    }
    disk_survey_close(&survey);
}

void examine_machine(struct diag_report *report, const struct machine *machine, struct env *env)
{
    struct instant start = clock_now();
    struct writer date = writer_of(report->date, sizeof report->date);

    write_date(&date, clock_unix_time_s(start));
    DIAG_SET(report->architecture, "%s", arch_name);
    DIAG_SET(report->loader, "%s", machine->loader);
    inventory_list_pci(report, machine);
    inventory_list_network(report);

    begin(env, "the processor and memory");
    examine_processor(&report->cpu);
    examine_memory(&report->memory, machine);
    begin(env, "entropy and handshakes");
    examine_cryptography(report, machine, env);
    begin(env, "disk reads");
    examine_reads(report, env);
    report->duration_ms = instant_us_between(start, clock_now()) / US_PER_MS;
}
