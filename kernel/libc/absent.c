/* What OpenSSL can ask for and a kernel does not have. Each answers as a system without it would. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *getenv(const char *name)
{
    (void)name;
    return NULL;
}

/* OpenSSL watches this for a fork. */
pid_t getpid(void)
{
    return 1;
}

/* OpenSSL compares these, to learn whether it may trust the environment. */
uid_t getuid(void)
{
    return 0;
}

uid_t geteuid(void)
{
    return 0;
}

gid_t getgid(void)
{
    return 0;
}

gid_t getegid(void)
{
    return 0;
}

int stat(const char *path, struct stat *out)
{
    (void)path;
    (void)out;
    errno = ENOENT;
    return -1;
}

DIR *opendir(const char *path)
{
    (void)path;
    errno = ENOENT;
    return NULL;
}

struct dirent *readdir(DIR *directory)
{
    (void)directory;
    errno = EBADF;
    return NULL;
}

int closedir(DIR *directory)
{
    (void)directory;
    errno = EBADF;
    return -1;
}

/* musl's needs a locale, which it finds through a thread pointer. */
char *strerror(int error)
{
    return error == ENOMEM ? "out of memory" : "not available in the kernel";
}
