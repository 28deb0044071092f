/* `keelmq disk export`. */
#include <inttypes.h>
#include <unistd.h>

#include "base/text.h"
#include "base/utf8.h"
#include "mqtt/topic.h"
#include "tool/disk.h"
#include "tool/disk_records.h"
#include "tool/telemetry.h"

struct export
{
    struct tool *tool;
    const struct record_format *format; /* NULL for the database */
    struct record_span span;
    FILE *out;
    struct fields fields;
    struct record_parts parts;
    uint64_t written;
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

static enum exit_code parse_flags(struct tool *tool, struct export *export)
{
    struct words filters = tool->invocation.values[FLAG_FILTER];

    for (enum flag_id id = FLAG_SINCE; id <= FLAG_FILTER && !export->format; id++) {
        if (tool_has_flag(tool, id))
            return command_misused(tool, "%s is for telemetry; add --format jsonl or --format csv.", flags[id].name);
    }
    if (!export->format && !tool_has_flag(tool, FLAG_OUTPUT))
        return command_misused(tool, "disk export needs --output FILE for the database, or a --format for telemetry.");
    for (size_t i = 0; i < filters.count; i++) {
        struct bytes filter = bytes_from_string(filters.items[i]);

        if (!utf8_is_text(filter) || !mqtt_filter_is_valid(filter))
            return command_misused(tool, "`%s` is not a valid topic filter.", filters.items[i]);
    }
    return record_parse_span(tool, &export->span);
}

static bool is_wanted(const struct export *export, const struct telemetry *record)
{
    struct words filters = export->tool->invocation.values[FLAG_FILTER];

    if (record->unix_time_ms < export->span.since_ms || record->unix_time_ms >= export->span.until_ms)
        return false;
    for (size_t i = 0; i < filters.count; i++) {
        if (mqtt_filter_covers(bytes_from_string(filters.items[i]), record->topic))
            return true;
    }
    return filters.count == 0;
}

static bool export_record(void *context, const struct telemetry *stored)
{
    struct export *export = context;
    struct telemetry record = *stored;

    if (!record_is_valid(&record)) {
        export->parts.left_out += record.part_offset == 0;
    } else if (is_wanted(export, &record) && record_assemble(export->tool, &export->parts, &record)) {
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
    if (!ferror(export->out))
        record_end_parts(&export->parts);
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
    struct export export = {tool, chosen_format(tool), .out = stdout};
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
