/* `log` and `log level`. */
#include "admin/commands.h"

static const char *const level_names[] = {
    [LOG_ANNOUNCEMENT] = "notice", [LOG_ERROR] = "error", [LOG_WARNING] = "warning",
    [LOG_INFO] = "info",           [LOG_DEBUG] = "debug",
};

static void run_log(struct request *request)
{
    struct log_tail *tail = request->admin->host->log_tail;
    struct writer *out = &request->out;
    struct log_entry entry;
    uint64_t number = 0;
    uint64_t missed = 0;

    if (!request_number_option(request, "--after", UINT64_MAX, &number))
        return;
    if (!tail || number > log_tail_end(tail)) /* The cursor is from before a restart. */
        number = 0;

    json_begin_array(out, "lines");
    for (size_t rows = 0; tail && !request_page_is_full(request, rows) && log_tail_read(tail, number, &entry); rows++) {
        missed += entry.number - number;
        number = entry.number + 1;
        json_begin_object(out, NULL);
        json_date(out, "time", entry.unix_time_s);
        json_string(out, "level", level_names[entry.level]);
        json_bytes(out, "text", log_entry_text(&entry));
        json_end_object(out);
    }
    json_end_array(out);
    json_unsigned(out, "missed", missed);
    json_bool(out, "more", tail && number < log_tail_end(tail));
    json_format(out, "next", "%llu", (unsigned long long)number);
    request_finish(request);
}

/* Cores may share one log, so it is written only if it differs. */
static bool set_level(struct errand *errand, struct site *site)
{
    const enum log_level *level = request_of_errand(errand)->state;

    if (site->env->log->level != *level)
        site->env->log->level = *level;
    return true;
}

static void report_level(struct errand *errand)
{
    struct request *request = request_of_errand(errand);
    const char *name = level_names[request->admin->env->log->level];

    json_string(&request->out, "level", name);
    if (request->changes)
        json_format(&request->out, "message", "The log's level is %s, until the next start.", name);
    request_finish(request);
}

static void run_log_level(struct request *request)
{
    enum log_level *level;

    if (request->words.count == 0) {
        report_level(&request->errand);
        return;
    }
    level = request_state(request, sizeof *level);
    if (!level)
        return;
    for (*level = LOG_ERROR; *level <= LOG_DEBUG; ++*level) {
        if (bytes_equal(request->words.items[0], bytes_from_string(level_names[*level]))) {
            request_send_errand(request, set_level, report_level);
            return;
        }
    }
    request_fail(request, "usage", "the levels are error, warning, info and debug");
}

const struct command log_commands[] = {
    {"log", "[--after CURSOR]", "the latest lines of the log", .run = run_log},
    {"log level", "[error|warning|info|debug]", "shows how much is logged, or sets it until the next start",
     .most_words = 1, .changes = true, .reads_without_words = true, .run = run_log_level},
    {0},
};
