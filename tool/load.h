/* Gives the image library this computer's files and terminal, and loads a configuration with it. */
#pragma once

#include "config/config.h"
#include "image/input.h"
#include "tool/tool.h"

struct file_input {
    struct input input;
    struct tool *tool;
    const char *folder;  /* that paths are relative to */
    const char *subject; /* what each message starts with */
};

struct file_input load_input(struct tool *tool, const char *folder, const char *subject);

struct loaded {
    const char *folder;
    struct bytes blob;
    struct config *config; /* decoded from the blob, just as the kernel does it */
};

/* Loads the command's CONFIG: TOML, a blob, or a folder that has a keelmq.toml. On failure it says why.
 * It signs the blob if the command has --sign-key. */
MUST_USE bool load_configuration(struct tool *tool, struct loaded *loaded);
MUST_USE bool load_configuration_at(struct tool *tool, const char *path, struct loaded *loaded);
void load_free(struct tool *tool, struct loaded *loaded);

/* The line that the broker prints too, and then the signer if there is one. */
void load_print_fingerprint(const struct config *config);
