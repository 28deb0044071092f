#include "base/utf8.h"

#define EVERY_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

uint32_t utf8_read(struct reader *in)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    uint8_t lead = read_u8(in);
    unsigned length = (unsigned)__builtin_clz(~((uint32_t)lead << 24));
    uint32_t code_point = lead & (0xffu >> length);

    if (length == 0)
        return in->failed ? UTF8_INVALID : lead;
    if (length == 1 || length > 4)
        return UTF8_INVALID;

    for (unsigned i = 1; i < length; i++) {
        uint8_t byte = read_u8(in);

        if ((byte & 0xc0) != 0x80)
            return UTF8_INVALID;
        code_point = code_point << 6 | (byte & 0x3f);
    }
    if (code_point < smallest[length] || code_point > 0x10ffff || (code_point >= 0xd800 && code_point <= 0xdfff))
        return UTF8_INVALID;
    return code_point;
}

/* A byte above 0x7f has its top bit set, and a zero byte gets it by borrowing. */
static bool is_ascii_without_nul(uint64_t word)
{
    return ((word | (word - EVERY_BYTE(0x01))) & EVERY_BYTE(0x80)) == 0;
}

bool utf8_is_text(struct bytes text)
{
    struct reader in = reader_of(text);

    while (in.left >= sizeof(uint64_t) && is_ascii_without_nul(load_le64(in.next)))
        read_skip(&in, sizeof(uint64_t));
    if (in.left < sizeof(uint64_t) && text.size >= sizeof(uint64_t) &&
        is_ascii_without_nul(load_le64(text.data + text.size - sizeof(uint64_t))))
        return true;
    while (in.left > 0) {
        uint32_t code_point = utf8_read(&in);

        if (code_point == 0 || code_point == UTF8_INVALID)
            return false;
    }
    return true;
}

bool utf8_is_printable(uint32_t code_point)
{
    bool control = code_point < 0x20 || (code_point >= 0x7f && code_point <= 0x9f);
    bool breaks_or_reorders =
        (code_point >= 0x2028 && code_point <= 0x202e) || (code_point >= 0x2066 && code_point <= 0x2069);

    return code_point != UTF8_INVALID && !control && !breaks_or_reorders;
}
