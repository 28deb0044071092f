/* Passwords and passphrases. None is ever taken from the command line, where others could see it. */
#pragma once

#include "tool/tool.h"

#define SECRET_MAX      1024
#define SECRET_HASH_MAX 256

bool secret_can_prompt(void);

/* A line of standard input, without its end. At a terminal it prompts, and does not echo.
 * NULL, after saying why, if the line is too long or is not text. */
const char *secret_read(struct tool *tool, const char *prompt);

/* Reads a new password, twice at a terminal, and returns its hash. NULL after saying why. */
const char *secret_read_and_hash_password(struct tool *tool);

/* For `path`: from the file or variable that a flag names, or else from the terminal. NULL if there is none. */
const char *secret_passphrase(struct tool *tool, const char *path);
