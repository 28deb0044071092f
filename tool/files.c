#include "tool/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "image/input.h"

#define FIRST_READ_SIZE (16 * KIB)
#define MODE_FOLDER     0755
#define CHECK_FOLDER    "Check that its folder exists, may be written, and has room."

const char *files_join(struct tool *tool, const char *folder, const char *name)
{
    if (name[0] == '/' || strcmp(folder, ".") == 0)
        return name;
    return tool_format(tool, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
}

const char *files_folder_of(struct tool *tool, const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? tool_format(tool, "%.*s", MAX((int)(slash - path), 1), path) : ".";
}

bool files_is_regular(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

const char *files_own_folder(struct tool *tool)
{
    return files_folder_of(tool, realpath("/proc/self/exe", tool_alloc(tool, PATH_MAX, 1)) ?: "");
}

const char *files_find_shipped(struct tool *tool, const char *name)
{
    static const char *const places[] = {"", "../", "../lib/keelmq/"};

    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        const char *path = tool_format(tool, "%s/%s%s", files_own_folder(tool), places[i], name);

        if (files_is_regular(path))
            return path;
    }
    return NULL;
}

/* The size is not asked for, since a pipe has none. */
static const char *read_to_end(struct tool *tool, int fd, struct bytes *contents)
{
    uint8_t *data = NULL;
    size_t capacity = 0;
    size_t size = 0;
    ssize_t count;

    do {
        if (size > INPUT_FILE_MAX)
            return tool_format(tool, "It is larger than %zu MiB", INPUT_FILE_MAX / MIB);
        if (size == capacity) {
            struct bytes so_far = BYTES(data, size);

            capacity = MIN(MAX(4 * capacity, FIRST_READ_SIZE), INPUT_FILE_MAX + 1);
            data = tool_alloc(tool, capacity, 1);
            bytes_copy(data, so_far);
        }
        count = read(fd, data + size, capacity - size);
        if (count < 0)
            return strerror(errno);
        size += (size_t)count;
    } while (count > 0);
    *contents = BYTES(data, size);
    return NULL;
}

const char *files_read(struct tool *tool, const char *path, struct bytes *contents)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    const char *failure;

    if (fd < 0)
        return strerror(errno);
    failure = read_to_end(tool, fd, contents);
    close(fd);
    return failure;
}

bool files_write_all(int fd, struct bytes contents)
{
    while (contents.size > 0) {
        ssize_t count = write(fd, contents.data, contents.size);

        if (count < 0)
            return false;
        contents = bytes_after(contents, (size_t)count);
    }
    return true;
}

sigset_t files_hold_signals(void)
{
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    return before;
}

/* Makes its entries last. Not every file system can, and the files themselves are already written. */
static void sync_folder(const char *folder)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
}

bool files_refuse_write(const char *path)
{
    if (errno == EEXIST)
        return tool_refuse("Nothing was changed. Choose another name, or move the file away.", "%s already exists.",
                           path);
    return tool_refuse(CHECK_FOLDER, "cannot write %s: %s.", path, strerror(errno));
}

static bool create_one(const struct new_file *file)
{
    int fd = open(file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file->mode);
    bool written = fd >= 0 && files_write_all(fd, file->contents) && fsync(fd) == 0;

    if (!written)
        files_refuse_write(file->path);
    if (fd >= 0) {
        close(fd);
        if (!written)
            unlink(file->path);
    }
    return written;
}

bool files_create(const char *folder, const struct new_file *files, size_t count)
{
    sigset_t signals = files_hold_signals();
    bool made_folder = mkdir(folder, MODE_FOLDER) == 0;
    size_t made = 0;

    if (made_folder || errno == EEXIST) {
        while (made < count && create_one(&files[made]))
            made++;
    } else {
        files_refuse_write(folder);
    }

    for (size_t i = 0; made < count && i < made; i++)
        unlink(files[i].path);
    if (made < count && made_folder)
        rmdir(folder);
    sync_folder(folder);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    return made == count;
}

bool files_replace(struct tool *tool, struct new_file file)
{
    const char *path = realpath(file.path, tool_alloc(tool, PATH_MAX, 1)) ?: file.path;
    const char *folder = files_folder_of(tool, path);
    char *temporary = (char *)tool_format(tool, "%s/.keelmq-XXXXXX", folder);
    struct stat old = {.st_mode = S_IFREG, .st_uid = (uid_t)-1, .st_gid = (gid_t)-1};
    sigset_t signals;
    bool written;
    int fd;

    if (stat(path, &old) == 0 && !S_ISREG(old.st_mode))
        return tool_refuse("Name a file.", "%s is not a regular file.", file.path);

    signals = files_hold_signals();
    fd = mkostemp(temporary, O_CLOEXEC);
    written = fd >= 0 && (fchown(fd, old.st_uid, old.st_gid) == 0 || errno == EPERM) && fchmod(fd, file.mode) == 0 &&
              files_write_all(fd, file.contents) && fsync(fd) == 0 && rename(temporary, path) == 0;
    if (!written)
        files_refuse_write(file.path);
    if (fd >= 0) {
        close(fd);
        if (!written)
            unlink(temporary);
    }
    sync_folder(folder);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    return written;
}

bool files_begin_draft(struct tool *tool, const char *path, struct draft *draft)
{
    const char *folder = files_folder_of(tool, path);
    char *temporary = (char *)tool_format(tool, "%s/.keelmq-XXXXXX", folder);
    struct stat status;

    if (lstat(path, &status) == 0)
        errno = EEXIST;
    if (errno != ENOENT)
        return files_refuse_write(path);

    /* Not every file system has files without a name. */
    *draft = (struct draft){path, temporary, .fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, MODE_PRIVATE)};
    draft->is_unnamed = draft->fd >= 0;
    if (draft->is_unnamed)
        draft->working_path = tool_format(tool, "/proc/self/fd/%d", draft->fd);
    else
        draft->fd = mkostemp(temporary, O_CLOEXEC);
    return draft->fd >= 0 || files_refuse_write(path);
}

/* Neither call replaces a file that has appeared meanwhile. NFS has only the first, and FAT only the second. */
static bool name_draft(const struct draft *draft)
{
    return linkat(AT_FDCWD, draft->working_path, AT_FDCWD, draft->path, AT_SYMLINK_FOLLOW) == 0 ||
           (!draft->is_unnamed &&
            renameat2(AT_FDCWD, draft->working_path, AT_FDCWD, draft->path, RENAME_NOREPLACE) == 0);
}

bool files_keep_draft(struct tool *tool, const struct draft *draft)
{
    const char *folder = files_folder_of(tool, draft->path);

    if (fsync(draft->fd) != 0 || !name_draft(draft))
        return files_refuse_write(draft->path);
    sync_folder(folder);
    return true;
}

void files_end_draft(const struct draft *draft)
{
    close(draft->fd);
    if (!draft->is_unnamed)
        unlink(draft->working_path);
}
