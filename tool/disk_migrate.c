/* `keelmq disk migrate`. A dry run does all of the work and does not keep it, so its verdict is exact. */
#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "install/install.h"
#include "store/access.h"
#include "store/audit.h"
#include "tool/disk.h"

#define LARGER "Nothing was written. Choose a larger --size, or other --telemetry-shares."

/* Sums up a telemetry log, and copies it if there is a target. */
struct log_walk {
    struct offline_disk *target;
    struct writer encoded;
    struct hash_key digest; /* each record's hash keys the next, so order counts */
    uint64_t records;
    bool has_failed;
};

struct migration {
    struct tool *tool;
    struct offline_disk source;
    struct draft draft;
    struct log_walk copied;
    uint64_t database_used;
    bool boots;
};

static struct log_walk new_walk(struct tool *tool, struct offline_disk *target)
{
    return (struct log_walk){.target = target, .encoded = writer_of(tool_alloc(tool, ROW_SIZE_MAX, 1), ROW_SIZE_MAX)};
}

static bool visit(void *context, const struct telemetry *record)
{
    struct log_walk *walk = context;
    struct writer encoded = walk->encoded;

    telemetry_write(&encoded, record);
    walk->digest.words[0] = hash_bytes(&walk->digest, writer_bytes(&encoded));
    walk->records += record->part_offset == 0;
    walk->has_failed = walk->target && !store_append_telemetry(walk->target->store, record, &walk->target->error);
    return !walk->has_failed;
}

/* By way of a SQLite file, so the rows are inserted afresh under this release's schema, with no free pages. */
static bool copy_database(struct migration *migration, struct offline_disk *target)
{
    struct draft file;
    bool copied;

    if (!files_begin_draft(migration->tool, migration->draft.path, &file))
        return false;
    copied = disk_export_database(&migration->source, &file) &&
             disk_import_database(target, file.fd, "copy the database", LARGER);
    files_end_draft(&file);
    return copied;
}

static bool copy_telemetry(struct migration *migration, struct offline_disk *target)
{
    uint64_t damage;

    migration->copied = new_walk(migration->tool, target);
    damage = store_walk_telemetry(migration->source.store, visit, &migration->copied);
    if (migration->copied.has_failed || !store_flush_telemetry(target->store, &target->error))
        return disk_refuse(target, "copy the telemetry log", LARGER);
    if (damage > 0)
        return tool_refuse("Nothing was written. `keelmq disk export` and `import` carry over what can be read.",
                           "the telemetry log of %s is damaged.", migration->source.path);
    return true;
}

static bool copy_access(struct migration *migration, struct offline_disk *target)
{
    struct offline_disk *source = &migration->source;
    int64_t floor_s = store_time_floor(source->store);
    struct buffer state = {0};
    bool copied;

    if (!store_load_access(source->store, &state, &source->error))
        return disk_refuse(source, "read the access state",
                           "Nothing was written. Boot it, and see \"Lost access state\" in docs/access.md.");
    copied = store_save_access(target->store, buffer_bytes(&state), &target->error) &&
             (floor_s == 0 || store_save_time_floor(target->store, floor_s));
    buffer_clear(&state, source->files.host.env->heap);
    return copied || disk_refuse(target, "copy the access state", "Nothing was written.");
}

static bool copy_entry(void *context, const struct audit_entry *entry)
{
    struct offline_disk *target = context;

    return store_append_audit(target->store, entry, &target->error);
}

static bool copy_audit(struct migration *migration, struct offline_disk *target)
{
    if (store_walk_audit(migration->source.store, copy_entry, target) > 0)
        tool_complain("keelmq: warning: the damaged part of the audit log is left out.");
    return target->error.size == 0 || disk_refuse(target, "copy the audit log", "Nothing was written.");
}

static bool copy_slots(struct offline_disk *target, const struct installation *original)
{
    struct volume *volume = store_volume(target->store);
    struct installation copy;
    bool copied = install_open(&copy, volume) && install_copy(original, &copy);

    install_close(&copy);
    return copied || tool_refuse("Nothing was written.", "cannot copy the boot files: %s.", volume->problem);
}

/* Boot files that are lost must not keep anybody from the data. */
static bool copy_installation(struct migration *migration, struct offline_disk *target)
{
    struct installation original;
    bool is_readable = install_open(&original, store_volume(migration->source.store));
    bool is_installed = is_readable && original.exists;
    bool copied = !is_installed || copy_slots(target, &original);

    migration->boots = is_installed && install_next_slot(&original);
    if (!is_readable || (is_installed && !migration->boots))
        tool_complain("keelmq: warning: the boot files are damaged or gone, so the copy does not boot%s.\n"
                      "  `keelmq disk update --config` mends that.",
                      is_readable ? "" : ", and pins no key");
    install_close(&original);
    return copied;
}

static bool fill(struct migration *migration)
{
    struct offline_disk target;
    bool filled;

    if (!disk_open_draft(migration->tool, &target, &migration->draft, STORE_READ_WRITE))
        return false;
    filled = copy_access(migration, &target) && copy_audit(migration, &target) && copy_database(migration, &target) &&
             copy_telemetry(migration, &target) && copy_installation(migration, &target);
    disk_close(&target);
    return filled;
}

static bool check_copy(struct migration *migration, struct offline_disk *target)
{
    struct tool *tool = migration->tool;
    struct log_walk found = new_walk(tool, NULL);

    if (store_verify(target->store) > 0 || store_walk_telemetry(target->store, visit, &found) > 0)
        return tool_refuse("Nothing was written. Check the storage that it is on.", "the copy is damaged.");
    if (found.digest.words[0] != migration->copied.digest.words[0])
        return tool_refuse(LARGER, "the new telemetry log, of %s, holds only %" PRIu64 " of the %" PRIu64 " records.",
                           disk_size_text(tool, target->description.telemetry_capacity), found.records,
                           migration->copied.records);
    return store_measure(target->store, &migration->database_used, &target->error) ||
           disk_refuse(target, "open the copy", "Nothing was written.");
}

static void report(const struct migration *migration, const struct store_description *layout)
{
    struct tool *tool = migration->tool;

    printf("%s: %s, format version %" PRIu32 ", verified.\n", migration->draft.path,
           disk_size_text(tool, layout->disk_size), layout->format_version);
    printf("database    %s of %s\n", disk_size_text(tool, migration->database_used),
           disk_size_text(tool, layout->database_capacity));
    printf("telemetry   %s of %s, %" PRIu64 " record%s\n", disk_size_text(tool, layout->telemetry_used),
           disk_size_text(tool, layout->telemetry_capacity), migration->copied.records,
           plural(migration->copied.records));
    if (migration->boots)
        printf("boot        installed, as the original is\n");
    if (!tool_has_flag(tool, FLAG_WRITE))
        printf("This was a dry run. Add --write to keep the new disk.\n");
}

static bool migrate(struct migration *migration, uint64_t size)
{
    struct tool *tool = migration->tool;
    const struct store_description *old = &migration->source.description;
    struct disk_shape shape = {
        .size = size ?: old->disk_size,
        .sector_size = tool_flag_number(tool, FLAG_SECTOR_SIZE, old->sector_size),
        .telemetry_shares = tool_flag_number(tool, FLAG_TELEMETRY_SHARES, old->telemetry_shares),
    };
    struct offline_disk target;
    bool migrated;

    /* It is opened again for the check, which then sees only what was written. */
    if (!disk_format_draft(&migration->draft, shape) || !fill(migration) ||
        !disk_open_draft(tool, &target, &migration->draft, STORE_READ_ONLY))
        return false;
    migrated = check_copy(migration, &target) &&
               (!tool_has_flag(tool, FLAG_WRITE) || files_keep_draft(tool, &migration->draft));
    if (migrated)
        report(migration, &target.description);
    disk_close(&target);
    return migrated;
}

enum exit_code disk_migrate_run(struct tool *tool)
{
    struct migration migration = {.tool = tool};
    bool migrated = false;
    uint64_t size;
    enum exit_code code = disk_size_flag(tool, &size);

    if (code != EXIT_DONE)
        return code;
    if (!disk_open(tool, &migration.source, tool->invocation.operand, STORE_READ_ONLY))
        return EXIT_FAILED;
    if (files_begin_draft(tool, tool_flag(tool, FLAG_OUTPUT, ""), &migration.draft)) {
        migrated = migrate(&migration, size);
        files_end_draft(&migration.draft);
    }
    disk_close(&migration.source);
    return migrated ? EXIT_DONE : EXIT_FAILED;
}
