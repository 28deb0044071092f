/* The folder that `keelmq init` makes, for other commands that make one. */
#pragma once

#include "tool/tool.h"

/* With `configuration` as its keelmq.toml, and the command's --host and --days. On failure it says why. */
enum exit_code certificates_make_folder(struct tool *tool, const char *folder, struct bytes configuration);
