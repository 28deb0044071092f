/* wasi-libc's versions of the functions here would ask the host, and the module imports nothing. */
#include "web/core/platform.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define WASM_PAGE_SIZE (64 * KIB)

struct random *platform_random;
int64_t platform_unix_time_s;

/* malloc asks for a page at a time, and each growth can cost the browser a garbage collection. So this grows by a
 * quarter at once. malloc gives nothing back. */
void *sbrk(intptr_t increment)
{
    static size_t used;
    size_t pages = __builtin_wasm_memory_size(0);
    size_t spare;

    used = used ?: pages * WASM_PAGE_SIZE;
    spare = pages * WASM_PAGE_SIZE - used;
    if ((size_t)increment > spare) {
        size_t needed = ((size_t)increment - spare) / WASM_PAGE_SIZE + 1;

        if (__builtin_wasm_memory_grow(0, MAX(needed, pages / 4)) == SIZE_MAX) {
            errno = ENOMEM;
            return (void *)-1;
        }
    }
    used += (size_t)increment;
    return (void *)(used - (size_t)increment);
}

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
