/* $SYS/console/out: the log, and the results of what was typed at $SYS/console/in, as text. */
#pragma once

#include "admin/state.h"

/* Has a new subscriber sent the lines that are kept. */
void console_ask_replay(struct admin *admin, struct caller caller, struct bytes filter);

bool console_has_work(const struct admin *admin);
void console_run(struct admin *admin);

/* `json` is a whole result that succeeded. */
void console_show_result(struct admin *admin, struct bytes json);
void console_show_failure(struct admin *admin, const char *code, const char *message);
