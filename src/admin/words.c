#include "admin/words.h"

#include "base/reader.h"
#include "base/text.h"

struct parser {
    struct bytes rest;
    struct writer *room;
    struct writer *error;
};

enum option_kind {
    OPTION_UNKNOWN,
    OPTION_BARE,
    OPTION_WITH_VALUE,
};

static struct bytes without_leading_spaces(struct bytes text)
{
    while (bytes_start_with(text, BYTES_OF(" ")))
        text = bytes_after(text, 1);
    return text;
}

bool words_take_name(struct bytes *line, const char *name)
{
    struct bytes wanted = bytes_from_string(name);
    struct bytes rest = *line;

    while (wanted.size > 0) {
        rest = without_leading_spaces(rest);
        if (!bytes_equal(bytes_split(&rest, ' '), bytes_split(&wanted, ' ')))
            return false;
    }
    *line = rest;
    return true;
}

PRINTF(2, 3) static bool fail(struct parser *parser, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_format_list(parser->error, format, arguments);
    va_end(arguments);
    return false;
}

static bool take_escape(struct parser *parser, struct reader *in)
{
    uint64_t value = read_u8(in);

    if (value == 'x' ? !text_parse_number(read_bytes(in, 2), 16, UINT8_MAX, &value) : value != '"' && value != '\\')
        return fail(parser, "inside quotes, a backslash starts \\\", \\\\ or \\xNN");
    write_u8(parser->room, (uint8_t)value);
    return true;
}

static bool take_quoted(struct parser *parser)
{
    struct reader in = reader_of(bytes_after(parser->rest, 1));

    for (uint8_t character; (character = read_u8(&in)) != '"';) {
        if (in.failed)
            return fail(parser, "a quote is not closed");
        if (character != '\\')
            write_u8(parser->room, character);
        else if (!take_escape(parser, &in))
            return false;
    }
    parser->rest = read_rest(&in);
    return parser->rest.size == 0 || parser->rest.data[0] == ' ' || fail(parser, "a space must follow a closing quote");
}

/* The rest starts with a word, and does so again afterwards unless it is empty. */
static bool take_word(struct parser *parser, struct bytes *word)
{
    size_t start = parser->room->size;

    if (parser->rest.data[0] != '"')
        write_bytes(parser->room, bytes_split(&parser->rest, ' '));
    else if (!take_quoted(parser))
        return false;
    *word = BYTES(parser->room->data + start, parser->room->size - start);
    parser->rest = without_leading_spaces(parser->rest);
    return true;
}

/* In a usage, "[--force]" is bare, and "[--after CURSOR]" has a value. */
static enum option_kind kind_of(struct bytes name, const char *usage)
{
    for (struct bytes rest = bytes_from_string(usage); rest.size > 0;) {
        struct bytes listed = bytes_split(&rest, ' ');

        if (listed.size == 0)
            continue;
        listed = bytes_after(listed, listed.data[0] == '[');
        if (bytes_equal(listed, name) && !bytes_contain(name, ']'))
            return OPTION_WITH_VALUE;
        if (bytes_equal(bytes_split(&listed, ']'), name))
            return OPTION_BARE;
    }
    return OPTION_UNKNOWN;
}

static const struct word_option *find_option(const struct words *words, struct bytes name)
{
    for (size_t i = 0; i < words->option_count; i++) {
        if (bytes_equal(words->options[i].name, name))
            return &words->options[i];
    }
    return NULL;
}

static bool take_option(struct parser *parser, struct bytes name, const char *usage, struct words *out)
{
    enum option_kind kind = kind_of(name, usage);
    struct word_option option = {.name = name};

    if (kind == OPTION_UNKNOWN || out->option_count == WORD_OPTIONS_MAX)
        return fail(parser, "there is no option %.*s", BYTES_ARG(bytes_first(name, WORD_QUOTED_MAX)));
    if (find_option(out, name))
        return fail(parser, "%.*s is given twice", BYTES_ARG(name));
    if (kind == OPTION_WITH_VALUE && parser->rest.size == 0)
        return fail(parser, "%.*s needs a value", BYTES_ARG(name));
    if (kind == OPTION_WITH_VALUE && !take_word(parser, &option.value))
        return false;
    out->options[out->option_count++] = option;
    return true;
}

bool words_parse(struct bytes line, const char *usage, struct writer *room, struct words *out, struct writer *error)
{
    struct parser parser = {without_leading_spaces(line), room, error};

    out->count = 0;
    out->option_count = 0;
    while (parser.rest.size > 0) {
        bool is_option = bytes_start_with(parser.rest, BYTES_OF("--"));
        struct bytes word;

        if (!take_word(&parser, &word) || (is_option && !take_option(&parser, word, usage, out)))
            return false;
        if (is_option)
            continue;
        if (out->count == WORDS_MAX)
            return fail(&parser, "there are more than %d words", WORDS_MAX);
        out->items[out->count++] = word;
    }
    return true;
}

bool words_find_option(const struct words *words, const char *name, struct bytes *value)
{
    const struct word_option *option = find_option(words, bytes_from_string(name));

    if (option && value)
        *value = option->value;
    return option != NULL;
}

static bool is_plain(uint8_t character)
{
    return character >= ' ' && character <= '~' && character != '"' && character != '\\';
}

void words_write(struct writer *out, struct bytes word)
{
    bool needs_quotes = word.size == 0 || bytes_start_with(word, BYTES_OF("--")) || bytes_contain(word, ' ');

    for (size_t i = 0; i < word.size; i++)
        needs_quotes |= !is_plain(word.data[i]);
    if (!needs_quotes) {
        write_bytes(out, word);
        return;
    }
    write_u8(out, '"');
    for (size_t i = 0; i < word.size; i++) {
        if (is_plain(word.data[i]))
            write_u8(out, word.data[i]);
        else
            write_format(out, "\\x%02x", word.data[i]);
    }
    write_u8(out, '"');
}
