/* The bounded cursor through which every untrusted byte is read.
 *
 * Reading past the end gives zeros or no bytes and sets `failed`, which stays set. So a parser
 * reads all its fields, then checks once.
 */
#pragma once

#include "base/bytes.h"

struct reader {
    const uint8_t *next;
    size_t left;
    bool failed;
};

static inline struct reader reader_of(struct bytes bytes)
{
    return (struct reader){.next = bytes.data, .left = bytes.size};
}

static inline void reader_fail(struct reader *in)
{
    in->left = 0;
    in->failed = true;
}

/* True when all was read, and no more. */
static inline bool reader_finished(const struct reader *in)
{
    return in->left == 0 && !in->failed;
}

static inline struct bytes read_bytes(struct reader *in, size_t count)
{
    struct bytes taken = BYTES(in->next, count);

    if (UNLIKELY(count > in->left)) {
        reader_fail(in);
        return NO_BYTES;
    }
    if (count > 0)
        in->next += count;
    in->left -= count;
    return taken;
}

static inline struct bytes read_rest(struct reader *in)
{
    return read_bytes(in, in->left);
}

static inline void read_skip(struct reader *in, size_t count)
{
    read_bytes(in, count);
}

static inline void read_copy(struct reader *in, void *to, size_t count)
{
    struct bytes taken = read_bytes(in, count);

    if (LIKELY(taken.size > 0))
        __builtin_memcpy(to, taken.data, count);
    else if (count > 0)
        __builtin_memset(to, 0, count);
}

static inline uint8_t read_u8(struct reader *in)
{
    uint8_t value;

    read_copy(in, &value, sizeof value);
    return value;
}

#define DEFINE_READ(bits)                                         \
    static inline uint##bits##_t read_le##bits(struct reader *in) \
    {                                                             \
        uint##bits##_t value;                                     \
        read_copy(in, &value, sizeof value);                      \
        return value;                                             \
    }                                                             \
    static inline uint##bits##_t read_be##bits(struct reader *in) \
    {                                                             \
        return __builtin_bswap##bits(read_le##bits(in));          \
    }

/* read_le16, read_be16, and the same for 32 and 64 bits. */
DEFINE_READ(16)
DEFINE_READ(32)
DEFINE_READ(64)

/* Bytes behind their length, which is big-endian. */
static inline struct bytes read_prefixed8(struct reader *in)
{
    return read_bytes(in, read_u8(in));
}

static inline struct bytes read_prefixed16(struct reader *in)
{
    return read_bytes(in, read_be16(in));
}

static inline struct bytes read_prefixed32(struct reader *in)
{
    return read_bytes(in, read_be32(in));
}
