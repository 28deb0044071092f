#include "tool/missing_disk.h"

#include <errno.h>
#include <sys/stat.h>

#include "linux/disk.h"

#define NEW_DISK_SIZE (1024 * (uint64_t)MIB)

bool missing_disk_make(const char *path)
{
    char reason_memory[LOG_LINE_MAX];
    struct writer reason = writer_of(reason_memory, sizeof reason_memory);
    struct stat status;

    if (lstat(path, &status) == 0 || errno != ENOENT || file_disk_create(path, NEW_DISK_SIZE, &reason))
        return true;
    tool_complain("%s", writer_string(&reason));
    return false;
}
