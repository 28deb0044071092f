#include "base/base64.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void write_base64(struct writer *out, struct bytes bytes)
{
    for (; bytes.size > 0; bytes = bytes_after(bytes, 3)) {
        struct bytes group = bytes_first(bytes, 3);
        uint8_t word[4] = {0};

        bytes_copy(word, group);
        for (size_t i = 0; i < 4; i++)
            write_u8(out, i <= group.size ? alphabet[load_be32(word) >> (26 - 6 * i) & 0x3f] : '=');
    }
}

/* The place of `code` in the range, counted from `offset`. 0 outside it. */
static uint32_t shift_within(uint32_t code, uint32_t first, uint32_t last, uint32_t offset)
{
    uint32_t is_outside = ((code - first) | (last - code)) >> 31;

    return (is_outside - 1) & (code - first + offset);
}

/* 1 more than the digit's value, or 0. Keys and password hashes come this way, so no branch or index depends on it. */
static uint32_t rank_of(uint8_t code)
{
    return shift_within(code, 'A', 'Z', 1) | shift_within(code, 'a', 'z', 27) | shift_within(code, '0', '9', 53) |
           shift_within(code, '+', '+', 63) | shift_within(code, '/', '/', 64);
}

bool base64_decode(struct writer *out, struct bytes text)
{
    uint32_t pending = 0;
    unsigned pending_bits = 0;

    if (text.size % 4 != 0)
        return false;
    for (int i = 0; i < 2 && text.size > 0 && text.data[text.size - 1] == '='; i++)
        text.size--;

    for (size_t i = 0; i < text.size; i++) {
        uint32_t rank = rank_of(text.data[i]);

        if (rank == 0)
            return false;
        pending = pending << 6 | (rank - 1);
        pending_bits += 6;
        if (pending_bits >= 8) {
            pending_bits -= 8;
            write_u8(out, (uint8_t)(pending >> pending_bits));
        }
    }
    return !out->failed;
}
