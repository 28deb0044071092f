/* Stands in front of the real header in build/bare, and leaves a heap with a plain free list: no wiping and no checks.
 */
#pragma once
#pragma clang system_header

#include_next "kernel/memory/freed.h"

#undef HEAP_CHECK
#define HEAP_CHECK(condition, fault)   ((void)(false && (condition)))
#define freed_link(block, next)        ((block)->masked_next = (uintptr_t)(next))
#define freed_unlink(block)            ((struct slab_block *)(block)->masked_next)
#define freed_wipe(block, size)        ((void)0)
#define freed_check_zeros(block, size) ((void)0)
