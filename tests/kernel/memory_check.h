/* Holds four memory functions against loops over single bytes. For the test kernel, and for the host. */
#pragma once

#include "base/base.h"

#define CHECKED_SIZE_MAX 1100
#define CHECKED_MARGIN   80
#define CHECKED_SPAN     (CHECKED_SIZE_MAX + 3 * CHECKED_MARGIN)

struct memory_functions {
    void *(*copy)(void *to, const void *from, size_t size);
    void *(*move)(void *to, const void *from, size_t size);
    void *(*fill)(void *to, int value, size_t size);
    int (*compare)(const void *a, const void *b, size_t size);
};

static inline uint8_t checked_byte(size_t at)
{
    return (uint8_t)(at * 131 + (at >> 8) + 1);
}

static inline void checked_reset(volatile uint8_t *memory, size_t span)
{
    for (size_t at = 0; at < span; at++)
        memory[at] = checked_byte(at);
}

/* Whether `size` bytes at `to` are those that were at `from`, or `value` if that is not negative, and no other changed.
 */
static inline bool checked_holds(const volatile uint8_t *memory, size_t span, size_t to, size_t from, int value,
                                 size_t size)
{
    for (size_t at = 0; at < span; at++) {
        uint8_t written = value < 0 ? checked_byte(at - to + from) : (uint8_t)value;

        if (memory[at] != (at - to < size ? written : checked_byte(at)))
            return false;
    }
    return true;
}

/* The offsets are at most 2 * CHECKED_MARGIN. Returns the name of a function that is wrong, or NULL. */
static inline const char *check_memory(const struct memory_functions *functions, size_t to, size_t from, size_t size)
{
    static uint8_t memory[CHECKED_SPAN], source[CHECKED_SPAN];
    size_t span = size + 3 * CHECKED_MARGIN;

    checked_reset(memory, span);
    if (functions->move(memory + to, memory + from, size) != memory + to ||
        !checked_holds(memory, span, to, from, -1, size))
        return "memmove";
    checked_reset(memory, span);
    if (functions->fill(memory + to, 0x1a5, size) != memory + to || !checked_holds(memory, span, to, 0, 0xa5, size))
        return "memset";
    checked_reset(source, span);
    if (functions->copy(memory + to, source + from, size) != memory + to ||
        !checked_holds(memory, span, to, from, -1, size))
        return "memcpy";

    if (functions->compare(memory + to, source + from, size) != 0)
        return "memcmp";
    for (size_t step = 1 + size / 16, at = size; at > 0;
         at -= MIN(at, step)) { /* An earlier difference outranks the others. */
        bool is_greater = ++memory[to + at - 1] > source[from + at - 1];

        if (functions->compare(memory + to, source + from, size) * (is_greater ? 1 : -1) <= 0)
            return "memcmp";
        memory[to + at - 1] -= 2;
    }
    return NULL;
}

/* Every size up to 160 and some around each later threshold, at distances that make every kind of overlap. */
static inline const char *check_memory_functions(const struct memory_functions *functions, size_t alignments)
{
    static const int distances[] = {-65, -33, -32, -31, -9, -8, -1, 0, 1, 7, 8, 31, 32, 33, 64};
    const char *wrong = NULL;

    for (size_t size = 0; size <= CHECKED_SIZE_MAX && !wrong; size += size < 160 || size - 1020 < 12 ? 1 : 43) {
        for (size_t i = 0; i < alignments * ARRAY_SIZE(distances) && !wrong; i++) {
            size_t to = CHECKED_MARGIN + (i + size) % 8;

            wrong = check_memory(functions, to, to + (size_t)distances[i % ARRAY_SIZE(distances)], size);
        }
    }
    return wrong;
}
