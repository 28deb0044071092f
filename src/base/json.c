#include "base/json.h"

#include "base/date.h"
#include "base/utf8.h"

static void write_quoted(struct writer *out, struct bytes text)
{
    write_u8(out, '"');
    while (text.size > 0 && !out->failed) {
        struct reader in = reader_of(text);
        uint32_t code_point = utf8_read(&in);
        size_t size = code_point == UTF8_INVALID ? 1 : text.size - in.left;

        if (code_point == UTF8_INVALID)
            write_format(out, "\\\\x%02x", text.data[0]);
        else if (code_point == '"' || code_point == '\\')
            write_format(out, "\\%c", text.data[0]);
        else if (code_point == '\n')
            write_bytes(out, BYTES_OF("\\n"));
        else if (!utf8_is_printable(code_point)) /* all of which are below U+10000 */
            write_format(out, "\\u%04x", code_point);
        else
            write_bytes(out, bytes_first(text, size));
        text = bytes_after(text, size);
    }
    write_u8(out, '"');
}

void json_begin_value(struct writer *out, const char *key)
{
    if (out->size > 0 && !bytes_contain(BYTES_OF("{[:\n"), out->data[out->size - 1]))
        write_u8(out, ',');
    if (key) {
        write_quoted(out, bytes_from_string(key));
        write_u8(out, ':');
    }
}

void json_begin_object(struct writer *out, const char *key)
{
    json_begin_value(out, key);
    write_u8(out, '{');
}

void json_end_object(struct writer *out)
{
    write_u8(out, '}');
}

void json_begin_array(struct writer *out, const char *key)
{
    json_begin_value(out, key);
    write_u8(out, '[');
}

void json_end_array(struct writer *out)
{
    write_u8(out, ']');
}

void json_bytes(struct writer *out, const char *key, struct bytes text)
{
    json_begin_value(out, key);
    write_quoted(out, text);
}

void json_string(struct writer *out, const char *key, const char *text)
{
    if (text)
        json_bytes(out, key, bytes_from_string(text));
    else
        json_null(out, key);
}

void json_hex(struct writer *out, const char *key, struct bytes bytes)
{
    json_begin_value(out, key);
    write_u8(out, '"');
    write_hex(out, bytes);
    write_u8(out, '"');
}

void json_date(struct writer *out, const char *key, int64_t unix_time_s)
{
    json_begin_value(out, key);
    write_u8(out, '"');
    write_date(out, unix_time_s);
    write_u8(out, '"');
}

void json_format(struct writer *out, const char *key, const char *format, ...)
{
    uint8_t memory[JSON_FORMAT_MAX];
    struct writer text = writer_of(memory, sizeof memory);
    va_list arguments;

    va_start(arguments, format);
    write_format_list(&text, format, arguments);
    va_end(arguments);
    json_bytes(out, key, writer_bytes(&text));
}

void json_unsigned(struct writer *out, const char *key, uint64_t value)
{
    json_begin_value(out, key);
    write_format(out, "%llu", (unsigned long long)value);
}

void json_signed(struct writer *out, const char *key, int64_t value)
{
    json_begin_value(out, key);
    write_format(out, "%lld", (long long)value);
}

void json_bool(struct writer *out, const char *key, bool value)
{
    json_begin_value(out, key);
    write_bytes(out, value ? BYTES_OF("true") : BYTES_OF("false"));
}

void json_null(struct writer *out, const char *key)
{
    json_begin_value(out, key);
    write_bytes(out, BYTES_OF("null"));
}
