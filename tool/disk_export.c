/* `keelmq disk export`. */
#include <inttypes.h>
#include <unistd.h>

#include "base/text.h"
#include "base/utf8.h"
#include "mqtt/topic.h"
#include "tool/disk.h"
#include "tool/disk_records.h"

struct export
{
    struct tool *tool;
    const struct record_format *format; /* NULL for the database */
    int64_t since_ms;
    int64_t until_ms;
    FILE *out;
    struct fields fields;

    struct writer payload; /* the parts so far */
    uint32_t payload_size; /* that they are to reach; 0 if none are awaited */
    int64_t payload_time_ms;

    uint64_t written;
    uint64_t left_out;
};

static const struct {
    const char *name; /* also of files, after their last dot */
    const struct record_format *format;
} formats[] = {{"jsonl", &jsonl_format}, {"ndjson", &jsonl_format}, {"json", &jsonl_format}, {"csv", &csv_format}};

static const struct record_format *chosen_format(const struct tool *tool)
{
    const char *dot = strrchr(tool_flag(tool, FLAG_OUTPUT, ""), '.');
    const char *name = tool_flag(tool, FLAG_FORMAT, dot ? dot + 1 : "");

    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        if (text_equal_ignoring_case(bytes_from_string(name), bytes_from_string(formats[i].name)))
            return formats[i].format;
    }
    return NULL;
}

static bool parse_time_flag(struct tool *tool, enum flag_id id, int64_t *unix_time_ms)
{
    const char *text = tool_flag(tool, id, NULL);

    if (!text || record_parse_time(bytes_from_string(text), unix_time_ms))
        return true;
    command_misused(tool, "%s takes a time such as 2027-01-31 or 2027-01-31T08:00:00+01:00, not `%s`.", flags[id].name,
                    text);
    return false;
}

static enum exit_code parse_flags(struct tool *tool, struct export *export)
{
    struct words filters = tool->invocation.values[FLAG_FILTER];

    for (enum flag_id id = FLAG_SINCE; id <= FLAG_FILTER && !export->format; id++) {
        if (tool_has_flag(tool, id))
            return command_misused(tool, "%s is for telemetry; add --format jsonl or --format csv.", flags[id].name);
    }
    if (!export->format && !tool_has_flag(tool, FLAG_OUTPUT))
        return command_misused(tool, "disk export needs --output FILE for the database, or a --format for telemetry.");
    if (!parse_time_flag(tool, FLAG_SINCE, &export->since_ms) || !parse_time_flag(tool, FLAG_UNTIL, &export->until_ms))
        return EXIT_USAGE;
    if (export->since_ms >= export->until_ms)
        return command_misused(tool, "--until must be later than --since.");
    for (size_t i = 0; i < filters.count; i++) {
        struct bytes filter = bytes_from_string(filters.items[i]);

        if (!utf8_is_text(filter) || !mqtt_filter_is_valid(filter))
            return command_misused(tool, "`%s` is not a valid topic filter.", filters.items[i]);
    }
    return EXIT_DONE;
}

static bool is_wanted(const struct export *export, const struct telemetry *record)
{
    struct words filters = export->tool->invocation.values[FLAG_FILTER];

    if (record->unix_time_ms < export->since_ms || record->unix_time_ms >= export->until_ms)
        return false;
    for (size_t i = 0; i < filters.count; i++) {
        if (mqtt_filter_covers(bytes_from_string(filters.items[i]), record->topic))
            return true;
    }
    return filters.count == 0;
}

/* True once `record` has its whole payload. The ring's end, or a power cut, can leave only some of the parts. */
static bool assemble(struct export *export, struct telemetry *record)
{
    bool goes_on = record->part_offset > 0 && record->part_offset == export->payload.size &&
                   record->payload_size == export->payload_size && record->unix_time_ms == export->payload_time_ms;

    if (!goes_on) {
        export->left_out += export->payload_size > 0;
        export->payload_size = 0;
        if (record->part.size == record->payload_size)
            return true;
        if (record->part_offset > 0 || record->payload_size > RECORD_PAYLOAD_MAX)
            return false;
        export->payload_size = record->payload_size;
        export->payload_time_ms = record->unix_time_ms;
        record_room(export->tool, &export->payload, record->payload_size);
    }
    write_bytes(&export->payload, record->part);
    if (export->payload.size < export->payload_size)
        return false;
    export->payload_size = 0;
    record->part = writer_bytes(&export->payload);
    return true;
}

static bool export_record(void *context, const struct telemetry *stored)
{
    struct export *export = context;
    struct telemetry record = *stored;

    if (!record_is_valid(&record)) {
        export->left_out += record.part_offset == 0;
    } else if (is_wanted(export, &record) && assemble(export, &record)) {
        record_to_fields(export->tool, &record, &export->fields);
        export->format->write(export->out, &export->fields);
        export->written++;
    }
    return !ferror(export->out);
}

/* Returns how much damage it passed over. */
static uint64_t write_telemetry(struct export *export, struct offline_disk *disk)
{
    uint64_t damage;

    if (export->format->write_header)
        export->format->write_header(export->out);
    damage = store_walk_telemetry(disk->store, export_record, export);
    export->left_out += export->payload_size > 0;
    if (export->left_out > 0 && !ferror(export->out))
        tool_complain("keelmq: warning: left out %" PRIu64 " incomplete record%s.", export->left_out,
                      plural(export->left_out));
    return damage;
}

static bool check_undamaged(uint64_t damage)
{
    return damage == 0 || tool_refuse("The records that could be read were exported.",
                                      "the telemetry log is damaged in %" PRIu64 " place%s.", damage, plural(damage));
}

static bool export_telemetry(struct export *export, struct offline_disk *disk, const struct draft *draft)
{
    uint64_t damage;
    bool kept;

    export->out = fopen(draft->working_path, "r+e");
    if (!export->out)
        return files_refuse_write(draft->path);
    damage = write_telemetry(export, disk);
    kept = fflush(export->out) == 0 && !ferror(export->out) ? files_keep_draft(export->tool, draft)
                                                            : files_refuse_write(draft->path);
    fclose(export->out);
    if (kept)
        printf("%s: %" PRIu64 " telemetry record%s.\n", draft->path, export->written, plural(export->written));
    return kept && check_undamaged(damage);
}

static bool export_database(struct tool *tool, struct offline_disk *disk, const struct draft *draft)
{
    if (!disk_export_database(disk, draft) || !files_keep_draft(tool, draft))
        return false;
    printf("%s: a SQLite database of %s.\n", draft->path,
           disk_size_text(tool, (uint64_t)lseek(draft->fd, 0, SEEK_END)));
    return true;
}

enum exit_code disk_export_run(struct tool *tool)
{
    struct export export = {tool, chosen_format(tool), INT64_MIN, INT64_MAX, .out = stdout};
    enum exit_code code = parse_flags(tool, &export);
    struct offline_disk disk;
    struct draft draft;
    bool exported = false;

    if (code != EXIT_DONE)
        return code;
    if (!disk_open(tool, &disk, tool->invocation.operand, STORE_READ_ONLY))
        return EXIT_FAILED;
    if (export.format && !tool_has_flag(tool, FLAG_OUTPUT)) {
        exported = check_undamaged(write_telemetry(&export, &disk));
    } else if (files_begin_draft(tool, tool_flag(tool, FLAG_OUTPUT, ""), &draft)) {
        exported = export.format ? export_telemetry(&export, &disk, &draft) : export_database(tool, &disk, &draft);
        files_end_draft(&draft);
    }
    disk_close(&disk);
    return exported ? EXIT_DONE : EXIT_FAILED;
}
