/* TOML's values that have no quotation marks: booleans, numbers, dates and times. */
#include "base/text.h"
#include "image/toml_scanner.h"

static bool accept_one_of(struct bytes *rest, const char *characters)
{
    if (rest->size == 0 || !bytes_contain(bytes_from_string(characters), rest->data[0]))
        return false;
    *rest = bytes_after(*rest, 1);
    return true;
}

static bool accept_digit(struct bytes *rest, unsigned base, uint64_t *digit)
{
    if (!text_parse_number(bytes_first(*rest, 1), base, base, digit))
        return false;
    *rest = bytes_after(*rest, 1);
    return true;
}

/* Digits with single underscores between them. The value stops at UINT64_MAX. */
static bool accept_digits(struct bytes *rest, unsigned base, uint64_t *value)
{
    uint64_t digit;

    if (!accept_digit(rest, base, value))
        return false;
    for (;;) {
        bool separated = accept_one_of(rest, "_");

        if (!accept_digit(rest, base, &digit))
            return !separated;
        *value = *value > (UINT64_MAX - digit) / base ? UINT64_MAX : *value * base + digit;
    }
}

static bool accept_decimal(struct bytes *rest, uint64_t *value)
{
    *value = 0;
    return accept_one_of(rest, "0") || accept_digits(rest, 10, value);
}

static bool parse_integer(struct bytes text, int64_t *out)
{
    static const struct {
        const char *prefix;
        unsigned base;
    } bases[] = {{"0x", 16}, {"0o", 8}, {"0b", 2}};
    bool negative = text.data[0] == '-';
    unsigned base = 10;
    uint64_t magnitude;

    for (size_t i = 0; i < ARRAY_SIZE(bases); i++) {
        if (bytes_start_with(text, bytes_from_string(bases[i].prefix)))
            base = bases[i].base;
    }
    if (base == 10)
        accept_one_of(&text, "+-");
    else
        text = bytes_after(text, strlen("0x"));
    if (!(base == 10 ? accept_decimal(&text, &magnitude) : accept_digits(&text, base, &magnitude)))
        return false;
    *out = (int64_t)(negative ? -magnitude : magnitude);
    return text.size == 0 && magnitude <= (uint64_t)INT64_MAX + negative;
}

static bool is_float(struct bytes text)
{
    uint64_t ignored;

    accept_one_of(&text, "+-");
    if (bytes_equal(text, BYTES_OF("inf")) || bytes_equal(text, BYTES_OF("nan")))
        return true;
    if (!accept_decimal(&text, &ignored) || text.size == 0)
        return false;
    if (accept_one_of(&text, ".") && !accept_digits(&text, 10, &ignored))
        return false;
    if (accept_one_of(&text, "eE")) {
        accept_one_of(&text, "+-");
        if (!accept_digits(&text, 10, &ignored))
            return false;
    }
    return text.size == 0;
}

static bool accept_field(struct bytes *rest, size_t width, uint64_t max, uint64_t *value)
{
    bool valid = rest->size >= width && text_parse_number(bytes_first(*rest, width), 10, max, value);

    *rest = bytes_after(*rest, width);
    return valid;
}

/* RFC 3339 5.6 and 5.7 */
static bool accept_date(struct bytes *rest)
{
    static const uint8_t month_days[] = {0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    uint64_t year;
    uint64_t month;
    uint64_t day;
    bool has_leap_day;

    if (!accept_field(rest, 4, 9999, &year) || !accept_one_of(rest, "-") || !accept_field(rest, 2, 12, &month) ||
        !accept_one_of(rest, "-"))
        return false;
    has_leap_day = month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return accept_field(rest, 2, month_days[month] + has_leap_day, &day) && day > 0;
}

static bool accept_hour_and_minute(struct bytes *rest)
{
    uint64_t ignored;

    return accept_field(rest, 2, 23, &ignored) && accept_one_of(rest, ":") && accept_field(rest, 2, 59, &ignored);
}

static bool accept_time(struct bytes *rest)
{
    uint64_t ignored;
    size_t fraction_digits = 0;

    if (!accept_hour_and_minute(rest) || !accept_one_of(rest, ":") || !accept_field(rest, 2, 60, &ignored))
        return false;
    if (!accept_one_of(rest, "."))
        return true;
    while (accept_digit(rest, 10, &ignored))
        fraction_digits++;
    return fraction_digits > 0;
}

static bool is_date_time(struct bytes text)
{
    struct bytes time = text;

    if (accept_time(&time))
        return time.size == 0;
    if (!accept_date(&text))
        return false;
    if (accept_one_of(&text, "Tt ")) {
        if (!accept_time(&text))
            return false;
        if (!accept_one_of(&text, "Zz") && accept_one_of(&text, "+-") && !accept_hour_and_minute(&text))
            return false;
    }
    return text.size == 0;
}

bool toml_parse_bare(struct toml_value *value)
{
    value->integer = bytes_equal(value->text, BYTES_OF("true"));
    if (value->integer || bytes_equal(value->text, BYTES_OF("false")))
        value->type = TOML_BOOLEAN;
    else if (parse_integer(value->text, &value->integer))
        value->type = TOML_INTEGER;
    else if (is_float(value->text))
        value->type = TOML_FLOAT;
    else if (is_date_time(value->text))
        value->type = TOML_DATE_TIME;
    else
        return false;
    return true;
}
