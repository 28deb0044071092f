#include "tool/telemetry.h"

#include <inttypes.h>

#include "base/date.h"
#include "base/text.h"
#include "tool/disk.h"
#include "tool/disk_records.h"

static bool parse_age(struct bytes text, int64_t now_s, int64_t *unix_time_ms)
{
    static const struct {
        uint8_t letter;
        uint32_t seconds;
    } units[] = {{'s', 1}, {'m', 60}, {'h', 3600}, {'d', SECONDS_PER_DAY}};
    uint64_t count;

    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (text.data[text.size - 1] == units[i].letter &&
            text_parse_number(bytes_first(text, text.size - 1), 10, UINT32_MAX, &count)) {
            *unix_time_ms = MAX(now_s - (int64_t)count * units[i].seconds, INT64_C(0)) * MS_PER_S;
            return true;
        }
    }
    return false;
}

static bool parse_time_flag(struct tool *tool, enum flag_id id, int64_t *unix_time_ms)
{
    const char *text = tool_flag(tool, id, NULL);

    if (!text || record_parse_time(bytes_from_string(text), unix_time_ms) ||
        parse_age(bytes_from_string(text), tool->system.env.unix_time_s, unix_time_ms))
        return true;
    command_misused(tool,
                    "%s takes a time such as 2027-01-31 or 2027-01-31T08:00:00+01:00, or an age such as 15m, not `%s`.",
                    flags[id].name, text);
    return false;
}

enum exit_code record_parse_span(struct tool *tool, struct record_span *out)
{
    *out = (struct record_span){INT64_MIN, INT64_MAX};
    if (!parse_time_flag(tool, FLAG_SINCE, &out->since_ms) || !parse_time_flag(tool, FLAG_UNTIL, &out->until_ms))
        return EXIT_USAGE;
    return out->since_ms < out->until_ms ? EXIT_DONE : command_misused(tool, "--until must be later than --since.");
}

bool record_assemble(struct tool *tool, struct record_parts *parts, struct telemetry *record)
{
    bool goes_on = record->part_offset > 0 && record->part_offset == parts->payload.size &&
                   record->payload_size == parts->payload_size && record->unix_time_ms == parts->payload_time_ms;

    if (!goes_on) {
        parts->left_out += parts->payload_size > 0;
        parts->payload_size = 0;
        if (record->part.size == record->payload_size)
            return true;
        if (record->part_offset > 0 || record->payload_size > RECORD_PAYLOAD_MAX)
            return false;
        parts->payload_size = record->payload_size;
        parts->payload_time_ms = record->unix_time_ms;
        record_room(tool, &parts->payload, record->payload_size);
    }
    write_bytes(&parts->payload, record->part);
    if (parts->payload.size < parts->payload_size)
        return false;
    parts->payload_size = 0;
    record->part = writer_bytes(&parts->payload);
    return true;
}

void record_end_parts(const struct record_parts *parts)
{
    uint64_t count = parts->left_out + (parts->payload_size > 0);

    if (count > 0)
        tool_complain("keelmq: warning: left out %" PRIu64 " incomplete record%s.", count, plural(count));
}
