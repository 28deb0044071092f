#include <stdio.h>

#include "tool/command.h"

#define COMMAND_COLUMN 24
#define ADMIN_COLUMN   32
#define FLAG_COLUMN    29

bool command_is_in_group(const struct command *command, const char *group)
{
    return strncmp(command->name, group, strlen(group)) == 0 && command->name[strlen(group)] == ' ';
}

static void print_beside(int used, int column, const char *text)
{
    printf("%*s%s\n", MAX(column - used, 2), "", text);
}

void command_print_list(const char *group)
{
    printf("KeelMQ is an MQTT broker that is its own operating system.\n\n"
           "Usage: keelmq COMMAND [FLAGS]\n\n");
    for (const struct command *command = commands; command < commands + command_count; command++) {
        bool is_admin = command_is_in_group(command, "admin");

        if (group ? command_is_in_group(command, group) : !is_admin)
            print_beside(printf("  %s %s", command->name, command->operand ?: ""),
                         is_admin ? ADMIN_COLUMN : COMMAND_COLUMN, command->summary);
    }
    if (!group)
        print_beside(printf("  admin COMMAND"), COMMAND_COLUMN,
                     "Operate a running broker; `keelmq admin --help` lists how");
    printf("\n`keelmq COMMAND --help` lists a command's flags, and `keelmq --version` prints the release.\n"
           "Exit codes: 0 done, 1 failed or refused, 2 wrong usage.\n");
}

void command_print_help(const struct command *command)
{
    printf("Usage: keelmq %s", command->name);
    if (command->operand)
        printf(" %s", command->operand);
    for (enum flag_id id = 0; id < FLAG_COUNT; id++) {
        if (command->required_flags & FLAG_BIT(id))
            printf(" %s %s", flags[id].short_name ?: flags[id].name, flags[id].value);
    }
    printf(" [FLAGS]");
    if (command->passes_on)
        printf(" [-- %s]", command->passes_on);
    printf("\n\n%s.\n\n", command->summary);

    for (enum flag_id id = 0; id < FLAG_COUNT; id++) {
        const struct flag *flag = &flags[id];

        if (command->flags & FLAG_BIT(id))
            print_beside(printf("  %s%s%s %s", flag->short_name ?: "", flag->short_name ? ", " : "", flag->name,
                                flag->value ?: ""),
                         FLAG_COLUMN, flag->help);
    }
}
