/* `keelmq completion`: a script for bash or zsh, from the tables of commands and flags.
 *
 * Each script has a function that describes a stem, which is the words of a command's name that were typed so far:
 * the words that may follow, the flags, and whether the operand is a path. The rest of the script is fixed.
 */
#include <stdio.h>

#include "tool/tool.h"

struct shell {
    const char *name;
    const char *opening;
    void (*print_word)(struct bytes word, const char *summary);
    void (*print_flag)(const struct flag *flag, const char *name);
    const char *closing;
};

static bool is_path(const char *kind)
{
    static const char *const kinds[] = {"FILE", "DIR", "CONFIG", "DISK", "REPORT", "CERT"};

    for (size_t i = 0; kind && i < ARRAY_SIZE(kinds); i++) {
        if (strstr(kind, kinds[i]))
            return true;
    }
    return false;
}

/* Within single quotes, and with a backslash before each of `special`. */
static void print_quoted(const char *text, const char *special)
{
    for (; *text != '\0'; text++) {
        if (*text == '\'')
            printf("'\\''");
        else
            printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
    }
}

static void print_choices(const struct flag *flag)
{
    for (const char *const *choice = flag->choices; *choice; choice++)
        printf("%s%s", choice == flag->choices ? "" : " ", *choice);
}

static void print_bash_word(struct bytes word, const char *summary)
{
    (void)summary;
    printf("        next+=(%.*s)\n", BYTES_ARG(word));
}

static void print_bash_flag(const struct flag *flag, const char *name)
{
    printf("        flags[%s]='", name);
    if (flag->choices)
        print_choices(flag);
    else if (flag->value)
        printf("%s", is_path(flag->value) ? "/" : " ");
    printf("'\n");
}

static void print_zsh_word(struct bytes word, const char *summary)
{
    printf("        next+=('%.*s:", BYTES_ARG(word));
    print_quoted(summary, "\\");
    printf("')\n");
}

static void print_zsh_flag(const struct flag *flag, const char *name)
{
    printf("        flags+=('%s%s%s[", flag->repeats ? "*" : "", name, flag->value && name == flag->name ? "=" : "");
    print_quoted(flag->help, "\\[]:");
    printf("]");
    if (flag->value) {
        printf(":");
        print_quoted(flag->value, "\\:");
        printf(":%s", flag->choices ? "(" : is_path(flag->value) ? "_files" : " ");
    }
    if (flag->choices) {
        print_choices(flag);
        printf(")");
    }
    printf("')\n");
}

static const struct shell shells[] = {
    {"bash",
     "# Written by `keelmq completion bash`. A flag maps to its choices, to / for a path, or to nothing if it takes\n"
     "# no value.\n",
     print_bash_word, print_bash_flag,
     "_keelmq() {\n"
     "    local stem='' paths='' flag='' next=() word current=${COMP_WORDS[COMP_CWORD]}\n"
     "    local -A flags=()\n"
     "\n"
     "    _keelmq_describe\n"
     "    for word in \"${COMP_WORDS[@]:1:COMP_CWORD-1}\"; do\n"
     "        if [[ $flag ]]; then\n"
     "            [[ $word == = ]] || flag=''\n"
     "        elif [[ $word == -* && ${flags[$word]-} ]]; then\n"
     "            flag=$word\n"
     "        elif [[ \" ${next[*]} \" == *\" $word \"* ]]; then\n"
     "            stem+=${stem:+ }$word\n"
     "            _keelmq_describe\n"
     "        fi\n"
     "    done\n"
     "\n"
     "    if [[ $flag && ${flags[$flag]} == / ]]; then\n"
     "        next=() paths=yes\n"
     "    elif [[ $flag ]]; then\n"
     "        next=(\"${flags[$flag]}\") paths='' current=${current#=}\n"
     "    elif [[ $current == -* ]]; then\n"
     "        next=(\"${!flags[@]}\" --help) paths=''\n"
     "        [[ $stem ]] || next+=(--version)\n"
     "    fi\n"
     "    mapfile -t COMPREPLY < <(compgen -W \"${next[*]}\" -- \"$current\")\n"
     "    [[ ! $paths ]] || compopt -o default\n"
     "}\n"
     "\n"
     "complete -F _keelmq keelmq\n"},
    {"zsh", "#compdef keelmq\n# Written by `keelmq completion zsh`.\n", print_zsh_word, print_zsh_flag,
     "_keelmq() {\n"
     "    local stem paths context state state_descr line\n"
     "    local -a next flags\n"
     "    local -A opt_args\n"
     "    local -i at=2\n"
     "\n"
     "    _keelmq_describe\n"
     "    while ((at < CURRENT)); do\n"
     "        if ((${next[(I)${(b)words[at]}:*]})); then\n"
     "            stem+=${stem:+ }$words[at]\n"
     "            _keelmq_describe\n"
     "        fi\n"
     "        ((at++))\n"
     "    done\n"
     "\n"
     "    [[ $stem ]] || flags+=('--version[print the release]')\n"
     "    _arguments -S $flags '--help[say what it takes]' '*: :->operand' && return\n"
     "    [[ $state == operand ]] || return\n"
     "    _describe command next || { [[ $paths ]] && _files }\n"
     "}\n"
     "\n"
     "if [[ $funcstack[1] == _keelmq ]]; then _keelmq \"$@\"; else compdef _keelmq keelmq; fi\n"},
};

/* What follows the stem in a command's name. No bytes if it starts otherwise, or ends there. */
static struct bytes after_stem(const struct command *command, const char *stem)
{
    struct bytes name = bytes_from_string(command->name);

    if (*stem == '\0')
        return name;
    return command_is_in_group(command, stem) ? bytes_after(name, strlen(stem) + 1) : NO_BYTES;
}

/* The first command that goes on from the stem with this word. */
static const struct command *first_with(const char *stem, struct bytes word)
{
    for (const struct command *command = commands;; command++) {
        struct bytes rest = after_stem(command, stem);

        if (bytes_equal(bytes_split(&rest, ' '), word))
            return command;
    }
}

static void print_flags(const struct shell *shell, flag_set set)
{
    for (enum flag_id id = 0; id < FLAG_COUNT; id++) {
        if (!(set & FLAG_BIT(id)))
            continue;
        shell->print_flag(&flags[id], flags[id].name);
        if (flags[id].short_name)
            shell->print_flag(&flags[id], flags[id].short_name);
    }
}

/* A group takes the flags that all of its commands take: `admin --dir DIR status`. */
static void print_stem(const struct shell *shell, const char *stem)
{
    const struct command *own = NULL;
    flag_set shared = ~(flag_set)0;

    printf("    '%s')\n", stem);
    for (const struct command *command = commands; command < commands + command_count; command++) {
        struct bytes rest = after_stem(command, stem);
        struct bytes word = bytes_split(&rest, ' ');

        if (strcmp(command->name, stem) == 0)
            own = command;
        if (word.size == 0)
            continue;
        shared &= command->flags;
        if (first_with(stem, word) == command)
            shell->print_word(word, rest.size == 0 ? command->summary : "A group of commands");
    }
    print_flags(shell, own ? own->flags : shared);
    printf("%s        ;;\n", own && is_path(own->operand) ? "        paths=yes\n" : "");
}

/* Those stems of a command's name that no earlier command has. */
static void print_new_stems(struct tool *tool, const struct shell *shell, const struct command *command)
{
    struct bytes rest = bytes_from_string(command->name);
    const char *stem = "";

    while (rest.size > 0) {
        struct bytes word = bytes_split(&rest, ' ');
        bool is_new = first_with(stem, word) == command;

        stem = tool_format(tool, "%s%s%.*s", stem, *stem != '\0' ? " " : "", BYTES_ARG(word));
        if (is_new)
            print_stem(shell, stem);
    }
}

enum exit_code completion_run(struct tool *tool)
{
    const struct shell *shell = shells;

    while (strcmp(shell->name, tool->invocation.operand) != 0) {
        if (++shell == shells + ARRAY_SIZE(shells))
            return command_misused(tool, "SHELL is bash or zsh, not `%s`.", tool->invocation.operand);
    }
    printf("%s\n_keelmq_describe() {\n    next=() flags=() paths=''\n    case $stem in\n", shell->opening);
    print_stem(shell, "");
    for (size_t i = 0; i < command_count; i++)
        print_new_stems(tool, shell, &commands[i]);
    printf("    esac\n}\n\n%s", shell->closing);
    return EXIT_DONE;
}
