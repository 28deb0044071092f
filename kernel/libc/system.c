#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "kernel/clock.h"
#include "kernel/core.h"
#include "kernel/cpu.h"
#include "kernel/libc/libc.h"
#include "kernel/panic.h"

#define NS_PER_US 1000

static struct {
    _Alignas(CACHE_LINE) struct env *env;
    int error;
} threads[MAX_CORES];

void libc_attach(struct env *env)
{
    threads[core_index()].env = env;
}

struct env *libc_env(void)
{
    return threads[core_index()].env;
}

int *__errno_location(void)
{
    return &threads[core_index()].error;
}

/* The name by which musl's own code calls it. */
int *___errno_location(void) __attribute__((alias("__errno_location")));

void abort(void)
{
    panic("a library called abort");
}

int getentropy(void *to, size_t size)
{
    struct env *env = libc_env();

    if (!env || !env->random) {
        errno = EIO;
        return -1;
    }
    random_fill(env->random, to, size);
    return 0;
}

unsigned long getauxval(unsigned long kind)
{
    if (kind == AT_HWCAP)
        return cpu_hwcap();
    return kind == AT_HWCAP2 ? cpu_hwcap2() : 0;
}

int clock_gettime(clockid_t clock, struct timespec *out)
{
    struct instant now = clock_now();
    int64_t us = clock == CLOCK_REALTIME ? clock_unix_time_us(now) : (int64_t)now.us;

    *out = (struct timespec){.tv_sec = us / US_PER_S, .tv_nsec = us % US_PER_S * NS_PER_US};
    return 0;
}

int gettimeofday(struct timeval *out, void *zone)
{
    int64_t us = clock_unix_time_us(clock_now());

    (void)zone;
    *out = (struct timeval){.tv_sec = us / US_PER_S, .tv_usec = us % US_PER_S};
    return 0;
}

time_t time(time_t *out)
{
    time_t now_s = clock_unix_time_s(clock_now());

    if (out)
        *out = now_s;
    return now_s;
}
