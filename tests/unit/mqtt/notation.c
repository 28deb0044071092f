#include "tests/unit/mqtt/notation.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/writer.h"
#include "tests/unit/support/test.h"

#define RESULTS    4
#define RESULT_MAX (4 * MIB)
#define TEXT_MAX   (128 * KIB)

static void insert_length(struct writer *out, size_t start)
{
    size_t length = out->size - start;
    uint8_t digits[4];
    size_t count = 0;

    for (size_t left = length; count == 0 || left > 0; left /= 128)
        digits[count++] = (uint8_t)(left % 128 + (left >= 128 ? 128 : 0));
    require(write_room(out, count));
    memmove(out->data + start + count, out->data + start, length);
    memcpy(out->data + start, digits, count);
}

static const char *write_quoted(struct writer *out, const char *text)
{
    const char *end = strchr(text + 1, text[0]);

    require(end);
    if (text[0] == '`')
        write_be16(out, (uint16_t)(end - text - 1));
    write_bytes(out, BYTES(text + 1, (size_t)(end - text - 1)));
    return end + 1;
}

static const char *write_letters(struct writer *out, const char *text)
{
    char *end;
    size_t count = strtoul(text, &end, 10);

    for (size_t i = 0; i < count; i++)
        write_u8(out, (uint8_t)('a' + i % 23));
    return end;
}

/* Returns where it stopped: at the end, or at a closing bracket. */
static const char *assemble(struct writer *out, const char *text)
{
    while (*text && *text != ']') {
        size_t start = out->size;

        if (*text == ' ') {
            text++;
        } else if (*text == '`' || *text == '\'') {
            text = write_quoted(out, text);
        } else if (*text == '*') {
            text = write_letters(out, text + 1);
        } else if (*text == '[') {
            text = assemble(out, text + 1);
            require(*text == ']');
            text++;
            insert_length(out, start);
        } else {
            char digits[] = {text[0], text[1], '\0'};

            require(strspn(digits, "0123456789abcdef") == 2);
            write_u8(out, (uint8_t)strtoul(digits, NULL, 16));
            text += 2;
        }
    }
    return text;
}

struct bytes mqtt_notation(const char *format, ...)
{
    static uint8_t results[RESULTS][RESULT_MAX];
    static char text[TEXT_MAX];
    static unsigned turn;
    struct writer out = writer_of(results[turn++ % RESULTS], RESULT_MAX);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    require(*assemble(&out, text) == '\0' && !out.failed);
    return writer_bytes(&out);
}
