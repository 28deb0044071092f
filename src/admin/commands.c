#include "admin/commands.h"

static void run_help(struct request *request);

static const struct command own_commands[] = {
    {"help", "", "lists the commands", .run = run_help},
    {0},
};

/* In the order of `help`. */
static const struct command *const families[] = {
    own_commands,     status_commands,  log_commands,      client_list_commands, eviction_commands, retained_commands,
    refusal_commands, history_commands, backup_commands,   audit_commands,       guard_commands,    power_commands,
    apply_commands,   revoke_commands,  registry_commands, account_commands,
};

const struct command *commands_find(struct bytes *line)
{
    const struct command *found = NULL;
    struct bytes whole = *line;

    for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
        for (const struct command *command = families[i]; command->name; command++) {
            struct bytes rest = whole;

            if (words_take_name(&rest, command->name) && rest.size < line->size) {
                found = command;
                *line = rest;
            }
        }
    }
    return found;
}

static void run_help(struct request *request)
{
    struct writer *out = &request->out;

    json_begin_array(out, "commands");
    for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
        for (const struct command *command = families[i]; command->name; command++) {
            json_begin_object(out, NULL);
            json_format(out, "command", "%s%s%s", command->name, command->usage[0] ? " " : "", command->usage);
            json_string(out, "help", command->help);
            json_bool(out, "changes", command->changes);
            json_end_object(out);
        }
    }
    json_end_array(out);
    request_finish(request);
}
