#include "net/checksum.h"

static inline uint64_t add_around(uint64_t sum, uint64_t word)
{
    sum += word;
    return sum + (sum < word);
}

static uint16_t fold(uint64_t sum)
{
    uint32_t half = (uint32_t)((sum + __builtin_rotateleft64(sum, 32)) >> 32);

    return (uint16_t)((half + __builtin_rotateleft32(half, 16)) >> 16);
}

static uint64_t sum_words(const uint8_t *next, size_t left)
{
    uint64_t even = 0; /* two sums, so that neither waits for the other's carry */
    uint64_t odd = 0;
    uint64_t tail = 0;

    for (; left >= 32; next += 32, left -= 32) {
        even = add_around(even, load_le64(next));
        odd = add_around(odd, load_le64(next + 8));
        even = add_around(even, load_le64(next + 16));
        odd = add_around(odd, load_le64(next + 24));
    }
    for (; left >= 4; next += 4, left -= 4)
        tail += load_le32(next);
    for (size_t i = 0; i < left; i++)
        tail += (uint64_t)next[i] << (8 * i);
    return add_around(add_around(even, odd), tail);
}

void checksum_add(struct checksum *checksum, struct bytes bytes)
{
    uint64_t sum = sum_words(bytes.data, bytes.size);

    checksum->sum = add_around(checksum->sum, checksum->odd ? __builtin_rotateleft64(sum, 8) : sum);
    checksum->odd ^= bytes.size % 2;
}

/* The ::ffff in front of an IPv4 address is a zero in ones' complement, so one sum serves both families. */
struct checksum checksum_pseudo_header(const struct address *source, const struct address *destination,
                                       uint8_t protocol, size_t size)
{
    uint64_t sum = __builtin_bswap32((uint32_t)size + protocol);

    sum = add_around(sum, sum_words(source->bytes, sizeof source->bytes));
    sum = add_around(sum, sum_words(destination->bytes, sizeof destination->bytes));
    return (struct checksum){.sum = sum};
}

uint16_t checksum_fold(struct checksum checksum)
{
    return fold(checksum.sum);
}
