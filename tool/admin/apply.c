/* `keelmq admin apply` and `rollback`. The broker tries the configuration, and keeps it only if we can still get in. */
#include <stdio.h>

#include "tool/admin/commands.h"
#include "tool/admin/remote.h"
#include "tool/admin/view.h"
#include "tool/load.h"

struct application {
    struct loaded loaded;
    struct json result; /* missing if the connection was closed first */
};

static bool begin_trial(struct remote *remote, struct application *application)
{
    if (remote_change(remote, "apply", application->loaded.blob)) {
        application->result =
            (struct json){JSON_OBJECT, tool_require(arena_copy(&remote->tool->arena, remote->result.text))};
        return true;
    }

    /* The new configuration may not admit this connection, and yet admit the next. */
    return remote->wire.was_closed && remote->was_sent;
}

static bool explain_rollback(struct remote *remote, const struct application *application)
{
    struct json seconds = json_member(application->result, "rollback_s");

    remote_complain(remote);
    tool_complain(
        "keelmq: the configuration was NOT confirmed. The broker goes back to the one before by itself, within %s.",
        seconds.type == JSON_NUMBER ? tool_format(remote->tool, "%s s", view_text(remote->tool, seconds))
                                    : "admin.rollback_s");
    return false;
}

static void print_keys(struct tool *tool, const char *when, struct json keys)
{
    struct json_items items = json_items_of(keys);
    struct json key;

    if (json_next(&items, NULL, &key))
        printf("These take effect %s: %s\n", when, view_text(tool, keys));
}

static void print_boot_trial(struct tool *tool, struct json seconds)
{
    if (seconds.type == JSON_NUMBER && !bytes_equal(seconds.text, BYTES_OF("0")))
        printf("Within %s s of that reboot, run `keelmq admin status` at the new address and port. Otherwise the "
               "broker goes back to the old ones.\n",
               view_text(tool, seconds));
}

static void report(struct tool *tool, const struct application *application, struct json confirmation)
{
    if (tool_has_flag(tool, FLAG_JSON)) {
        view_print_json(bytes_from_string(
            tool_format(tool, "{\"apply\":%.*s,\"confirm\":%.*s}\n",
                        BYTES_ARG(application->result.text.size > 0 ? application->result.text : BYTES_OF("null")),
                        BYTES_ARG(confirmation.text.size > 0 ? confirmation.text : BYTES_OF("null")))));
        return;
    }
    load_print_fingerprint(application->loaded.config);
    if (confirmation.type == JSON_OBJECT || application->result.type == JSON_OBJECT)
        view_print_result(tool, confirmation.type == JSON_OBJECT ? confirmation : application->result);
    print_keys(tool, "at the next reboot", json_member(application->result, "needs_reboot"));
    print_boot_trial(tool, json_member(application->result, "boot_rollback_s"));
    print_keys(tool, "only in a new image", json_member(application->result, "needs_image"));
}

static bool apply(struct remote *remote, void *context)
{
    struct application *application = context;
    char memory[sizeof "confirm " + 2 * CONFIG_FINGERPRINT_SIZE];
    struct writer line = writer_of(memory, sizeof memory);

    if (!begin_trial(remote, application))
        return false;
    if (tool_has_flag(remote->tool, FLAG_ADMIN_NO_CONFIRM)) {
        if (application->result.type == JSON_OBJECT)
            report(remote->tool, application, (struct json){0});
        return application->result.type == JSON_OBJECT;
    }

    /* The way in that was needed for an old certificate must not vouch for the new one. */
    remote->target.tls.ignores_dates = false;
    write_format(&line, "confirm ");
    write_hex(&line, BYTES(application->loaded.config->fingerprint, CONFIG_FINGERPRINT_SIZE));
    if (!remote_reconnect(remote))
        return explain_rollback(remote, application);
    if (!remote_change(remote, writer_string(&line), NO_BYTES))
        return remote->was_sent && remote->wire.was_closed ? false : explain_rollback(remote, application);
    report(remote->tool, application, remote->result);
    return true;
}

enum exit_code admin_apply_run(struct tool *tool)
{
    struct application application = {0};
    enum exit_code code;

    tool->invocation.operand = tool->invocation.operand ?: tool_flag(tool, FLAG_DIR, ".");
    if (!load_configuration(tool, &application.loaded))
        return EXIT_FAILED;
    code = remote_run(tool, apply, &application);
    load_free(tool, &application.loaded);
    return code;
}

/* No other change is made during a trial, so only its end can have taken this connection's rights away. */
static bool roll_back(struct remote *remote, void *context)
{
    static const char shut_out[] =
        "{\"message\":\"Rolled back. The configuration from before does not admit this connection, and closed it.\"}";

    (void)context;
    if (remote_change(remote, "rollback", NO_BYTES))
        view_print_result(remote->tool, remote->result);
    else if (remote->was_sent && remote->was_shut_out)
        view_print_result(remote->tool, (struct json){JSON_OBJECT, bytes_from_string(shut_out)});
    else
        return false;
    return true;
}

enum exit_code admin_rollback_run(struct tool *tool)
{
    return remote_run(tool, roll_back, NULL);
}
