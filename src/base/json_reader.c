#include "base/json_reader.h"

#include "base/text.h"
#include "base/utf8.h"

#define END_OF_TEXT    (-1)
#define HEX_DIGITS     4
#define HIGH_SURROGATE 0xd800
#define LOW_SURROGATE  0xdc00
#define SURROGATE_BITS 10
#define FIRST_PAIRED   0x10000
#define UTF8_SIZE_MAX  4

struct scanner {
    struct bytes rest; /* after a failure, from the place of it */
    const char *cause;
};

static int peek(const struct scanner *in)
{
    return in->rest.size > 0 ? in->rest.data[0] : END_OF_TEXT;
}

static bool fail(struct scanner *in, const char *cause)
{
    in->cause = peek(in) == END_OF_TEXT ? "the text ends too early" : cause;
    return false;
}

static bool take(struct scanner *in, const char *word)
{
    struct bytes expected = bytes_from_string(word);

    if (!bytes_start_with(in->rest, expected))
        return false;
    in->rest = bytes_after(in->rest, expected.size);
    return true;
}

static bool take_run(struct scanner *in, struct bytes set)
{
    size_t before = in->rest.size;

    while (in->rest.size > 0 && bytes_contain(set, in->rest.data[0]))
        in->rest = bytes_after(in->rest, 1);
    return in->rest.size < before;
}

static void skip_space(struct scanner *in)
{
    take_run(in, BYTES_OF(" \t\r\n"));
}

static bool take_token(struct scanner *in, const char *token)
{
    skip_space(in);
    return take(in, token);
}

static bool scan_digits(struct scanner *in)
{
    return take_run(in, BYTES_OF("0123456789")) || fail(in, "a digit is missing");
}

/* Section 6. */
static bool scan_number(struct scanner *in)
{
    take(in, "-");
    if (!take(in, "0") && !scan_digits(in))
        return false;
    if (take(in, ".") && !scan_digits(in))
        return false;
    if (!take(in, "e") && !take(in, "E"))
        return true;
    if (!take(in, "+"))
        take(in, "-");
    return scan_digits(in);
}

static bool scan_code_unit(struct scanner *in, uint32_t *unit)
{
    uint64_t value;

    if (in->rest.size < HEX_DIGITS || !text_parse_number(bytes_first(in->rest, HEX_DIGITS), 16, UINT16_MAX, &value))
        return fail(in, "\\u needs four hexadecimal digits");
    in->rest = bytes_after(in->rest, HEX_DIGITS);
    *unit = (uint32_t)value;
    return true;
}

static bool is_surrogate(uint32_t unit, uint32_t half)
{
    return unit >> SURROGATE_BITS == half >> SURROGATE_BITS;
}

/* What follows a backslash (section 7). */
static bool scan_escape(struct scanner *in, uint32_t *code_point)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    uint32_t low = 0;

    for (size_t i = 0; letters[i]; i++) {
        if (peek(in) == letters[i]) {
            in->rest = bytes_after(in->rest, 1);
            *code_point = (uint32_t)meanings[i];
            return true;
        }
    }
    if (!take(in, "u"))
        return fail(in, "this escape is not one of JSON's");
    if (!scan_code_unit(in, code_point))
        return false;
    if (!is_surrogate(*code_point, HIGH_SURROGATE) && !is_surrogate(*code_point, LOW_SURROGATE))
        return true;
    if (*code_point >= LOW_SURROGATE || !take(in, "\\u") || !scan_code_unit(in, &low) ||
        !is_surrogate(low, LOW_SURROGATE))
        return fail(in, "half of a surrogate pair is missing");
    *code_point = FIRST_PAIRED + ((*code_point - HIGH_SURROGATE) << SURROGATE_BITS) + (low - LOW_SURROGATE);
    return true;
}

static bool scan_character(struct scanner *in, uint32_t *code_point)
{
    struct reader text = reader_of(in->rest);

    if (take(in, "\\"))
        return scan_escape(in, code_point);
    if (peek(in) < ' ')
        return fail(in, "a string holds a line end or another control character");
    *code_point = utf8_read(&text);
    if (*code_point == UTF8_INVALID)
        return fail(in, "a string is not UTF-8");
    in->rest = read_rest(&text);
    return true;
}

static bool scan_string(struct scanner *in)
{
    uint32_t code_point;

    if (!take_token(in, "\""))
        return fail(in, "a name in double quotes is missing");
    while (!take(in, "\"")) {
        if (!scan_character(in, &code_point))
            return false;
    }
    return true;
}

static enum json_type type_at(const struct scanner *in)
{
    switch (peek(in)) {
    case '{':
        return JSON_OBJECT;
    case '[':
        return JSON_ARRAY;
    case '"':
        return JSON_STRING;
    case 't':
    case 'f':
        return JSON_BOOL;
    case 'n':
        return JSON_NULL;
    case '-':
    case '0' ... '9':
        return JSON_NUMBER;
    default:
        return JSON_MISSING;
    }
}

static bool scan_value(struct scanner *in, unsigned depth, struct json *value);

static bool scan_container(struct scanner *in, unsigned depth, bool has_keys)
{
    const char *closing = has_keys ? "}" : "]";
    struct json item;

    if (depth == JSON_DEPTH_MAX)
        return fail(in, "values are nested too deeply");
    in->rest = bytes_after(in->rest, 1);
    if (take_token(in, closing))
        return true;
    do {
        if (has_keys && !(scan_string(in) && (take_token(in, ":") || fail(in, "a colon is missing"))))
            return false;
        if (!scan_value(in, depth + 1, &item))
            return false;
    } while (take_token(in, ","));
    return take(in, closing) || fail(in, has_keys ? "a comma or } is missing" : "a comma or ] is missing");
}

static bool scan_typed(struct scanner *in, unsigned depth, enum json_type type)
{
    switch (type) {
    case JSON_OBJECT:
    case JSON_ARRAY:
        return scan_container(in, depth, type == JSON_OBJECT);
    case JSON_STRING:
        return scan_string(in);
    case JSON_NUMBER:
        return scan_number(in);
    default:
        return take(in, "true") || take(in, "false") || take(in, "null") || fail(in, "a value is missing");
    }
}

static bool scan_value(struct scanner *in, unsigned depth, struct json *value)
{
    skip_space(in);

    struct bytes start = in->rest;
    enum json_type type = type_at(in);

    if (!scan_typed(in, depth, type))
        return false;
    *value = (struct json){type, bytes_first(start, start.size - in->rest.size)};
    return true;
}

static bool parse(struct bytes text, bool is_whole, struct json *value, struct json_error *error)
{
    struct scanner in = {.rest = text};

    if (scan_value(&in, 0, value)) {
        skip_space(&in);
        if (!is_whole || peek(&in) == END_OF_TEXT)
            return true;
        fail(&in, "more text follows the value");
    }
    *value = (struct json){0};
    if (error)
        *error = (struct json_error){text.size - in.rest.size, in.cause};
    return false;
}

bool json_parse(struct bytes text, struct json *value, struct json_error *error)
{
    return parse(text, true, value, error);
}

bool json_parse_start(struct bytes text, struct json *value, struct json_error *error)
{
    return parse(text, false, value, error);
}

/* Without the brackets or quotes. */
static struct bytes inside(struct json value)
{
    return bytes_after(bytes_first(value.text, value.text.size - 1), 1);
}

struct json_items json_items_of(struct json container)
{
    if (container.type != JSON_ARRAY && container.type != JSON_OBJECT)
        return (struct json_items){0};
    return (struct json_items){inside(container), container.type == JSON_OBJECT};
}

bool json_next(struct json_items *items, struct json *key, struct json *value)
{
    struct scanner in = {.rest = items->rest};
    struct json name = {0};

    if (items->has_keys && !(scan_value(&in, 0, &name) && take_token(&in, ":")))
        return false;
    if (!scan_value(&in, 0, value))
        return false;
    take_token(&in, ",");
    items->rest = in.rest;
    if (key)
        *key = name;
    return true;
}

struct json json_member(struct json object, const char *key)
{
    struct json_items items = json_items_of(object);
    struct json name;
    struct json value;

    while (json_next(&items, &name, &value)) {
        if (json_is(name, key))
            return value;
    }
    return (struct json){0};
}

bool json_read_bool(struct json value, bool *out)
{
    if (value.type != JSON_BOOL)
        return false;
    *out = value.text.data[0] == 't';
    return true;
}

bool json_read_unsigned(struct json value, uint64_t max, uint64_t *out)
{
    return value.type == JSON_NUMBER && text_parse_number(value.text, 10, max, out);
}

bool json_read_signed(struct json value, int64_t *out)
{
    bool is_negative = bytes_start_with(value.text, BYTES_OF("-"));
    uint64_t magnitude;

    value.text = bytes_after(value.text, is_negative);
    if (!json_read_unsigned(value, (uint64_t)INT64_MAX + is_negative, &magnitude))
        return false;
    *out = (int64_t)(is_negative ? 0 - magnitude : magnitude);
    return true;
}

/* The next character of a string's inside as UTF-8, or no bytes at its end. */
static struct bytes next_character(struct scanner *in, uint8_t utf8[UTF8_SIZE_MAX])
{
    uint32_t code_point;

    if (!scan_character(in, &code_point))
        return NO_BYTES;

    size_t size = code_point < 0x80 ? 1 : code_point < 0x800 ? 2 : code_point < FIRST_PAIRED ? 3 : 4;

    for (size_t i = size - 1; i > 0; i--, code_point >>= 6)
        utf8[i] = 0x80 | (code_point & 0x3f);
    utf8[0] = (uint8_t)(size == 1 ? code_point : code_point | 0xff00u >> size);
    return BYTES(utf8, size);
}

bool json_read_string(struct json value, struct writer *out)
{
    struct scanner in = {.rest = inside(value)};
    uint8_t utf8[UTF8_SIZE_MAX];

    if (value.type != JSON_STRING)
        return false;
    for (struct bytes character; (character = next_character(&in, utf8)).size > 0;)
        write_bytes(out, character);
    return !out->failed;
}

bool json_is(struct json value, const char *string)
{
    struct scanner in = {.rest = inside(value)};
    struct bytes expected = bytes_from_string(string);
    uint8_t utf8[UTF8_SIZE_MAX];

    if (value.type != JSON_STRING)
        return false;
    for (struct bytes character; (character = next_character(&in, utf8)).size > 0;) {
        if (!bytes_start_with(expected, character))
            return false;
        expected = bytes_after(expected, character.size);
    }
    return expected.size == 0;
}
