/* All commands. Each family is a table in a file of its own, and commands.c lists the tables. */
#pragma once

#include "admin/command.h"

extern const struct command status_commands[];
extern const struct command log_commands[];
extern const struct command client_list_commands[];
extern const struct command eviction_commands[];
extern const struct command retained_commands[];
extern const struct command refusal_commands[];
extern const struct command power_commands[];
extern const struct command history_commands[];
extern const struct command backup_commands[];
extern const struct command audit_commands[];
extern const struct command guard_commands[];
extern const struct command apply_commands[];
extern const struct command revoke_commands[];
extern const struct command registry_commands[];
extern const struct command account_commands[];

/* Takes the longest name that the line starts with off it. NULL if there is none. */
const struct command *commands_find(struct bytes *line);
