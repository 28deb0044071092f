#include "base/address.h"

#include "base/text.h"

#define GROUPS       8
#define ADDRESS_BITS 128

bool prefix_contains(const struct prefix *prefix, const struct address *address)
{
    size_t whole = prefix->length / 8;
    unsigned bits = prefix->length % 8;

    if (address_is_ipv4(&prefix->address) != address_is_ipv4(address))
        return false;
    if (memcmp(prefix->address.bytes, address->bytes, whole) != 0)
        return false;
    return bits == 0 || (prefix->address.bytes[whole] ^ address->bytes[whole]) >> (8 - bits) == 0;
}

static bool ends_with(struct bytes text, uint8_t byte)
{
    return text.size > 0 && text.data[text.size - 1] == byte;
}

/* A leading zero is refused, since other programs read it as octal. */
static bool write_dotted_quad(struct writer *out, struct bytes text)
{
    if (ends_with(text, '.'))
        return false;
    for (int i = 0; i < 4; i++) {
        struct bytes digits = bytes_split(&text, '.');
        uint64_t value;

        if (!text_parse_number(digits, 10, UINT8_MAX, &value) || (digits.size > 1 && digits.data[0] == '0'))
            return false;
        write_u8(out, (uint8_t)value);
    }
    return text.size == 0 && !out->failed;
}

/* One side of "::", or the whole address. Only the address's end may be a dotted quad. */
static bool write_groups(struct writer *out, struct bytes text, bool at_end)
{
    if (ends_with(text, ':'))
        return false;
    while (text.size > 0) {
        struct bytes group = bytes_split(&text, ':');
        uint64_t value;

        if (at_end && text.size == 0 && bytes_contain(group, '.'))
            return write_dotted_quad(out, group);
        if (group.size > 4 || !text_parse_number(group, 16, UINT16_MAX, &value))
            return false;
        write_be16(out, (uint16_t)value);
    }
    return !out->failed;
}

static bool parse_ipv6(struct bytes text, struct address *out)
{
    uint8_t tail_memory[sizeof out->bytes];
    struct writer head = writer_of(out->bytes, sizeof out->bytes);
    struct writer tail = writer_of(tail_memory, sizeof tail_memory);
    size_t gap = text_find(text, BYTES_OF("::"));

    if (gap == text.size)
        return write_groups(&head, text, true) && head.size == sizeof out->bytes;
    if (!write_groups(&head, bytes_first(text, gap), false) || !write_groups(&tail, bytes_after(text, gap + 2), true))
        return false;
    if (head.size + tail.size >= sizeof out->bytes)
        return false;
    write_zeros(&head, sizeof out->bytes - head.size - tail.size);
    write_bytes(&head, writer_bytes(&tail));
    return true;
}

bool address_parse(struct bytes text, struct address *out)
{
    struct writer quad = writer_of(out->bytes + 12, 4);

    *out = address_from_ipv4(0);
    return bytes_contain(text, ':') ? parse_ipv6(text, out) : write_dotted_quad(&quad, text);
}

bool prefix_parse(struct bytes text, struct prefix *out)
{
    bool has_length = bytes_contain(text, '/');
    unsigned offset = bytes_contain(text, ':') ? 0 : ADDRESS_IPV4_OFFSET_BITS;
    uint64_t length = ADDRESS_BITS - offset;

    if (!address_parse(bytes_split(&text, '/'), &out->address))
        return false;
    if (has_length && !text_parse_number(text, 10, ADDRESS_BITS - offset, &length))
        return false;
    out->length = (uint8_t)(offset + length);
    return !address_is_ipv4(&out->address) || out->length >= ADDRESS_IPV4_OFFSET_BITS;
}

/* RFC 5952 4.2: the first longest run of two or more zero groups becomes "::". */
static void write_ipv6(struct writer *out, const struct address *address)
{
    size_t gap = GROUPS;
    size_t gap_length = 1;

    for (size_t i = 0, run = 0; i < GROUPS; i++) {
        run = load_be16(address->bytes + 2 * i) == 0 ? run + 1 : 0;
        if (run > gap_length) {
            gap = i + 1 - run;
            gap_length = run;
        }
    }
    for (size_t i = 0; i < GROUPS; i++) {
        if (i == gap)
            write_format(out, "::");
        else if (i < gap || i >= gap + gap_length)
            write_format(out, "%s%x", i == 0 || i == gap + gap_length ? "" : ":", load_be16(address->bytes + 2 * i));
    }
}

struct address_text address_text(const struct address *address)
{
    struct address_text result = {0};
    struct writer out = writer_of(result.text, sizeof result.text - 1);
    const uint8_t *quad = address->bytes + 12;

    if (address_is_ipv4(address))
        write_format(&out, "%u.%u.%u.%u", quad[0], quad[1], quad[2], quad[3]);
    else
        write_ipv6(&out, address);
    return result;
}

struct address_text prefix_text(const struct prefix *prefix)
{
    struct address_text result = {0};
    struct writer out = writer_of(result.text, sizeof result.text - 1);
    int offset = address_is_ipv4(&prefix->address) ? ADDRESS_IPV4_OFFSET_BITS : 0;

    write_format(&out, "%s/%d", address_text(&prefix->address).text, prefix->length - offset);
    return result;
}

struct address_text endpoint_text(const struct endpoint *endpoint)
{
    struct address_text result = {0};
    struct writer out = writer_of(result.text, sizeof result.text - 1);

    write_format(&out, address_is_ipv4(&endpoint->address) ? "%s:%u" : "[%s]:%u", address_text(&endpoint->address).text,
                 endpoint->port);
    return result;
}
