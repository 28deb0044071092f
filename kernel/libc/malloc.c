#include <errno.h>
#include <stdlib.h>

#include "kernel/libc/libc.h"
#include "kernel/memory/pages.h"
#include "kernel/memory/slab.h"

/* C promises the strictest alignment for any size. One that is too large to round stays too large. */
static size_t padded(size_t size)
{
    return MAX(ALIGN_UP(MAX(size, (size_t)1), (size_t)HEAP_ALIGNMENT), size);
}

void *malloc(size_t size)
{
    struct env *env = libc_env();
    void *block = env ? heap_alloc(env->heap, padded(size)) : NULL;

    if (!block)
        errno = ENOMEM;
    return block;
}

void free(void *block)
{
    if (block)
        heap_free(libc_env()->heap, block);
}

void *calloc(size_t count, size_t size)
{
    struct env *env = libc_env();
    size_t total;
    void *block = NULL;

    /* Not through malloc: a compiler may turn malloc and memset back into calloc. */
    if (env && !__builtin_mul_overflow(count, size, &total))
        block = heap_alloc_zeroed(env->heap, padded(total));
    if (!block)
        errno = ENOMEM;
    return block;
}

void *realloc(void *block, size_t size)
{
    size_t old_size = block ? slab_block_size(block) : 0;
    void *moved;

    if (block && size <= old_size && size >= old_size / 2)
        return block;

    moved = malloc(size);
    if (!moved)
        return NULL;
    bytes_copy(moved, BYTES(block, MIN(size, old_size)));
    free(block);
    return moved;
}

int posix_memalign(void **out, size_t alignment, size_t size)
{
    void *block;

    if (__builtin_popcountl(alignment) != 1 || alignment < sizeof(void *))
        return EINVAL;
    if (alignment > PAGE_SIZE || size > SIZE_MAX - PAGE_SIZE)
        return ENOMEM;

    block = malloc(alignment <= HEAP_ALIGNMENT ? size : ALIGN_UP(MAX(size, (size_t)1), PAGE_SIZE));
    if (!block)
        return ENOMEM;
    *out = block;
    return 0;
}
