/* `keelmq disk create`, `info`, `verify`, `grow` and `reset-floor`. */
#include <inttypes.h>
#include <stdio.h>

#include "base/date.h"
#include "store/access.h"
#include "tool/disk.h"

#define SHORT_TEXT_SIZE 64

struct disk_facts {
    struct store_description layout;
    const char *id;
    bool is_measured; /* the database could be opened */
    size_t access_used;
    bool has_readable_access;
    uint64_t database_used;
};

static void print_capacity(struct tool *tool, const struct offline_disk *disk)
{
    struct store_description layout;

    store_describe(disk->store, &layout);
    printf("%s: %s, with room for a database of %s and %s of telemetry.\n", disk->path,
           disk_size_text(tool, layout.disk_size), disk_size_text(tool, layout.database_capacity),
           disk_size_text(tool, layout.telemetry_capacity));
}

enum exit_code disk_create_run(struct tool *tool)
{
    struct disk_shape shape = disk_shape_flags(tool, 0);
    enum exit_code code = disk_size_flag(tool, &shape.size);
    struct offline_disk disk;
    struct draft draft;
    bool made = false;

    if (code != EXIT_DONE)
        return code;
    if (!files_begin_draft(tool, tool->invocation.operand, &draft))
        return EXIT_FAILED;
    if (disk_format_draft(&draft, shape) && disk_open_draft(tool, &disk, &draft, STORE_READ_ONLY)) {
        made = files_keep_draft(tool, &draft);
        if (made)
            print_capacity(tool, &disk);
        disk_close(&disk);
    }
    files_end_draft(&draft);
    return made ? EXIT_DONE : EXIT_FAILED;
}

static struct writer short_text(struct tool *tool)
{
    return writer_of(tool_alloc(tool, SHORT_TEXT_SIZE, 1), SHORT_TEXT_SIZE);
}

static const char *date_text(struct tool *tool, int64_t unix_time_s)
{
    struct writer out = short_text(tool);

    write_date(&out, unix_time_s);
    return writer_string(&out);
}

static uint64_t backup_size(const struct store_description *layout, const struct store_backup *backup)
{
    return (uint64_t)backup->pages * layout->block_size;
}

static void print_json(struct tool *tool, const struct disk_facts *facts)
{
    const struct store_description *layout = &facts->layout;
    const struct {
        const char *name;
        uint64_t value;
    } numbers[] = {
        {"format_version", layout->format_version},
        {"generation", layout->generation},
        {"disk_bytes", layout->disk_size},
        {"sector_bytes", layout->sector_size},
        {"block_bytes", layout->block_size},
        {"partition_offset_bytes", layout->partition_offset},
        {"partition_bytes", layout->partition_size},
        {"telemetry_shares", layout->telemetry_shares},
        {"telemetry_capacity_bytes", layout->telemetry_capacity},
        {"telemetry_used_bytes", layout->telemetry_used},
        {"database_capacity_bytes", layout->database_capacity},
    };
    const char *separator = "";

    printf("{\"id\":\"%s\",\"created\":\"%s\"", facts->id, date_text(tool, layout->created_unix_time_s));
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        printf(",\"%s\":%" PRIu64, numbers[i].name, numbers[i].value);
    printf(",\"access_capacity_bytes\":%zu,\"access_used_bytes\":%s", STORE_ACCESS_CAPACITY,
           facts->has_readable_access ? tool_format(tool, "%zu", facts->access_used) : "null");
    printf(",\"database_used_bytes\":%s,\"backups\":[",
           facts->is_measured ? tool_format(tool, "%" PRIu64, facts->database_used) : "null");
    for (const struct store_backup *backup = layout->backups; backup < layout->backups + STORE_BACKUPS; backup++) {
        if (backup->pages == 0)
            continue;
        printf("%s{\"time\":\"%s\",\"bytes\":%" PRIu64 "}", separator, date_text(tool, backup->unix_time_s),
               backup_size(layout, backup));
        separator = ",";
    }
    printf("]}\n");
}

static void print_plain(struct tool *tool, const struct disk_facts *facts)
{
    const struct store_description *layout = &facts->layout;

    printf("id          %s\n", facts->id);
    printf("format      version %" PRIu32 ", generation %" PRIu64 "\n", layout->format_version, layout->generation);
    printf("created     %s\n", date_text(tool, layout->created_unix_time_s));
    printf("size        %s, in sectors of %" PRIu32 " bytes\n", disk_size_text(tool, layout->disk_size),
           layout->sector_size);
    printf("partition   %s at byte %" PRIu64 "\n", disk_size_text(tool, layout->partition_size),
           layout->partition_offset);
    printf("database    %s of %s\n",
           facts->is_measured ? disk_size_text(tool, facts->database_used) : "an unknown part",
           disk_size_text(tool, layout->database_capacity));
    printf("telemetry   %s of %s\n", disk_size_text(tool, layout->telemetry_used),
           disk_size_text(tool, layout->telemetry_capacity));
    printf("access      %s of %s\n",
           facts->has_readable_access ? disk_size_text(tool, facts->access_used) : "an unknown part",
           disk_size_text(tool, STORE_ACCESS_CAPACITY));
    for (int i = 0; i < STORE_BACKUPS; i++) {
        const struct store_backup *backup = &layout->backups[i];

        if (backup->pages == 0)
            printf("backup %c    none\n", 'A' + i);
        else
            printf("backup %c    %s, from %s\n", 'A' + i, disk_size_text(tool, backup_size(layout, backup)),
                   date_text(tool, backup->unix_time_s));
    }
}

/* Damage is logged as it is met. */
static void measure_access(struct tool *tool, struct offline_disk *disk, struct disk_facts *facts)
{
    struct writer unused = short_text(tool);
    struct buffer state = {0};

    facts->has_readable_access = store_load_access(disk->store, &state, &unused);
    facts->access_used = buffer_size(&state);
    buffer_clear(&state, disk->files.host.env->heap);
}

enum exit_code disk_info_run(struct tool *tool)
{
    struct writer id = short_text(tool);
    struct offline_disk disk;
    struct disk_facts facts;

    if (!disk_open(tool, &disk, tool->invocation.operand, STORE_READ_ONLY))
        return EXIT_FAILED;
    write_hex(&id, BYTES(disk.description.id, STORE_ID_SIZE));
    facts = (struct disk_facts){.layout = disk.description, .id = writer_string(&id)};
    measure_access(tool, &disk, &facts);
    facts.is_measured = store_measure(disk.store, &facts.database_used, &disk.error);
    if (tool_has_flag(tool, FLAG_JSON))
        print_json(tool, &facts);
    else
        print_plain(tool, &facts);
    if (!facts.is_measured)
        disk_refuse(&disk, "open the database", "`keelmq disk verify` reports damage by position.");
    disk_close(&disk);
    return facts.is_measured ? EXIT_DONE : EXIT_FAILED;
}

enum exit_code disk_verify_run(struct tool *tool)
{
    struct offline_disk disk;
    uint64_t damage;

    if (!disk_open(tool, &disk, tool->invocation.operand, STORE_READ_ONLY))
        return EXIT_FAILED;
    damage = store_verify(disk.store);
    if (damage == 0)
        printf("%s: no damage found.\n", disk.path);
    else
        tool_refuse(
            "Keep a copy of it. A broker restores a damaged database from its backup, and skips damaged telemetry.",
            "%s is damaged in %" PRIu64 " place%s.", disk.path, damage, plural(damage));
    disk_close(&disk);
    return damage == 0 ? EXIT_DONE : EXIT_FAILED;
}

static bool grow(struct tool *tool, struct offline_disk *disk, uint64_t size)
{
    if (size > 0 && !file_disk_extend(&disk->files.file, size, &disk->error))
        return disk_refuse(disk, "set the size",
                           "`keelmq disk migrate` makes a smaller copy. Enlarge a device first, and leave --size out.");
    if (!store_grow(disk->store, &disk->error))
        return disk_refuse(disk, "grow the disk", "What it holds is safe. Remove the cause, and try again.");
    print_capacity(tool, disk);
    return true;
}

enum exit_code disk_grow_run(struct tool *tool)
{
    struct offline_disk disk;
    uint64_t size;
    enum exit_code code = disk_size_flag(tool, &size);

    if (code != EXIT_DONE)
        return code;
    if (!disk_open(tool, &disk, tool->invocation.operand, STORE_READ_WRITE))
        return EXIT_FAILED;
    code = grow(tool, &disk, size) ? EXIT_DONE : EXIT_FAILED;
    disk_close(&disk);
    return code;
}

enum exit_code disk_reset_floor_run(struct tool *tool)
{
    struct offline_disk disk;
    bool done;

    if (!disk_open(tool, &disk, tool->invocation.operand, STORE_READ_WRITE))
        return EXIT_FAILED;
    done = store_reset_time_floor(disk.store, &disk.error) ||
           disk_refuse(&disk, "reset the time floor", "What it holds is safe. Remove the cause, and try again.");
    if (done)
        printf("%s has no saved time now. Check the machine's clock before the broker starts.\n", disk.path);
    disk_close(&disk);
    return done ? EXIT_DONE : EXIT_FAILED;
}
