/* Whole files. What is written is complete and on the disk, or is not there at all. */
#pragma once

#include "tool/tool.h"

#define MODE_PRIVATE 0600
#define MODE_PUBLIC  0644

/* `name` itself if it is absolute, or if `folder` is ".". */
const char *files_join(struct tool *tool, const char *folder, const char *name);
const char *files_folder_of(struct tool *tool, const char *path);
bool files_is_regular(const char *path);

/* Returns NULL, or why it could not. */
const char *files_read(struct tool *tool, const char *path, struct bytes *contents);

/* False, with errno set, on failure. */
MUST_USE bool files_write_all(int fd, struct bytes contents);

struct new_file {
    const char *path;
    struct bytes contents;
    unsigned mode;
};

/* The rest say why when they fail. */

/* Makes all of the files or none, and their folder if it is missing. It overwrites nothing. */
MUST_USE bool files_create(const char *folder, const struct new_file *files, size_t count);

/* Makes or replaces one file in one step. A link to it is followed, and it keeps its owner if that is allowed. */
MUST_USE bool files_replace(struct tool *tool, struct new_file file);
