#include "image/encoding.h"

#include "base/utf8.h"

#define BYTE_ORDER_MARK 0xfeff
#define HIGH_SURROGATE  0xd800
#define LOW_SURROGATE   0xdc00
#define SURROGATE_BITS  10
#define FIRST_PAIRED    0x10000

struct wide_encoding {
    size_t unit_size;
    bool big_endian;
};

static uint32_t read_unit(struct reader *in, struct wide_encoding encoding)
{
    if (encoding.unit_size == sizeof(uint32_t))
        return encoding.big_endian ? read_be32(in) : read_le32(in);
    return encoding.big_endian ? read_be16(in) : read_le16(in);
}

/* Every file that we read starts with an ASCII character, if not with the mark. */
static bool starts_as(struct bytes file, struct wide_encoding encoding)
{
    struct reader in = reader_of(file);
    uint32_t first = read_unit(&in, encoding);

    return first == BYTE_ORDER_MARK || (first > 0 && first <= '~');
}

/* RFC 2781 2.2 */
static uint32_t read_code_point(struct reader *in, struct wide_encoding encoding)
{
    uint32_t unit = read_unit(in, encoding);
    uint32_t low;

    if (unit < HIGH_SURROGATE || unit >= LOW_SURROGATE)
        return unit;
    low = read_unit(in, encoding) - LOW_SURROGATE;
    return low >> SURROGATE_BITS ? UTF8_INVALID : FIRST_PAIRED + ((unit - HIGH_SURROGATE) << SURROGATE_BITS | low);
}

static struct bytes convert(struct arena *arena, struct bytes file, struct wide_encoding encoding)
{
    size_t capacity = file.size / 2 * 3;
    struct writer out = writer_of(arena_alloc(arena, capacity, 1), capacity);
    struct reader in = reader_of(file);

    if (!out.data)
        return file;
    while (in.left > 0) {
        if (!encoding_write_utf8(&out, read_code_point(&in, encoding)) || in.failed)
            return file;
    }
    return writer_bytes(&out);
}

struct bytes encoding_to_utf8(struct arena *arena, struct bytes file)
{
    static const struct wide_encoding encodings[] = {{4, false}, {4, true}, {2, false}, {2, true}};

    for (size_t i = 0; i < ARRAY_SIZE(encodings); i++) {
        if (starts_as(file, encodings[i]))
            return convert(arena, file, encodings[i]);
    }
    return file;
}

/* RFC 3629 section 3 */
bool encoding_write_utf8(struct writer *out, uint32_t code_point)
{
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    unsigned following = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= FIRST_PAIRED);

    if (code_point > 0x10ffff || (code_point >= HIGH_SURROGATE && code_point <= 0xdfff))
        return false;
    write_u8(out, (uint8_t)(leads[following] | code_point >> 6 * following));
    while (following-- > 0)
        write_u8(out, 0x80 | (code_point >> 6 * following & 0x3f));
    return true;
}

void encoding_write_quoted(struct writer *out, struct bytes text)
{
    write_u8(out, '"');
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];

        if (byte < ' ' || byte == ASCII_DELETE)
            write_format(out, "\\u%04x", byte);
        else
            write_format(out, "%s%c", byte == '"' || byte == '\\' ? "\\" : "", byte);
    }
    write_u8(out, '"');
}
