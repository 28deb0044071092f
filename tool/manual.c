/* `keelmq manual`: keelmq(1), from the tables of commands and flags. */
#include <stdio.h>

#include "tool/tool.h"

static const char opening[] =
    ".TH KEELMQ 1 \"\" \"KeelMQ " KEELMQ_VERSION "\" \"User Commands\"\n"
    ".nh\n.ad l\n"
    ".SH NAME\nkeelmq \\- configure, boot and operate an MQTT broker that is its own operating system\n"
    ".SH SYNOPSIS\n.B keelmq\n.I COMMAND\n.RI [ FLAGS ]\n.br\n.B keelmq\n.RI [ COMMAND ]\n.B \\-\\-help\n"
    ".br\n.B keelmq \\-\\-version\n"
    ".SH DESCRIPTION\n"
    "KeelMQ boots as a virtual machine on x86_64 or aarch64, and serves MQTT over mutual TLS.\n"
    "This command makes its configuration, certificates and images, runs it in QEMU or as a process,\n"
    "reads its disks, and operates it while it runs.\n"
    ".PP\nA flag's value follows a space or =.\n"
    ".I CONFIG\nis a TOML file, a folder that has a keelmq.toml, or what\n.B config pack\nwrote.\n"
    ".SH COMMANDS\n";

static const char closing[] =
    ".SH EXIT STATUS\n.TP\n.B 0\nDone.\n.TP\n.B 1\nFailed or refused.\n.TP\n.B 2\nThe command line is wrong.\n"
    ".SH FILES\n"
    "Under the prefix that keelmq is installed in, such as /usr:\n"
    ".TP\n.I lib/keelmq/\nThe kernels and the template ISO. They are also found beside the program.\n"
    ".TP\n.I share/doc/keelmq/\nThe whole manual, which starts at README.md, and the licences.\n"
    ".SH EXAMPLES\n.EX\n"
    "keelmq init fleet\n"
    "keelmq cert issue pump\\-7 \\-\\-dir fleet\n"
    "keelmq vm fleet \\-\\-disk fleet/disk.raw\n"
    "keelmq image build fleet \\-o fleet.iso\n"
    ".EE\n"
    ".SH SEE ALSO\n.BR minisign (1),\n.BR mosquitto_pub (1),\n.BR mosquitto_sub (1)\n";

/* Words between backticks are set in bold. The \& keeps a dot at the start of a line from being a request. */
static void print_in_font(char font, const char *before, const char *text)
{
    bool is_quoted = false;

    printf("%s\\&\\f%c", before, font);
    for (; *text != '\0'; text++) {
        if (*text == '`') {
            is_quoted = !is_quoted;
            printf("\\f%c", is_quoted ? 'B' : font);
        } else if (*text == '-' || *text == '\\') {
            printf("\\%c", *text == '-' ? '-' : 'e');
        } else {
            putchar(*text);
        }
    }
    printf("\\fR");
}

static void print_flag(const struct flag *flag, bool is_required)
{
    printf(".TP\n");
    if (flag->short_name)
        print_in_font('B', "", flag->short_name);
    print_in_font('B', flag->short_name ? ", " : "", flag->name);
    if (flag->value)
        print_in_font('I', " ", flag->value);
    print_in_font('R', "\n", flag->help);
    printf("%s\n", is_required ? " (required)" : "");
}

static void print_command(const struct command *command)
{
    print_in_font('B', ".SS keelmq ", command->name);
    if (command->operand)
        print_in_font('I', " ", command->operand);
    if (command->passes_on) {
        print_in_font('I', " [\\-\\- ", command->passes_on);
        printf("]");
    }
    print_in_font('R', "\n", command->summary);
    printf(".\n");
    for (enum flag_id id = 0; id < FLAG_COUNT; id++) {
        if (command->flags & FLAG_BIT(id))
            print_flag(&flags[id], (command->required_flags & FLAG_BIT(id)) != 0);
    }
}

enum exit_code manual_run(struct tool *tool)
{
    (void)tool;
    printf("%s", opening);
    for (size_t i = 0; i < command_count; i++)
        print_command(&commands[i]);
    printf("%s", closing);
    return EXIT_DONE;
}
