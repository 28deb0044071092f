#include "preview/reports.h"

#include "admin/rulebook.h"
#include "base/date.h"
#include "base/version.h"
#include "config/schema.h"
#include "crypto/self_test.h"
#include "image/describe.h"
#include "kernel/console/keys.h"
#include "kernel/console/screen.h"
#include "kernel/memory/pages.h"

/* Of each kind. The screen keeps only so many lines. */
#define RECORDS_SHOWN 12u

/* The keys that are not at their defaults. `record` is the struct that `schema` describes. */
static void report_keys(struct log *log, const struct config_schema *schema, const void *record)
{
    for (const struct config_key *key = schema->keys; key < schema->keys + schema->count; key++) {
        char memory[LOG_LINE_MAX];
        struct writer value = writer_of(memory, sizeof memory);

        if (key->record || config_is_default(key, record))
            continue;
        describe_value(&value, key, record);
        log_announce(log, "  %s = %s%s", key->name, writer_string(&value), value.failed ? "..." : "");
    }
}

static void report_records(struct log *log, const struct config_key *key, struct config_values records)
{
    for (size_t i = 0; i < MIN(records.count, RECORDS_SHOWN); i++) {
        log_announce(log, "[[%s]] %zu of %zu", key->name, i + 1, records.count);
        report_keys(log, key->record, config_value_at(records, i));
    }
    if (records.count > RECORDS_SHOWN)
        log_announce(log, "[[%s]] and %zu more", key->name, records.count - RECORDS_SHOWN);
}

static void report_configuration(struct log *log, const struct config *config)
{
    log_announce(log, "The configuration on this ISO, without the keys that are at their defaults:");
    report_keys(log, &config_schema, config);
    for (const struct config_key *key = config_schema.keys; key < config_schema.keys + config_schema.count; key++) {
        if (key->record)
            report_records(log, key, config_values_of(key, config));
    }
}

static void report_status(struct env *env, const struct config *config)
{
    char memory[LOG_LINE_MAX];
    struct writer date = writer_of(memory, sizeof memory);

    write_date(&date, env->unix_time_s);
    log_announce(env->log, "The status of KeelMQ " KEELMQ_VERSION ", as a 32-bit preview:");
    log_announce(env->log, "  fingerprint  %s", fingerprint_text(config).text);
    log_announce(env->log, "  signature    %s", config->signer.size > 0 ? "valid" : "none");
    log_announce(env->log, "  date         %s", writer_string(&date));
    log_announce(env->log, "  uptime       %llu s", env->now.us / US_PER_S);
    log_announce(env->log, "  heap         %zu of %zu KiB in use",
                 (pages_total_count() - pages_free_count()) * PAGE_SIZE / KIB, pages_total_count() * PAGE_SIZE / KIB);
}

static void report_self_tests(struct env *env)
{
    const char *failed;

    log_announce(env->log, "The known-answer tests of the cryptography, as at every start:");
    screen_flush();
    failed = crypto_self_test(env);
    if (failed)
        log_announce(env->log, "  %s failed", failed);
    else
        log_announce(env->log, "  all passed");
}

void reports_take_key(struct env *env, const struct config *config, unsigned key)
{
    if (!config || (!key_is_printable(key) && key != KEY_ENTER)) {
        screen_scroll(key);
        return;
    }
    screen_scroll(KEY_END);
    log_announce(env->log, "%s", "");
    if (key == 'c' || key == 'C')
        report_configuration(env->log, config);
    else if (key == 's' || key == 'S')
        report_status(env, config);
    else if (key == 't' || key == 'T')
        report_self_tests(env);
    else
        log_announce(env->log, REPORTS_KEYS);
}
