/* What memcpy, memmove, memset and memcmp are in the kernel, under names that a test on the host can use.
 *
 * Most calls are for a header, a topic or a small payload. So a size is covered by two runs of words, one from each
 * end, which overlap in the middle: no loop and no tail. Only general registers are used, so an interrupt may call
 * these. With aligned pointers and a size in whole words, every access is aligned.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MEMORY_INLINE static inline __attribute__((always_inline))

#define MEMORY_WORD      sizeof(uint64_t)
#define MEMORY_RUN_WORDS 4
#define MEMORY_RUN       (MEMORY_RUN_WORDS * MEMORY_WORD)

/* From this size on, x86's string instructions have made up for their slow start. */
#define MEMORY_STRING_MIN 1024

typedef uint64_t memory_word __attribute__((aligned(1), may_alias));
typedef uint32_t memory_half __attribute__((aligned(1), may_alias));

struct memory_run {
    uint64_t words[MEMORY_RUN_WORDS];
};

MEMORY_INLINE struct memory_run memory_load(const uint8_t *from, size_t count)
{
    struct memory_run run = {0};

#pragma unroll
    for (size_t i = 0; i < count; i++)
        run.words[i] = ((const memory_word *)from)[i];
    return run;
}

MEMORY_INLINE void memory_store(uint8_t *to, struct memory_run run, size_t count)
{
#pragma unroll
    for (size_t i = 0; i < count; i++)
        ((memory_word *)to)[i] = run.words[i];
}

MEMORY_INLINE void memory_move_ends(uint8_t *to, const uint8_t *from, size_t size, size_t count)
{
    size_t last = size - count * MEMORY_WORD;
    struct memory_run head = memory_load(from, count), tail = memory_load(from + last, count);

    memory_store(to, head, count);
    memory_store(to + last, tail, count);
}

/* Up to two runs. All is read before anything is written, so the two may overlap. */
MEMORY_INLINE void memory_move_short(uint8_t *to, const uint8_t *from, size_t size)
{
    if (size > 4 * MEMORY_WORD) {
        memory_move_ends(to, from, size, 4);
    } else if (size > 2 * MEMORY_WORD) {
        memory_move_ends(to, from, size, 2);
    } else if (size >= MEMORY_WORD) {
        memory_move_ends(to, from, size, 1);
    } else if (size >= sizeof(memory_half)) {
        size_t last = size - sizeof(memory_half);
        uint32_t head = *(const memory_half *)from, tail = *(const memory_half *)(from + last);

        *(memory_half *)to = head;
        *(memory_half *)(to + last) = tail;
    } else if (size > 0) {
        uint8_t first = from[0], middle = from[size / 2], last = from[size - 1];

        to[0] = first;
        to[size / 2] = middle;
        to[size - 1] = last;
    }
}

MEMORY_INLINE void memory_move_up(uint8_t *to, const uint8_t *from, size_t size)
{
    struct memory_run head = memory_load(from, MEMORY_RUN_WORDS);

    for (; size > MEMORY_RUN; size -= MEMORY_RUN)
        memory_store(to + size - MEMORY_RUN, memory_load(from + size - MEMORY_RUN, MEMORY_RUN_WORDS), MEMORY_RUN_WORDS);
    memory_store(to, head, MEMORY_RUN_WORDS);
}

MEMORY_INLINE void memory_move_down(uint8_t *to, const uint8_t *from, size_t size)
{
    size_t last = size - MEMORY_RUN;
    struct memory_run tail = memory_load(from + last, MEMORY_RUN_WORDS);

    for (size_t at = 0; at < last; at += MEMORY_RUN)
        memory_store(to + at, memory_load(from + at, MEMORY_RUN_WORDS), MEMORY_RUN_WORDS);
    memory_store(to + last, tail, MEMORY_RUN_WORDS);
}

MEMORY_INLINE void memory_move(uint8_t *to, const uint8_t *from, size_t size)
{
    if (size <= 2 * MEMORY_RUN)
        memory_move_short(to, from, size);
    else if ((uintptr_t)to - (uintptr_t)from < size)
        memory_move_up(to, from, size);
    else
        memory_move_down(to, from, size);
}

MEMORY_INLINE void memory_copy(uint8_t *to, const uint8_t *from, size_t size)
{
#ifdef __x86_64__
    if (size >= MEMORY_STRING_MIN) {
        size_t words = size / MEMORY_WORD;

        memory_store(to + size - MEMORY_WORD, memory_load(from + size - MEMORY_WORD, 1), 1);
        __asm__ volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(words) : : "memory");
        return;
    }
#endif
    if (size <= 2 * MEMORY_RUN)
        memory_move_short(to, from, size);
    else
        memory_move_down(to, from, size);
}

MEMORY_INLINE void memory_fill(uint8_t *to, uint8_t value, size_t size)
{
    uint64_t word = value * UINT64_C(0x0101010101010101);
    struct memory_run run = {{word, word, word, word}};

    if (size < MEMORY_RUN) {
        memory_move_short(to, (const uint8_t *)run.words, size);
        return;
    }
    memory_store(to + size - MEMORY_RUN, run, MEMORY_RUN_WORDS);
#ifdef __x86_64__
    if (size >= MEMORY_STRING_MIN) {
        size_t words = size / MEMORY_WORD;

        __asm__ volatile("rep stosq" : "+D"(to), "+c"(words) : "a"(word) : "memory");
        return;
    }
#endif
    for (size_t at = 0; at + MEMORY_RUN < size; at += MEMORY_RUN)
        memory_store(to + at, run, MEMORY_RUN_WORDS);
}

/* Its time depends on the bytes, so it is not for secrets. */
MEMORY_INLINE int memory_compare(const uint8_t *a, const uint8_t *b, size_t size)
{
    if (size < MEMORY_WORD) {
        for (size_t i = 0; i < size; i++) {
            if (a[i] != b[i])
                return a[i] - b[i];
        }
        return 0;
    }
    for (size_t at = 0, last = size - MEMORY_WORD;; at = at + MEMORY_WORD < last ? at + MEMORY_WORD : last) {
        uint64_t left = *(const memory_word *)(a + at), right = *(const memory_word *)(b + at);

        if (left != right)
            return __builtin_bswap64(left) < __builtin_bswap64(right) ? -1 : 1;
        if (at == last)
            return 0;
    }
}
