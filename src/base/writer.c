#include "base/writer.h"

#define MAX_DIGITS 20 /* of a 64-bit number */

/* One conversion, such as "%-8.*s". */
struct conversion {
    bool left_aligned;
    uint8_t padding;
    size_t width;
    size_t precision;
    size_t argument_size;
    char kind;
};

static void write_text(struct writer *out, struct bytes text)
{
    struct bytes fitting = bytes_first(text, out->capacity - out->size);

    write_bytes(out, fitting);
    out->failed |= fitting.size < text.size;
}

static void write_padded(struct writer *out, const struct conversion *conversion, struct bytes sign, struct bytes text)
{
    size_t gap = conversion->width - MIN(conversion->width, sign.size + text.size);

    if (conversion->padding == '0')
        write_text(out, sign);
    for (size_t i = 0; i < gap && !conversion->left_aligned; i++)
        write_u8(out, conversion->padding);
    if (conversion->padding != '0')
        write_text(out, sign);
    write_text(out, text);
    for (size_t i = 0; i < gap && conversion->left_aligned; i++)
        write_u8(out, ' ');
}

static void write_number(struct writer *out, const struct conversion *conversion, struct bytes sign, uint64_t value)
{
    const char *alphabet = conversion->kind == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
    unsigned base = conversion->kind == 'd' || conversion->kind == 'u' ? 10 : 16;
    char digits[MAX_DIGITS];
    size_t first = sizeof digits;

    do {
        digits[--first] = alphabet[value % base];
        value /= base;
    } while (value > 0);
    write_padded(out, conversion, sign, BYTES(digits + first, sizeof digits - first));
}

static size_t parse_count(const char **format, va_list *arguments)
{
    size_t count = 0;

    if (**format == '*') {
        ++*format;
        return (size_t)MAX(va_arg(*arguments, int), 0);
    }
    for (; **format >= '0' && **format <= '9'; ++*format)
        count = count * 10 + (size_t)(**format - '0');
    return count;
}

static size_t parse_argument_size(const char **format)
{
    size_t size = sizeof(int);

    for (; **format == 'h' || **format == 'l' || **format == 'z'; ++*format) {
        if (**format == 'z')
            size = sizeof(size_t);
        else if (**format == 'l')
            size = (*format)[-1] == 'l' ? sizeof(long long) : sizeof(long);
    }
    return size;
}

static struct conversion parse_conversion(const char **format, va_list *arguments)
{
    struct conversion conversion = {.padding = ' ', .precision = SIZE_MAX};

    for (; **format == '-' || **format == '0'; ++*format) {
        if (**format == '-')
            conversion.left_aligned = true;
        else
            conversion.padding = '0';
    }
    conversion.width = parse_count(format, arguments);
    if (**format == '.') {
        ++*format;
        conversion.precision = parse_count(format, arguments);
    }
    conversion.argument_size = parse_argument_size(format);
    conversion.kind = **format;
    if (conversion.kind != '\0')
        ++*format;
    return conversion;
}

static void write_conversion(struct writer *out, const struct conversion *conversion, va_list *arguments)
{
    bool wide = conversion->argument_size == sizeof(uint64_t);

    switch (conversion->kind) {
    case 'd': {
        int64_t value = wide ? va_arg(*arguments, int64_t) : va_arg(*arguments, int32_t);
        write_number(out, conversion, value < 0 ? BYTES_OF("-") : NO_BYTES,
                     value < 0 ? -(uint64_t)value : (uint64_t)value);
        break;
    }
    case 'u':
    case 'x':
    case 'X':
        write_number(out, conversion, NO_BYTES, wide ? va_arg(*arguments, uint64_t) : va_arg(*arguments, uint32_t));
        break;
    case 'p':
        write_number(out, conversion, BYTES_OF("0x"), (uintptr_t)va_arg(*arguments, void *));
        break;
    case 'c': {
        char character = (char)va_arg(*arguments, int);
        write_padded(out, conversion, NO_BYTES, BYTES(&character, 1));
        break;
    }
    case 's': {
        const char *string = va_arg(*arguments, const char *);
        size_t length = 0;

        while (length < conversion->precision && string[length] != '\0')
            length++;
        write_padded(out, conversion, NO_BYTES, BYTES(string, length));
        break;
    }
    default:
        write_u8(out, '%');
    }
}

void write_format_list(struct writer *out, const char *format, va_list arguments)
{
    va_list rest;

    va_copy(rest, arguments);
    while (*format != '\0') {
        char character = *format++;

        if (character == '%') {
            struct conversion conversion = parse_conversion(&format, &rest);
            write_conversion(out, &conversion, &rest);
        } else {
            write_u8(out, (uint8_t)character);
        }
    }
    va_end(rest);
}

void write_format(struct writer *out, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_format_list(out, format, arguments);
    va_end(arguments);
}

void write_hex(struct writer *out, struct bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        write_format(out, "%02x", bytes.data[i]);
}

const char *writer_string(struct writer *out)
{
    ASSERT(out->capacity > 0);
    out->data[MIN(out->size, out->capacity - 1)] = '\0';
    return (const char *)out->data;
}
