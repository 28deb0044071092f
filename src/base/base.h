/* The few words that every file uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MUST_USE              __attribute__((warn_unused_result))
#define NORETURN              __attribute__((noreturn))
#define PACKED                __attribute__((packed))
#define PRINTF(format, first) __attribute__((__format__(__printf__, format, first)))
#define FALLTHROUGH           __attribute__((fallthrough))
#define LIKELY(condition)     __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition)   __builtin_expect(!!(condition), 0)

#define KIB        ((size_t)1024)
#define MIB        (1024 * KIB)
#define CACHE_LINE 64
#define MAX_CORES  64

#define ARRAY_SIZE(array)                   (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer) - offsetof(type, member)))

/* `alignment` is a power of two. */
#define ALIGN_DOWN(value, alignment) __builtin_align_down(value, alignment)
#define ALIGN_UP(value, alignment)   __builtin_align_up(value, alignment)

/* Each argument is evaluated once. The names are numbered so that calls can nest. */
#define MIN(a, b) PICK_(a, <, b, __COUNTER__)
#define MAX(a, b) PICK_(a, >, b, __COUNTER__)

#define PICK_(a, op, b, n) PICK_NAMED_(a, op, b, n)
#define PICK_NAMED_(a, op, b, n)                  \
    ({                                            \
        __auto_type left##n = (a);                \
        __auto_type right##n = (b);               \
        left##n op right##n ? left##n : right##n; \
    })

/* For our own invariants, in every build. Input from a peer, a device or a disk gets an error instead. */
#define ASSERT(condition) (LIKELY(condition) ? (void)0 : assertion_failed(__FILE__, __LINE__, #condition))

/* Each platform defines this. */
NORETURN void assertion_failed(const char *file, int line, const char *condition);

/* Clears a secret in a way that the compiler cannot leave out. */
static inline void wipe(void *memory, size_t size)
{
    __builtin_memset(memory, 0, size);
    __asm__ volatile("" : : "r"(memory) : "memory");
}
