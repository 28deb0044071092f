/* `keelmq admin audit` and `keelmq disk audit`, which print the same. */
#include "store/audit.h"

#include <inttypes.h>

#include "base/json.h"
#include "tool/admin/commands.h"
#include "tool/admin/remote.h"
#include "tool/admin/view.h"
#include "tool/disk.h"

struct reading {
    struct tool *tool;
    struct view_rows rows;
};

static const char *const columns[] = {"number", "time", "operator", "address", "signed", "outcome", "command", NULL};

static void print_entries(struct reading *reading)
{
    struct tool *tool = reading->tool;
    struct view_rows *rows = &reading->rows;
    size_t kept = 0;

    for (size_t i = 0; i < rows->count; i++) {
        bool is_change = false;

        if (!tool_has_flag(tool, FLAG_ADMIN_CHANGES) ||
            (json_read_bool(json_member(rows->items[i], "change"), &is_change) && is_change))
            rows->items[kept++] = rows->items[i];
    }
    rows->count = kept;
    rows->columns = columns;
    view_print_list(tool, "audit", rows, false);
}

static bool take_page(struct remote *remote, void *context)
{
    struct reading *reading = context;

    view_add_rows(reading->tool, &reading->rows, json_member(remote->result, "audit"));
    return true;
}

static bool read_live(struct remote *remote, void *reading)
{
    if (!remote_ask_pages(remote, "audit", take_page, reading))
        return false;
    print_entries(reading);
    return true;
}

enum exit_code admin_audit_run(struct tool *tool)
{
    return remote_run(tool, read_live, &(struct reading){.tool = tool});
}

static bool take_entry(void *context, const struct audit_entry *entry)
{
    struct reading *reading = context;
    uint8_t memory[AUDIT_ENTRY_MAX * sizeof "\\u0001"];
    struct writer out = writer_of(memory, sizeof memory);

    json_begin_array(&out, NULL);
    audit_entry_json(&out, entry);
    json_end_array(&out);
    view_add_rows(reading->tool, &reading->rows, (struct json){JSON_ARRAY, writer_bytes(&out)});
    return true;
}

enum exit_code disk_audit_run(struct tool *tool)
{
    struct reading reading = {.tool = tool};
    struct offline_disk disk;
    uint64_t damage;

    if (!disk_open(tool, &disk, tool->invocation.operand, STORE_READ_ONLY))
        return EXIT_FAILED;
    damage = store_walk_audit(disk.store, take_entry, &reading);
    disk_close(&disk);
    print_entries(&reading);
    if (damage == 0)
        return EXIT_DONE;
    tool_refuse("The entries that could be read were printed.", "the audit log is damaged in %" PRIu64 " place%s.",
                damage, plural(damage));
    return EXIT_FAILED;
}
