/* What the rows of `keelmq admin` in the table of commands run. */
#pragma once

#include "tool/command.h"

/* These pass the command's name and operands on to the broker. */
enum exit_code admin_show_run(struct tool *tool);
enum exit_code admin_list_run(struct tool *tool);
enum exit_code admin_client_run(struct tool *tool);
enum exit_code admin_refusals_run(struct tool *tool);
enum exit_code admin_change_run(struct tool *tool);
enum exit_code admin_log_level_run(struct tool *tool);
enum exit_code admin_sign_run(struct tool *tool);

enum exit_code admin_top_run(struct tool *tool);
enum exit_code admin_log_run(struct tool *tool);
enum exit_code admin_history_run(struct tool *tool);
enum exit_code admin_backup_run(struct tool *tool);
enum exit_code admin_audit_run(struct tool *tool);
enum exit_code disk_audit_run(struct tool *tool);

enum exit_code admin_apply_run(struct tool *tool);
enum exit_code admin_rollback_run(struct tool *tool);
enum exit_code admin_revoke_run(struct tool *tool);
enum exit_code admin_allow_run(struct tool *tool);
enum exit_code admin_account_add_run(struct tool *tool);
enum exit_code admin_account_remove_run(struct tool *tool);
