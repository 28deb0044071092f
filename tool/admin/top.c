/* `keelmq admin top`: a screen at a terminal, and else a line for each second. It changes none of the terminal's modes,
 * so however it ends there is nothing to put back. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "tool/admin/commands.h"
#include "tool/admin/remote.h"
#include "tool/admin/view.h"
#include "tool/disk.h"

#define INTERVAL_MS   1000
#define BAR_WIDTH_MAX 50
#define BAR_MARGIN    44 /* for the words on either side */
#define PERCENT       100

#define HOME         "\033[H"
#define ERASE_LINE   "\033[K"
#define ERASE_BELOW  "\033[J"
#define USUAL_WINDOW ((struct winsize){.ws_row = 24, .ws_col = 80})

enum rate {
    RATE_IN,
    RATE_OUT,
    RATE_BYTES_IN,
    RATE_BYTES_OUT,
    RATE_HANDSHAKES,
    RATE_DROPS,
    RATE_COUNT
};

static const char *const counter_names[RATE_COUNT] = {
    "publish_received_total", "publish_sent_total", "bytes_received_total",
    "bytes_sent_total",       "handshakes_total",   "messages_dropped_total",
};

struct top {
    struct tool *scratch; /* whose arena is emptied after each frame */
    struct json status;
    uint64_t counters[RATE_COUNT];
    uint64_t rates[RATE_COUNT];
    struct instant taken;
    struct winsize window;
    unsigned lines; /* of this frame, so far */
};

/* The sum, if it has labels. */
static uint64_t number_of(struct json value)
{
    struct json_items labels = json_items_of(value);
    uint64_t sum = 0;

    do {
        if (value.type == JSON_NUMBER)
            sum += strtoull((const char *)value.text.data, NULL, 10); /* a comma or a brace follows */
    } while (json_next(&labels, NULL, &value));
    return sum;
}

static uint64_t figure(const struct top *top, const char *name)
{
    return number_of(json_member(top->status, name));
}

static const char *text(const struct top *top, const char *name)
{
    return view_text(top->scratch, json_member(top->status, name));
}

static bool take_sample(struct top *top, struct remote *remote)
{
    struct instant before = top->taken;

    if (!remote_ask(remote, "status"))
        return false;
    top->status = remote->result;
    top->taken = remote->tool->system.env.now;
    for (enum rate rate = 0; rate < RATE_COUNT; rate++) {
        uint64_t counter = figure(top, counter_names[rate]);
        uint64_t rise = counter - MIN(counter, top->counters[rate]);

        top->rates[rate] =
            before.us == 0 ? 0 : rise * US_PER_S / MAX(instant_us_between(before, top->taken), UINT64_C(1));
        top->counters[rate] = counter;
    }
    return true;
}

/* The last row and column stay empty, so the screen never scrolls or wraps. */
PRINTF(2, 3) static void print_line(struct top *top, const char *format, ...)
{
    char line[LOG_LINE_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (++top->lines < top->window.ws_row) {
        view_print_escaped(bytes_first(bytes_from_string(line), top->window.ws_col - 1u));
        printf(ERASE_LINE "\n");
    }
}

static void print_bar(struct top *top, const char *name, uint64_t part, uint64_t whole, const char *words)
{
    int width = MAX(MIN(top->window.ws_col - BAR_MARGIN, BAR_WIDTH_MAX), 0);
    char bar[BAR_WIDTH_MAX + 1] = "";
    uint64_t percent = whole > 0 ? MIN(part * PERCENT / whole, (uint64_t)PERCENT) : 0;

    memset(bar, '#', percent * (uint64_t)width / PERCENT);
    print_line(top, "%-11s [%-*s] %3" PRIu64 "%%  %s", name, width, bar, percent, words);
}

static void print_space(struct top *top, const char *name)
{
    struct tool *tool = top->scratch;
    uint64_t used = figure(top, tool_format(tool, "%s_used_bytes", name));
    uint64_t capacity = figure(top, tool_format(tool, "%s_capacity_bytes", name));

    if (capacity > 0)
        print_bar(top, name, used, capacity,
                  tool_format(tool, "%s of %s", disk_size_text(tool, used), disk_size_text(tool, capacity)));
}

static void print_screen(struct top *top, const struct remote *remote)
{
    struct json_items cores = json_items_of(json_member(top->status, "core_load_percent"));
    struct tool *tool = top->scratch;
    const uint64_t *rates = top->rates;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &top->window) != 0 || top->window.ws_row == 0 || top->window.ws_col == 0)
        top->window = USUAL_WINDOW;
    top->lines = 0;
    printf(HOME);
    print_line(top, "KeelMQ at %s, up %s, disk %s, fingerprint %.12s", remote->target.text,
               view_duration(tool, (int64_t)figure(top, "uptime_seconds")), text(top, "disk_state"),
               text(top, "fingerprint"));
    print_line(top, "%s clients, %s sessions, %s subscriptions, %s retained", text(top, "clients_connected"),
               text(top, "sessions"), text(top, "subscriptions"), text(top, "retained_messages"));
    print_line(top, "%s", "");
    print_line(top, "%-11s %12s %12s", "each second", "in", "out");
    print_line(top, "%-11s %12" PRIu64 " %12" PRIu64, "messages", rates[RATE_IN], rates[RATE_OUT]);
    print_line(top, "%-11s %12s %12s", "bytes", disk_size_text(tool, rates[RATE_BYTES_IN]),
               disk_size_text(tool, rates[RATE_BYTES_OUT]));
    print_line(top, "%-11s %12" PRIu64, "handshakes", rates[RATE_HANDSHAKES]);
    print_line(top, "%-11s %12s %12" PRIu64, "dropped", "", rates[RATE_DROPS]);
    print_line(top, "%s", "");
    print_space(top, "memory");
    print_space(top, "database");
    print_space(top, "telemetry");
    for (struct json core, load; json_next(&cores, &core, &load);)
        print_bar(top, tool_format(tool, "core %s", view_text(tool, core)), number_of(load), PERCENT, "");
    printf(ERASE_BELOW);
}

static void print_row(const struct top *top, bool is_first)
{
    const uint64_t *rates = top->rates;

    if (is_first)
        printf("%8s %9s %9s %12s %12s %12s %9s %12s\n", "CLIENTS", "IN/S", "OUT/S", "BYTES_IN/S", "BYTES_OUT/S",
               "HANDSHAKES/S", "DROPPED/S", "MEMORY");
    printf("%8" PRIu64 " %9" PRIu64 " %9" PRIu64 " %12" PRIu64 " %12" PRIu64 " %12" PRIu64 " %9" PRIu64 " %12" PRIu64
           "\n",
           figure(top, "clients_connected"), rates[RATE_IN], rates[RATE_OUT], rates[RATE_BYTES_IN],
           rates[RATE_BYTES_OUT], rates[RATE_HANDSHAKES], rates[RATE_DROPS], figure(top, "memory_used_bytes"));
}

/* The signal only has to end the pause. */
static void on_resize(int number)
{
    (void)number;
}

static bool watch(struct remote *remote, void *context)
{
    struct top *top = context;
    struct tool *tool = remote->tool;
    uint32_t count = tool_flag_number(tool, FLAG_ADMIN_COUNT, 0);
    bool is_json = tool_has_flag(tool, FLAG_JSON);
    bool is_screen = !is_json && isatty(STDOUT_FILENO) && strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;

    wire_catch_interruptions();
    if (is_screen)
        signal(SIGWINCH, on_resize);

    /* A row has only rates to show, so it waits for two samples. */
    if (!is_json && !is_screen && (!take_sample(top, remote) || !remote_pause(INTERVAL_MS)))
        return wire_interruption();
    for (uint32_t frame = 1; take_sample(top, remote); frame++) {
        if (is_json)
            view_print_result(tool, top->status);
        else if (is_screen)
            print_screen(top, remote);
        else
            print_row(top, frame == 1);
        arena_clear(&top->scratch->arena);
        if (fflush(stdout) != 0 || frame == count || !remote_pause(INTERVAL_MS))
            return true;
    }
    return wire_interruption();
}

enum exit_code admin_top_run(struct tool *tool)
{
    struct tool scratch = {.arena.heap = &tool->system.heap};

    return remote_run(tool, watch, &(struct top){.scratch = &scratch});
}
