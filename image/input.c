#include "image/input.h"

#define CAUSE_MAX 1024

PRINTF(3, 0)
static void report(struct input *input, struct input_message message, const char *format, va_list arguments)
{
    char memory[CAUSE_MAX];
    struct writer cause = writer_of(memory, sizeof memory);

    write_format_list(&cause, format, arguments);
    message.cause = writer_string(&cause);
    /* Once memory has run out, what seems to be wrong with a file may not be. */
    if (input->arena->failed) {
        message.cause = "there is not enough memory.";
        message.remedy = "Free some, and try again.";
    }
    input->report(input, &message);
}

bool input_refuse(struct input *input, struct input_place place, const char *remedy, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (++input->errors <= INPUT_MESSAGES_MAX)
        report(input, (struct input_message){.place = place, .remedy = remedy}, format, arguments);
    va_end(arguments);
    return false;
}

void input_warn(struct input *input, struct input_place place, const char *remedy, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    report(input, (struct input_message){.is_warning = true, .place = place, .remedy = remedy}, format, arguments);
    va_end(arguments);
}
