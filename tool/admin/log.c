/* `keelmq admin log`. With --json, each line is an object. */
#include <inttypes.h>
#include <stdio.h>

#include "tool/admin/commands.h"
#include "tool/admin/remote.h"
#include "tool/admin/view.h"

#define POLL_INTERVAL_MS 250

struct following {
    bool has_begun;
    bool has_ended;
};

static void print_member(struct json line, const char *key, const char *end)
{
    uint8_t memory[2 * LOG_LINE_MAX];
    struct writer text = writer_of(memory, sizeof memory);

    if (json_read_string(json_member(line, key), &text))
        view_print_escaped(writer_bytes(&text));
    printf("%s", end);
}

static bool take_lines(struct remote *remote, void *context)
{
    struct following *following = context;
    struct json_items lines = json_items_of(json_member(remote->result, "lines"));
    uint64_t missed;
    bool has_more;

    if (!json_read_bool(json_member(remote->result, "more"), &has_more) ||
        !json_read_unsigned(json_member(remote->result, "missed"), UINT64_MAX, &missed))
        return remote_distrust(remote);
    if (missed > 0 && following->has_begun)
        tool_complain("keelmq: warning: %" PRIu64 " lines went by too fast to be read.", missed);
    following->has_begun = true;

    for (struct json line; json_next(&lines, NULL, &line);) {
        if (tool_has_flag(remote->tool, FLAG_JSON)) {
            view_print_json(line.text);
            putchar('\n');
        } else {
            print_member(line, "time", " ");
            print_member(line, "level", " ");
            print_member(line, "text", "\n");
        }
    }
    following->has_ended = fflush(stdout) != 0 || (!has_more && !tool_has_flag(remote->tool, FLAG_ADMIN_FOLLOW));
    return !following->has_ended && (has_more || remote_pause(POLL_INTERVAL_MS));
}

static bool show_log(struct remote *remote, void *context)
{
    struct following *following = context;

    wire_catch_interruptions();
    return remote_ask_pages(remote, "log", take_lines, following) || following->has_ended || wire_interruption();
}

enum exit_code admin_log_run(struct tool *tool)
{
    return remote_run(tool, show_log, &(struct following){0});
}
