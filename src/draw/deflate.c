#include "draw/deflate.h"

#define ZLIB_HEADER   0x7801 /* deflate, with a window of 32 KiB */
#define ADLER_MODULUS 65521
#define LAST_FIXED    3 /* a block's header */

#define WINDOW_SIZE  (32 * KIB)
#define MATCH_MIN    4
#define MATCH_MAX    258
#define END_OF_BLOCK 256
#define FIRST_LENGTH 257
#define LONGEST      285

#define HASH_BITS       15
#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)
#define TRIES_MAX       128

struct deflater {
    struct bytes data;
    struct writer *out;
    uint32_t bits;
    unsigned bit_count;

    /* Chains of the places that start with the same hash. Each is a position plus one. */
    size_t newest[1 << HASH_BITS];
    size_t older[WINDOW_SIZE];
};

struct match {
    size_t length;
    size_t distance;
};

static void put_bits(struct deflater *deflater, size_t value, unsigned count)
{
    deflater->bits |= (uint32_t)value << deflater->bit_count;
    for (deflater->bit_count += count; deflater->bit_count >= 8; deflater->bit_count -= 8) {
        write_u8(deflater->out, (uint8_t)deflater->bits);
        deflater->bits >>= 8;
    }
}

/* Codes go top bit first. */
static void put_code(struct deflater *deflater, size_t code, unsigned count)
{
    put_bits(deflater, __builtin_bitreverse16((uint16_t)code) >> (16 - count), count);
}

static void put_symbol(struct deflater *deflater, size_t symbol)
{
    if (symbol < 144)
        put_code(deflater, 0x30 + symbol, 8);
    else if (symbol < 256)
        put_code(deflater, 0x190 + symbol - 144, 9);
    else if (symbol < 280)
        put_code(deflater, symbol - 256, 7);
    else
        put_code(deflater, 0xc0 + symbol - 280, 8);
}

/* The tables of 3.2.5 are floating-point numbers: a code keeps the `kept` top bits of a value, and extra bits follow.
 */
static unsigned extra_bits(size_t value, unsigned kept)
{
    unsigned extra = 0;

    while (value >> extra >= 1u << kept)
        extra++;
    return extra;
}

static void put_match(struct deflater *deflater, struct match match)
{
    size_t length = match.length - 3;
    size_t distance = match.distance - 1;
    unsigned extra = extra_bits(length, 3);

    if (match.length == MATCH_MAX) {
        put_symbol(deflater, LONGEST);
    } else {
        put_symbol(deflater, FIRST_LENGTH + 4 * extra + (length >> extra));
        put_bits(deflater, length & ((1u << extra) - 1), extra);
    }
    extra = extra_bits(distance, 2);
    put_code(deflater, 2 * extra + (distance >> extra), 5);
    put_bits(deflater, distance & ((1u << extra) - 1), extra);
}

/* Pictures have few colours, so it takes eight bytes to tell places apart. NULL near the end. */
static size_t *chain_of(struct deflater *deflater, size_t position)
{
    if (deflater->data.size - position < sizeof(uint64_t))
        return NULL;
    return &deflater->newest[load_le64(deflater->data.data + position) * HASH_MULTIPLIER >> (64 - HASH_BITS)];
}

static void remember(struct deflater *deflater, size_t position)
{
    size_t *chain = chain_of(deflater, position);

    if (chain) {
        deflater->older[position % WINDOW_SIZE] = *chain;
        *chain = position + 1;
    }
}

static void try_distance(struct bytes data, size_t position, size_t distance, struct match *best)
{
    size_t limit = MIN(data.size - position, (size_t)MATCH_MAX);
    size_t length = 0;

    if (distance > position || distance > WINDOW_SIZE)
        return;
    while (length < limit && data.data[position + length] == data.data[position + length - distance])
        length++;
    if (length > best->length)
        *best = (struct match){length, distance};
}

static struct match find_match(struct deflater *deflater, size_t position, size_t row_size)
{
    const size_t *chain = chain_of(deflater, position);
    size_t next = chain ? *chain : 0;
    struct match best = {0};

    try_distance(deflater->data, position, 1, &best);
    try_distance(deflater->data, position, row_size, &best);
    for (unsigned tries = 0; tries < TRIES_MAX && next > 0 && best.length < MATCH_MAX; tries++) {
        if (position - next >= WINDOW_SIZE)
            break;
        try_distance(deflater->data, position, position - (next - 1), &best);
        next = deflater->older[(next - 1) % WINDOW_SIZE];
    }
    return best;
}

static uint32_t adler32_of(struct bytes data)
{
    uint32_t low = 1;
    uint32_t high = 0;

    for (size_t i = 0; i < data.size; i++) {
        low = (low + data.data[i]) % ADLER_MODULUS;
        high = (high + low) % ADLER_MODULUS;
    }
    return high << 16 | low;
}

bool deflate_write(struct bytes data, size_t row_size, struct heap *heap, struct writer *out)
{
    struct deflater *deflater = HEAP_NEW(heap, struct deflater);

    if (!deflater)
        return false;
    deflater->data = data;
    deflater->out = out;
    write_be16(out, ZLIB_HEADER);
    put_bits(deflater, LAST_FIXED, 3);
    for (size_t position = 0; position < data.size;) {
        struct match match = find_match(deflater, position, row_size);
        size_t end = position + (match.length >= MATCH_MIN ? match.length : 1);

        if (match.length >= MATCH_MIN)
            put_match(deflater, match);
        else
            put_symbol(deflater, data.data[position]);
        while (position < end)
            remember(deflater, position++);
    }
    put_symbol(deflater, END_OF_BLOCK);
    put_bits(deflater, 0, 7);
    write_be32(out, adler32_of(data));
    heap_free(heap, deflater);
    return true;
}
