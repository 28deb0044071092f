#include "tool/backlog.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"

static void widen_if_listening(int process, int their_fd)
{
    int fd = pidfd_getfd(process, their_fd, 0);
    int is_listening = false;

    if (fd < 0)
        return;
    if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &is_listening, &(socklen_t){sizeof is_listening}) == 0 &&
        is_listening)
        listen(fd, SOMAXCONN);
    close(fd);
}

void backlog_widen(pid_t child)
{
    int process = pidfd_open(child, 0);
    char path[32];
    DIR *descriptors;
    uint64_t fd;

    if (process < 0)
        return;
    snprintf(path, sizeof path, "/proc/%d/fd", child);
    descriptors = opendir(path);
    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        if (text_parse_number(bytes_from_string(entry->d_name), 10, INT32_MAX, &fd))
            widen_if_listening(process, (int)fd);
    }
    if (descriptors)
        closedir(descriptors);
    close(process);
}
