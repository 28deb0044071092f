#include "tool/tool.h"

#include <stdio.h>
#include <stdlib.h>

#include "image/encoding.h"

#define COMPLAINT_MAX (8 * KIB)

NORETURN static void run_out_of_memory(void)
{
    tool_refuse("Free some, and try again.", "there is not enough memory.");
    exit(EXIT_FAILED);
}

struct pki *tool_open_pki(struct tool *tool)
{
    struct pki *pki = pki_open(&tool->arena, &tool->system.random);

    if (!pki)
        run_out_of_memory();
    return pki;
}

void *tool_alloc(struct tool *tool, size_t count, size_t size)
{
    void *memory = arena_alloc(&tool->arena, count, size);

    if (!memory)
        run_out_of_memory();
    return memory;
}

struct bytes tool_require(struct bytes made)
{
    if (!made.data)
        run_out_of_memory();
    return made;
}

const char *tool_format(struct tool *tool, const char *format, ...)
{
    va_list arguments;
    size_t size;
    char *text;

    va_start(arguments, format);
    size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);

    text = tool_alloc(tool, size, 1);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

const char *tool_quote(struct tool *tool, const char *word)
{
    static const char escaped_quote[] = "'\\''";
    size_t capacity = (strlen(word) + 1) * strlen(escaped_quote);
    struct writer out = writer_of(tool_alloc(tool, capacity, 1), capacity);
    bool is_plain = *word != '\0';

    write_u8(&out, '\'');
    for (const char *next = word; *next; next++) {
        is_plain &= encoding_is_word_character(*next, "_-./:@");
        write_bytes(&out, *next == '\'' ? bytes_from_string(escaped_quote) : BYTES(next, 1));
    }
    write_u8(&out, '\'');
    return is_plain ? word : writer_string(&out);
}

PRINTF(2, 0) static void complain(const char *prefix, const char *format, va_list arguments)
{
    char line[COMPLAINT_MAX];

    vsnprintf(line, sizeof line, format, arguments);
    for (char *next = line; *next; next++) {
        if ((uint8_t)*next < ' ' || *next == ASCII_DELETE)
            *next = '?';
    }
    fflush(stdout);
    fprintf(stderr, "%s%s\n", prefix, line);
}

void tool_complain(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    complain("", format, arguments);
    va_end(arguments);
}

bool tool_refuse(const char *remedy, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    complain("keelmq: ", format, arguments);
    va_end(arguments);
    tool_complain("  %s", remedy);
    return false;
}

enum exit_code command_misused(struct tool *tool, const char *format, ...)
{
    const struct command *command = tool->invocation.command;
    va_list arguments;

    va_start(arguments, format);
    complain("keelmq: ", format, arguments);
    va_end(arguments);
    tool_complain("  See `keelmq %s%s--help`.", command ? command->name : "", command ? " " : "");
    return EXIT_USAGE;
}

const char *tool_flag(const struct tool *tool, enum flag_id id, const char *otherwise)
{
    return tool_has_flag(tool, id) ? tool->invocation.values[id].items[0] : otherwise;
}

uint32_t tool_flag_number(const struct tool *tool, enum flag_id id, uint32_t otherwise)
{
    return tool_has_flag(tool, id) ? (uint32_t)strtoul(tool_flag(tool, id, ""), NULL, 10) : otherwise;
}
