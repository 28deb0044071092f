/* `keelmq admin history`. With --json it writes what `keelmq disk export --format jsonl` does. */
#include <inttypes.h>

#include "base/json.h"
#include "tool/admin/commands.h"
#include "tool/admin/remote.h"
#include "tool/admin/view.h"
#include "tool/disk.h"
#include "tool/disk_records.h"
#include "tool/telemetry.h"

#define ESCAPE_SIZE   6 /* \u0001 */
#define OBJECT_MARGIN 256

struct history {
    struct record_span span;
    struct record_parts parts;
    struct fields fields;
    struct writer object;
    uint64_t gaps;
    bool has_printed;
};

static void print_object(struct tool *tool, struct history *history)
{
    const struct bytes *values = history->fields.values;
    size_t size = 0;
    struct writer *out;

    for (enum field_id id = 0; id < FIELD_COUNT; id++)
        size += values[id].size;
    out = record_room(tool, &history->object, ESCAPE_SIZE * size + OBJECT_MARGIN);
    json_begin_object(out, NULL);
    for (enum field_id id = 0; id < FIELD_COUNT; id++) {
        if (field_is_string(id)) {
            json_bytes(out, field_names[id], values[id]);
        } else {
            json_begin_value(out, field_names[id]);
            write_bytes(out, values[id]);
        }
    }
    json_end_object(out);
    fwrite(out->data, 1, out->size, stdout);
}

static void print_record(struct tool *tool, struct history *history, const struct telemetry *record)
{
    static const enum field_id shown[] = {FIELD_TIME, FIELD_IDENTITY, FIELD_TOPIC};

    record_to_fields(tool, record, &history->fields);
    if (tool_has_flag(tool, FLAG_JSON)) {
        print_object(tool, history);
    } else {
        for (size_t i = 0; i < ARRAY_SIZE(shown); i++) {
            view_print_escaped(history->fields.values[shown[i]]);
            printf("  ");
        }
        view_print_escaped(record->part);
    }
    putchar('\n');
    history->has_printed = true;
}

static bool take_records(struct remote *remote, void *context)
{
    struct history *history = context;
    uint64_t gaps;

    if (!json_read_unsigned(json_member(remote->result, "gaps"), UINT32_MAX, &gaps))
        return remote_distrust(remote);
    history->gaps += gaps;
    for (struct reader in = reader_of(remote->attachment); in.left > 0;) {
        struct telemetry record;

        if (!telemetry_parse(read_prefixed32(&in), &record))
            return remote_distrust(remote);
        if (!record_is_valid(&record))
            history->parts.left_out += record.part_offset == 0;
        else if (record_assemble(remote->tool, &history->parts, &record))
            print_record(remote->tool, history, &record);
    }
    return !ferror(stdout);
}

static bool replay(struct remote *remote, void *context)
{
    struct history *history = context;
    struct tool *tool = remote->tool;
    const char *line = remote_line(tool);

    if (tool_has_flag(tool, FLAG_SINCE))
        line = tool_format(tool, "%s --since %" PRId64, line, history->span.since_ms);
    if (tool_has_flag(tool, FLAG_UNTIL))
        line = tool_format(tool, "%s --until %" PRId64, line, history->span.until_ms);
    if (!remote_ask_pages(remote, line, take_records, history))
        return false;
    if (!history->has_printed && !tool_has_flag(tool, FLAG_JSON))
        tool_complain("There are none. The log has only the topics in telemetry.filters.");
    record_end_parts(&history->parts);
    return history->gaps == 0 ||
           tool_refuse("The records that could be read were printed.",
                       "in %" PRIu64 " place%s the log was damaged, or was dropped before it was read.", history->gaps,
                       plural(history->gaps));
}

enum exit_code admin_history_run(struct tool *tool)
{
    struct history history = {0};
    enum exit_code code = record_parse_span(tool, &history.span);

    return code == EXIT_DONE ? remote_run(tool, replay, &history) : code;
}
