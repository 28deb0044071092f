#include "image/toml_scanner.h"

#include "base/text.h"
#include "base/utf8.h"
#include "image/encoding.h"

#define DATE_SIZE (sizeof "1979-05-27" - 1)

bool toml_fail(struct toml_scanner *in, const char *cause, const char *remedy)
{
    in->error->line = in->line;
    in->error->cause = cause;
    in->error->remedy = remedy;
    return false;
}

static bool is_control(uint32_t code_point)
{
    return (code_point < ' ' && code_point != '\t') || code_point == ASCII_DELETE;
}

bool toml_fail_unexpected(struct toml_scanner *in, const char *cause, const char *remedy)
{
    struct reader ahead = reader_of(in->rest);
    uint32_t next = utf8_read(&ahead);

    if (in->rest.size == 0 || next == '\n' || bytes_start_with(in->rest, BYTES_OF("\r\n")))
        return toml_fail(in, cause, remedy);
    if (next == UTF8_INVALID)
        return toml_fail(in, "this line is not UTF-8.", "Save the file as UTF-8.");
    if (next == '\r')
        return toml_fail(in, "a line ends with CR alone.", "Save the file with LF or CRLF line ends.");
    if (is_control(next))
        return toml_fail(in, "this line has a control character.", "Remove it, or escape it in a string as \\u00XX.");
    if (next >= 0x2018 && next <= 0x201e)
        return toml_fail(in, "this line has a typographic quotation mark.", "Write a straight one: \".");
    if (next == 0xa0 || (next >= 0x2000 && next <= 0x200d) || next == 0x202f || next == 0x3000 || next == 0xfeff)
        return toml_fail(in, "this line has a no-break space or another invisible character.", "Type the line anew.");
    return toml_fail(in, cause, remedy);
}

bool toml_scan_character(struct toml_scanner *in, struct bytes *character)
{
    struct reader ahead = reader_of(in->rest);
    uint32_t code_point = utf8_read(&ahead);

    if (in->rest.size == 0 || code_point == UTF8_INVALID || is_control(code_point))
        return toml_fail_unexpected(in, "a string is not closed.", "End it with the quotation mark that starts it.");
    *character = toml_advance(in, in->rest.size - ahead.left);
    return true;
}

static bool scan_code_point(struct toml_scanner *in, size_t digit_count)
{
    struct bytes digits = toml_advance(in, digit_count);
    uint64_t code_point;

    return digits.size == digit_count && text_parse_number(digits, 16, UINT32_MAX, &code_point) &&
           encoding_write_utf8(&in->strings, (uint32_t)code_point);
}

/* What follows a backslash. */
static bool scan_escape(struct toml_scanner *in)
{
    static const char letters[] = "btnfr\"\\";
    static const char meanings[] = "\b\t\n\f\r\"\\";
    int letter = toml_peek(in);
    const char *found = memchr(letters, letter, sizeof letters - 1);

    toml_advance(in, 1);
    if (found)
        write_u8(&in->strings, meanings[found - letters]);
    return found || (letter == 'u' && scan_code_point(in, 4)) || (letter == 'U' && scan_code_point(in, 8)) ||
           toml_fail(in, "a backslash starts no valid escape.",
                     "Write \\\\ for a backslash, or put the text in 'single quotes'.");
}

/* A backslash at the end of a line joins it to the next text. */
static bool accept_line_continuation(struct toml_scanner *in)
{
    struct toml_scanner ahead = *in;

    toml_skip_spaces(&ahead);
    if (!toml_accept_newline(&ahead))
        return false;
    do
        toml_skip_spaces(&ahead);
    while (toml_accept_newline(&ahead));
    *in = ahead;
    return true;
}

/* Up to two quotation marks before the closing three belong to the string. */
static bool accept_closing(struct toml_scanner *in, const char *delimiter)
{
    if (!toml_accept(in, delimiter))
        return false;
    for (size_t i = 1; i < strlen(delimiter) && toml_peek(in) == delimiter[0]; i++)
        write_bytes(&in->strings, toml_advance(in, 1));
    return true;
}

/* After its opening delimiter. */
static bool scan_string(struct toml_scanner *in, const char *delimiter, struct bytes *text)
{
    bool multiline = strlen(delimiter) > 1;
    size_t start = in->strings.size;
    struct bytes character;

    if (multiline)
        toml_accept_newline(in);
    while (!accept_closing(in, delimiter)) {
        if (multiline && toml_accept_newline(in)) {
            write_u8(&in->strings, '\n');
        } else if (delimiter[0] == '"' && toml_accept(in, "\\")) {
            if (!(multiline && accept_line_continuation(in)) && !scan_escape(in))
                return false;
        } else if (toml_scan_character(in, &character)) {
            write_bytes(&in->strings, character);
        } else {
            return false;
        }
    }
    *text = BYTES(in->strings.data + start, in->strings.size - start);
    write_u8(&in->strings, '\0');
    return true;
}

/* Passes letters, digits, and the characters of `others`. */
static struct bytes scan_word(struct toml_scanner *in, const char *others)
{
    size_t size = 0;

    while (size < in->rest.size && encoding_is_word_character(in->rest.data[size], others))
        size++;
    return toml_advance(in, size);
}

bool toml_scan_key(struct toml_scanner *in, struct bytes *key)
{
    if (toml_accept(in, "\""))
        return scan_string(in, "\"", key);
    if (toml_accept(in, "'"))
        return scan_string(in, "'", key);
    *key = scan_word(in, "_-");
    return key->size > 0 ||
           toml_fail_unexpected(in, "a key is missing.", "Write key = value, or [table]. A comment starts with #.");
}

/* A space may stand between a date and its time. */
static bool time_follows(const struct toml_scanner *in, struct bytes word)
{
    return word.size == DATE_SIZE && word.data[4] == '-' && in->rest.size > 3 && in->rest.data[0] == ' ' &&
           in->rest.data[3] == ':' && in->rest.data[1] >= '0' && in->rest.data[1] <= '9';
}

bool toml_scan_scalar(struct toml_scanner *in, struct toml_value *value)
{
    static const char *const delimiters[] = {"\"\"\"", "'''", "\"", "'"};
    static const char punctuation[] = "_-+.:";

    for (size_t i = 0; i < ARRAY_SIZE(delimiters); i++) {
        if (toml_accept(in, delimiters[i])) {
            value->type = TOML_STRING;
            return scan_string(in, delimiters[i], &value->text);
        }
    }

    value->text = scan_word(in, punctuation);
    if (value->text.size == 0)
        return toml_fail_unexpected(in, "a value is missing.", "Write one on this line. Text goes in \"quotes\".");
    if (time_follows(in, value->text)) {
        toml_advance(in, 1);
        value->text.size += 1 + scan_word(in, punctuation).size;
    }
    return toml_parse_bare(value) ||
           toml_fail(in, "the value is no valid number, boolean or date.",
                     "Put text in \"quotes\". Write numbers as 8883, and booleans as true or false.");
}
