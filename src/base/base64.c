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

bool base64_decode(struct writer *out, struct bytes text)
{
    uint32_t pending = 0;
    unsigned pending_bits = 0;

    if (text.size % 4 != 0)
        return false;
    for (int i = 0; i < 2 && text.size > 0 && text.data[text.size - 1] == '='; i++)
        text.size--;

    for (size_t i = 0; i < text.size; i++) {
        const char *digit = memchr(alphabet, text.data[i], sizeof alphabet - 1);

        if (!digit)
            return false;
        pending = pending << 6 | (uint32_t)(digit - alphabet);
        pending_bits += 6;
        if (pending_bits >= 8) {
            pending_bits -= 8;
            write_u8(out, (uint8_t)(pending >> pending_bits));
        }
    }
    return !out->failed;
}
