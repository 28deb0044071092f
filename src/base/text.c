#include "base/text.h"

#define NOT_A_DIGIT 16

static uint8_t lower_case(uint8_t character)
{
    return character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character;
}

static unsigned digit_value(uint8_t character)
{
    character = lower_case(character);
    if (character >= '0' && character <= '9')
        return character - '0';
    return character >= 'a' && character <= 'f' ? character - 'a' + 10 : NOT_A_DIGIT;
}

bool text_parse_number(struct bytes digits, unsigned base, uint64_t max, uint64_t *out)
{
    uint64_t value = 0;

    for (size_t i = 0; i < digits.size; i++) {
        unsigned digit = digit_value(digits.data[i]);

        if (digit >= base || digit > max || value > (max - digit) / base)
            return false;
        value = value * base + digit;
    }
    *out = value;
    return digits.size > 0;
}

bool text_parse_hex(struct bytes digits, uint8_t *out, size_t size)
{
    uint64_t value;

    if (digits.size != 2 * size)
        return false;
    for (size_t i = 0; i < size; i++) {
        if (!text_parse_number(BYTES(digits.data + 2 * i, 2), 16, UINT8_MAX, &value))
            return false;
        out[i] = (uint8_t)value;
    }
    return true;
}

size_t text_find(struct bytes text, struct bytes needle)
{
    size_t offset = 0;

    while (offset < text.size && !bytes_start_with(bytes_after(text, offset), needle))
        offset++;
    return offset;
}

static bool is_space(uint8_t character)
{
    return character == ' ' || character == '\t' || character == '\r' || character == '\n';
}

struct bytes text_trim(struct bytes text)
{
    while (text.size > 0 && is_space(text.data[0]))
        text = bytes_after(text, 1);
    while (text.size > 0 && is_space(text.data[text.size - 1]))
        text.size--;
    return text;
}

bool text_equal_ignoring_case(struct bytes a, struct bytes b)
{
    if (a.size != b.size)
        return false;
    for (size_t i = 0; i < a.size; i++) {
        if (lower_case(a.data[i]) != lower_case(b.data[i]))
            return false;
    }
    return true;
}
