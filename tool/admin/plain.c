/* The commands of `keelmq admin` that only pass their words on, and show the result. */
#include <stdio.h>

#include "tool/admin/commands.h"
#include "tool/admin/remote.h"
#include "tool/admin/view.h"

struct listing {
    const char *name; /* of the result's array */
    struct view_rows rows;
    bool as_records;
    bool is_of_one_client;
};

static bool show(struct remote *remote, void *context)
{
    (void)context;
    if (!remote_ask(remote, remote_line(remote->tool)))
        return false;
    view_print_result(remote->tool, remote->result);
    return true;
}

enum exit_code admin_show_run(struct tool *tool)
{
    return remote_run(tool, show, NULL);
}

static bool take_rows(struct remote *remote, void *context)
{
    struct listing *listing = context;
    struct json rows = json_member(remote->result, listing->name);

    view_add_rows(remote->tool, &listing->rows, rows);
    return rows.type == JSON_ARRAY || remote_distrust(remote);
}

static struct bytes decode(struct tool *tool, struct json string)
{
    struct writer out = writer_of(tool_alloc(tool, string.text.size + 1, 1), string.text.size);

    return json_read_string(string, &out) ? writer_bytes(&out) : NO_BYTES;
}

/* The row, with these in place of its own filters. */
static struct json with_filters(struct tool *tool, struct json row, const struct view_rows *filters)
{
    struct bytes old = json_member(row, "filters").text;
    struct bytes before = bytes_first(row.text, (size_t)(old.data - row.text.data));
    size_t capacity = row.text.size;
    struct writer out;

    for (size_t i = 0; i < filters->count; i++)
        capacity += filters->items[i].text.size + 1;
    out = writer_of(tool_alloc(tool, capacity, 1), capacity);
    write_format(&out, "%.*s[", BYTES_ARG(before));
    for (size_t i = 0; i < filters->count; i++)
        write_format(&out, "%s%.*s", i > 0 ? "," : "", BYTES_ARG(filters->items[i].text));
    write_format(&out, "]%.*s", BYTES_ARG(bytes_after(row.text, before.size + old.size)));
    return (struct json){JSON_OBJECT, writer_bytes(&out)};
}

/* A client's subscriptions are paged too. They may change meanwhile, so a page with none is the end. */
static bool complete_client(struct remote *remote, struct json *row)
{
    struct tool *tool = remote->tool;
    const char *line = remote_add_word(tool, "client", decode(tool, json_member(*row, "name")));
    struct view_rows filters = {0};
    uint64_t wanted;

    if (json_member(*row, "filters").type != JSON_ARRAY ||
        !json_read_unsigned(json_member(*row, "subscriptions"), UINT32_MAX, &wanted))
        return remote_distrust(remote);
    line =
        remote_add_word(tool, tool_format(tool, "%s --client-id", line), decode(tool, json_member(*row, "client_id")));
    view_add_rows(tool, &filters, json_member(*row, "filters"));
    for (size_t before = 0; filters.count < wanted && filters.count > before;) {
        struct listing more = {.name = "client"};

        before = filters.count;
        if (!remote_ask_pages(remote, tool_format(tool, "%s --skip %zu", line, before), take_rows, &more))
            return false;
        if (more.rows.count > 0)
            view_add_rows(tool, &filters, json_member(more.rows.items[0], "filters"));
    }
    *row = with_filters(tool, *row, &filters);
    return true;
}

static bool list(struct remote *remote, void *context)
{
    struct listing *listing = context;

    listing->name = remote_verb(remote->tool);
    if (!remote_ask_pages(remote, remote_line(remote->tool), take_rows, listing))
        return false;
    for (size_t i = 0; listing->is_of_one_client && i < listing->rows.count; i++) {
        if (!complete_client(remote, &listing->rows.items[i]))
            return false;
    }
    view_print_list(remote->tool, listing->name, &listing->rows, listing->as_records);
    return true;
}

enum exit_code admin_list_run(struct tool *tool)
{
    return remote_run(tool, list, &(struct listing){0});
}

enum exit_code admin_client_run(struct tool *tool)
{
    return remote_run(tool, list, &(struct listing){.as_records = true, .is_of_one_client = true});
}

/* An offer of suites is too long for a table, so it is shown for the refusals that were searched for. */
enum exit_code admin_refusals_run(struct tool *tool)
{
    static const char *const columns[] = {"time", "address", "count", "name", "subject", "reason", NULL};

    return remote_run(tool, list,
                      &(struct listing){.rows.columns = columns, .as_records = tool->invocation.operand != NULL});
}

enum exit_code admin_change_run(struct tool *tool)
{
    return remote_run_change(tool, remote_line(tool), NO_BYTES);
}

enum exit_code admin_log_level_run(struct tool *tool)
{
    return tool->invocation.operand ? admin_change_run(tool) : admin_show_run(tool);
}

static bool sign(struct remote *remote, void *context)
{
    struct words words = remote->tool->invocation.operands;
    const char *line = "";
    const char *signature;

    (void)context;
    for (size_t i = 0; i < words.count; i++)
        line = tool_format(remote->tool, "%s%s%s", line, i > 0 ? " " : "", words.items[i]);
    signature = remote_sign(remote, line, NO_BYTES);
    if (signature)
        printf("%s\n%s\n", line, signature);
    return signature != NULL;
}

enum exit_code admin_sign_run(struct tool *tool)
{
    return remote_run(tool, sign, NULL);
}
