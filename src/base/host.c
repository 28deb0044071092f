#include "base/host.h"

#define NAME_MAX_SIZE  253
#define LABEL_MAX_SIZE 63

static bool is_digit(uint8_t c)
{
    return c >= '0' && c <= '9';
}

/* The last label is never all digits (RFC 3696 2), so a mistyped address does not pass for a name. */
bool host_name_is_valid(struct bytes name)
{
    size_t label_size = 0;
    bool is_number = true;

    for (size_t i = 0; i < name.size; i++) {
        uint8_t c = name.data[i];
        bool is_letter = (c | 0x20) >= 'a' && (c | 0x20) <= 'z';

        if (c == '.' ? label_size == 0
                     : !(is_letter || is_digit(c) || c == '-' || c == '_') || label_size == LABEL_MAX_SIZE)
            return false;
        label_size = c == '.' ? 0 : label_size + 1;
        is_number = c == '.' || (is_number && is_digit(c));
    }
    return !is_number && name.size <= NAME_MAX_SIZE;
}

static bool parse_port(struct bytes digits, uint16_t *out)
{
    uint32_t port = 0;

    for (size_t i = 0; i < digits.size; i++) {
        port = port * 10 + (digits.data[i] - '0');
        if (!is_digit(digits.data[i]) || port > UINT16_MAX)
            return false;
    }
    *out = (uint16_t)port;
    return port > 0;
}

bool host_parse(struct bytes text, struct host *out)
{
    bool is_bracketed = bytes_start_with(text, BYTES_OF("["));

    *out = (struct host){0};
    if (is_bracketed) {
        text = bytes_after(text, 1);
        out->name = bytes_split(&text, ']');
        return bytes_start_with(text, BYTES_OF(":")) && parse_port(bytes_after(text, 1), &out->port) &&
               address_parse(out->name, &out->address) && !address_is_none(&out->address);
    }
    out->name = bytes_split(&text, ':');
    if (!parse_port(text, &out->port))
        return false;
    if (address_parse(out->name, &out->address))
        return true;
    out->address = (struct address){0};
    if (out->name.size > 0 && out->name.data[out->name.size - 1] == '.')
        out->name.size--;
    return host_name_is_valid(out->name);
}
