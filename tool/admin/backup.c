/* `keelmq admin backup`. The file gets its name only when it is whole. */
#include <signal.h>
#include <stdio.h>

#include "base/json.h"
#include "tool/admin/commands.h"
#include "tool/admin/remote.h"
#include "tool/admin/view.h"
#include "tool/disk.h"

struct backup {
    struct draft draft;
    uint64_t written;
};

static bool take_piece(struct remote *remote, void *context)
{
    struct backup *backup = context;
    uint64_t offset;

    if (!json_read_unsigned(json_member(remote->result, "offset"), UINT64_MAX, &offset) || offset != backup->written)
        return remote_distrust(remote);
    backup->written += remote->attachment.size;
    return files_write_all(backup->draft.fd, remote->attachment) || files_refuse_write(backup->draft.path);
}

static void report(struct tool *tool, const struct backup *backup, struct json time)
{
    size_t capacity = strlen(backup->draft.path) * sizeof "\\u0001" + LOG_LINE_MAX;
    struct writer out = writer_of(tool_alloc(tool, capacity, 1), capacity);

    if (!tool_has_flag(tool, FLAG_JSON)) {
        printf("%s: a SQLite database of %s, copied at %s.\n", backup->draft.path,
               disk_size_text(tool, backup->written), view_text(tool, time));
        return;
    }
    json_begin_object(&out, NULL);
    json_string(&out, "file", backup->draft.path);
    json_unsigned(&out, "size_bytes", backup->written);
    json_string(&out, "time", view_text(tool, time));
    json_end_object(&out);
    printf("%s\n", writer_string(&out));
}

static bool download(struct remote *remote, void *context)
{
    struct backup *backup = context;
    uint64_t size;

    wire_catch_interruptions();
    if (!remote_ask_pages(remote, "backup", take_piece, backup))
        return false;
    if (!json_read_unsigned(json_member(remote->result, "size_bytes"), UINT64_MAX, &size) || size != backup->written ||
        size == 0)
        return remote_distrust(remote);
    if (!files_keep_draft(remote->tool, &backup->draft))
        return false;
    report(remote->tool, backup, json_member(remote->result, "time"));
    return true;
}

enum exit_code admin_backup_run(struct tool *tool)
{
    struct backup backup = {0};
    enum exit_code code;

    if (!files_begin_draft(tool, tool_flag(tool, FLAG_OUTPUT, ""), &backup.draft))
        return EXIT_FAILED;
    code = remote_run(tool, download, &backup);
    files_end_draft(&backup.draft);
    if (wire_interruption() && code != EXIT_DONE)
        raise(wire_interruption());
    return code;
}
