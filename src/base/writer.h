/* A bounded cursor over memory that the caller owns.
 *
 * A write that does not fit is left out and sets `failed`, which stays set. Text is the exception:
 * it is cut where the room ends.
 */
#pragma once

#include <stdarg.h>

#include "base/bytes.h"

struct writer {
    uint8_t *data;
    size_t size; /* written so far */
    size_t capacity;
    bool failed;
};

static inline struct writer writer_of(void *memory, size_t capacity)
{
    return (struct writer){.data = memory, .capacity = capacity};
}

static inline struct bytes writer_bytes(const struct writer *out)
{
    return BYTES(out->data, out->size);
}

/* Returns room for `count` bytes, which the caller fills, or NULL. */
static inline uint8_t *write_room(struct writer *out, size_t count)
{
    if (UNLIKELY(out->failed || count > out->capacity - out->size)) {
        out->failed = true;
        return NULL;
    }
    out->size += count;
    return out->data + out->size - count;
}

static inline void write_bytes(struct writer *out, struct bytes bytes)
{
    uint8_t *room = bytes.size > 0 ? write_room(out, bytes.size) : NULL;

    if (room)
        __builtin_memcpy(room, bytes.data, bytes.size);
}

static inline void write_zeros(struct writer *out, size_t count)
{
    uint8_t *room = count > 0 ? write_room(out, count) : NULL;

    if (room)
        __builtin_memset(room, 0, count);
}

static inline void write_u8(struct writer *out, uint8_t value)
{
    write_bytes(out, BYTES(&value, sizeof value));
}

#define DEFINE_WRITE(bits)                                                      \
    static inline void write_le##bits(struct writer *out, uint##bits##_t value) \
    {                                                                           \
        write_bytes(out, BYTES(&value, sizeof value));                          \
    }                                                                           \
    static inline void write_be##bits(struct writer *out, uint##bits##_t value) \
    {                                                                           \
        write_le##bits(out, __builtin_bswap##bits(value));                      \
    }

/* write_le16, write_be16, and the same for 32 and 64 bits. */
DEFINE_WRITE(16)
DEFINE_WRITE(32)
DEFINE_WRITE(64)

static inline void write_prefixed16(struct writer *out, struct bytes bytes)
{
    out->failed |= bytes.size > UINT16_MAX;
    write_be16(out, (uint16_t)bytes.size);
    write_bytes(out, bytes);
}

/* A subset of printf: d, u, x, X, c, s and p; the flags '-' and '0'; width, precision of strings, and
 * '*' for either; the sizes h, l, ll and z. No NUL is written. */
PRINTF(2, 3) void write_format(struct writer *out, const char *format, ...);
PRINTF(2, 0) void write_format_list(struct writer *out, const char *format, va_list arguments);

/* Two lower-case digits for each byte. */
void write_hex(struct writer *out, struct bytes bytes);

/* Ends the text with a NUL, over its last byte if there is no room, and returns it. */
const char *writer_string(struct writer *out);
