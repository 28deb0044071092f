/* These take the place of musl's, which are slow to start on x86_64 and compare byte by byte. */
#include "kernel/libc/memory.h"

#include <string.h>

void *memcpy(void *restrict to, const void *restrict from, size_t size)
{
    memory_copy(to, from, size);
    return to;
}

void *memmove(void *to, const void *from, size_t size)
{
    memory_move(to, from, size);
    return to;
}

void *memset(void *to, int value, size_t size)
{
    memory_fill(to, (uint8_t)value, size);
    return to;
}

int memcmp(const void *a, const void *b, size_t size)
{
    return memory_compare(a, b, size);
}
