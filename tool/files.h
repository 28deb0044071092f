/* Whole files. What is written is complete and on the disk, or is not there at all. */
#pragma once

#include <signal.h>

#include "tool/tool.h"

#define MODE_PRIVATE 0600
#define MODE_PUBLIC  0644

/* `name` itself if it is absolute, or if `folder` is ".". */
const char *files_join(struct tool *tool, const char *folder, const char *name);
const char *files_folder_of(struct tool *tool, const char *path);
bool files_is_regular(const char *path);

/* The folder of this program, and a file that came with it. The second is NULL if there is no such file. */
const char *files_own_folder(struct tool *tool);
const char *files_find_shipped(struct tool *tool, const char *name);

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

/* A private file of any size, which gets its name only when it is whole. */
struct draft {
    const char *path;
    const char *working_path; /* opens it meanwhile */
    bool is_unnamed;          /* so that it vanishes however the process ends */
    int fd;
};

/* `path` must not exist. */
MUST_USE bool files_begin_draft(struct tool *tool, const char *path, struct draft *draft);
MUST_USE bool files_keep_draft(struct tool *tool, const struct draft *draft);

/* Every draft that was begun is ended. One that was not kept is gone. */
void files_end_draft(const struct draft *draft);

/* For a write that has just failed, by errno. Returns false. */
bool files_refuse_write(const char *path);

/* A signal that comes while files are half-made takes effect once the mask that this returns is restored. */
sigset_t files_hold_signals(void);
