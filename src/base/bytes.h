/* A borrowed run of bytes, and integers at any alignment. */
#pragma once

#include <string.h>

#include "base/base.h"

struct bytes {
    const uint8_t *data; /* may be NULL when size is 0 */
    size_t size;
};

#define BYTES(pointer, count) ((struct bytes){(const uint8_t *)(pointer), (count)})
#define BYTES_OF(literal)     BYTES("" literal, sizeof(literal) - 1)
#define NO_BYTES              BYTES(NULL, 0)

/* The two arguments of "%.*s". */
#define BYTES_ARG(bytes) (int)(bytes).size, (bytes).size ? (const char *)(bytes).data : ""

static inline struct bytes bytes_from_string(const char *string)
{
    return BYTES(string, strlen(string));
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* The first `count` bytes, or all if there are fewer. */
static inline struct bytes bytes_first(struct bytes bytes, size_t count)
{
    return BYTES(bytes.data, MIN(count, bytes.size));
}

/* What follows the first `count` bytes. */
static inline struct bytes bytes_after(struct bytes bytes, size_t count)
{
    return count < bytes.size ? BYTES(bytes.data + count, bytes.size - count) : NO_BYTES;
}

static inline bool bytes_start_with(struct bytes bytes, struct bytes prefix)
{
    return bytes_equal(bytes_first(bytes, prefix.size), prefix);
}

static inline bool bytes_contain(struct bytes bytes, uint8_t byte)
{
    return bytes.size > 0 && memchr(bytes.data, byte, bytes.size);
}

/* Takes what precedes the first `separator` off the front of `rest`, and the separator too. */
static inline struct bytes bytes_split(struct bytes *rest, uint8_t separator)
{
    const uint8_t *found = rest->size > 0 ? memchr(rest->data, separator, rest->size) : NULL;
    struct bytes head = found ? BYTES(rest->data, (size_t)(found - rest->data)) : *rest;

    *rest = bytes_after(*rest, head.size + 1);
    return head;
}

static inline void bytes_copy(void *to, struct bytes from)
{
    if (from.size > 0)
        memcpy(to, from.data, from.size);
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "every supported CPU is little-endian");

#define DEFINE_LOAD_AND_STORE(bits)                                   \
    static inline uint##bits##_t load_le##bits(const void *from)      \
    {                                                                 \
        uint##bits##_t value;                                         \
        __builtin_memcpy(&value, from, sizeof value);                 \
        return value;                                                 \
    }                                                                 \
    static inline uint##bits##_t load_be##bits(const void *from)      \
    {                                                                 \
        return __builtin_bswap##bits(load_le##bits(from));            \
    }                                                                 \
    static inline void store_le##bits(void *to, uint##bits##_t value) \
    {                                                                 \
        __builtin_memcpy(to, &value, sizeof value);                   \
    }                                                                 \
    static inline void store_be##bits(void *to, uint##bits##_t value) \
    {                                                                 \
        store_le##bits(to, __builtin_bswap##bits(value));             \
    }

/* load_le16, load_be16, store_le16, store_be16, and the same for 32 and 64 bits. */
DEFINE_LOAD_AND_STORE(16)
DEFINE_LOAD_AND_STORE(32)
DEFINE_LOAD_AND_STORE(64)
