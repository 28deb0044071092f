#include "tool/secret.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

#include "crypto/password.h"
#include "image/encoding.h"
#include "tool/files.h"

static const int ending_signals[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};
static struct termios echoing_terminal;

bool secret_can_prompt(void)
{
    return isatty(STDIN_FILENO);
}

static void restore_and_end(int number)
{
    tcsetattr(STDIN_FILENO, TCSANOW, &echoing_terminal);
    signal(number, SIG_DFL);
    raise(number);
}

static void on_ending_signals(void (*handler)(int))
{
    for (size_t i = 0; i < ARRAY_SIZE(ending_signals); i++)
        signal(ending_signals[i], handler);
}

static struct bytes first_line(struct bytes text)
{
    struct bytes line = bytes_split(&text, '\n');

    if (bytes_start_with(line, BYTES_OF(UTF8_BYTE_ORDER_MARK)))
        line = bytes_after(line, strlen(UTF8_BYTE_ORDER_MARK));
    if (line.size > 0 && line.data[line.size - 1] == '\r')
        line.size--;
    return line;
}

/* Byte by byte, so that no copy stays in a buffer of stdio. */
static void read_line(struct writer *out)
{
    uint8_t byte;

    while (!out->failed && read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n')
        write_u8(out, byte);
}

static void read_line_unseen(struct writer *out, const char *prompt)
{
    struct termios quiet = echoing_terminal;

    quiet.c_lflag &= ~(tcflag_t)ECHO;
    on_ending_signals(restore_and_end);
    tcsetattr(STDIN_FILENO, TCSANOW, &quiet);
    fputs(prompt, stderr);
    read_line(out);
    /* The rest of a line that was too long must not reach the shell. */
    tcsetattr(STDIN_FILENO, out->failed ? TCSAFLUSH : TCSANOW, &echoing_terminal);
    on_ending_signals(SIG_DFL);
    fputs("\n", stderr);
}

const char *secret_read(struct tool *tool, const char *prompt)
{
    struct writer line = writer_of(tool_alloc(tool, SECRET_MAX, 1), SECRET_MAX);

    if (tcgetattr(STDIN_FILENO, &echoing_terminal) == 0)
        read_line_unseen(&line, prompt);
    else
        read_line(&line);
    if (line.failed || bytes_contain(writer_bytes(&line), '\0')) {
        tool_refuse("Give one line of UTF-8.", "the secret has a NUL, or more than %d bytes.", SECRET_MAX);
        return NULL;
    }
    return tool_format(tool, "%.*s", BYTES_ARG(first_line(writer_bytes(&line))));
}

static bool read_and_hash_password(struct tool *tool, struct writer *hash)
{
    const char *password = secret_read(tool, "Password: ");
    const char *repeated;

    if (!password)
        return false;
    if (*password == '\0')
        return tool_refuse("Type one, or send it as a line on standard input.", "the password is empty.");
    repeated = secret_can_prompt() ? secret_read(tool, "Password again: ") : password;
    if (!repeated || strcmp(password, repeated) != 0)
        return tool_refuse("Nothing was changed. Try again.", "the two passwords differ.");
    return password_hash(hash, bytes_from_string(password), PASSWORD_ITERATIONS, &tool->system.random) ||
           tool_refuse("Free some memory, and try again.", "cannot hash the password.");
}

const char *secret_read_and_hash_password(struct tool *tool)
{
    struct writer hash = writer_of(tool_alloc(tool, SECRET_HASH_MAX, 1), SECRET_HASH_MAX);

    return read_and_hash_password(tool, &hash) ? writer_string(&hash) : NULL;
}

const char *secret_passphrase(struct tool *tool, const char *path)
{
    const char *variable = tool_flag(tool, FLAG_PASSPHRASE_ENV, NULL);
    const char *file = tool_flag(tool, FLAG_PASSPHRASE_FILE, NULL);
    struct bytes contents = NO_BYTES;
    const char *failure = file ? files_read(tool, file, &contents) : NULL;

    if (failure) {
        tool_refuse("Check the path after --passphrase-file.", "cannot read %s: %s.", file, failure);
        return NULL;
    }
    if (file)
        return tool_format(tool, "%.*s", BYTES_ARG(first_line(encoding_to_utf8(&tool->arena, contents))));
    if (variable && !getenv(variable))
        tool_refuse("Export it, or check the name after --passphrase-env.", "the variable %s is not set.", variable);
    if (variable)
        return getenv(variable);
    return secret_can_prompt() ? secret_read(tool, tool_format(tool, "Passphrase for %s: ", path)) : NULL;
}
