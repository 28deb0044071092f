/* wasi-libc's versions of the functions here would ask the host, and the module imports nothing. */
#include "web/core/platform.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

struct random *platform_random;
int64_t platform_unix_time_s;

static void *allocate(struct heap *heap, size_t size)
{
    (void)heap;
    return malloc(size);
}

static void release(struct heap *heap, void *block)
{
    (void)heap;
    free(block);
}

/* Only a broker asks how much is available. */
struct heap platform_heap = {.alloc = allocate, .free = release};

void assertion_failed(const char *file, int line, const char *condition)
{
    (void)file;
    (void)line;
    (void)condition;
    __builtin_trap();
}

time_t time(time_t *out)
{
    if (out)
        *out = platform_unix_time_s;
    return platform_unix_time_s;
}

int gettimeofday(struct timeval *restrict out, void *restrict zone)
{
    (void)zone;
    *out = (struct timeval){.tv_sec = platform_unix_time_s};
    return 0;
}

int clock_gettime(clockid_t clock, struct timespec *out)
{
    (void)clock;
    *out = (struct timespec){.tv_sec = platform_unix_time_s};
    return 0;
}

int getentropy(void *to, size_t size)
{
    if (!platform_random)
        return -1;
    random_fill(platform_random, to, size);
    return 0;
}

char *getenv(const char *name)
{
    (void)name;
    return NULL;
}

/* OpenSSL's store of files is linked in, though nothing asks for it. It finds none. */
int stat(const char *restrict path, struct stat *restrict out)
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

struct dirent *readdir(DIR *folder)
{
    (void)folder;
    return NULL;
}

int closedir(DIR *folder)
{
    (void)folder;
    return 0;
}
