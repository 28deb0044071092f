/* From the command line's words to an invocation. */
#include <stdio.h>

#include "base/text.h"
#include "image/nearest.h"
#include "tool/tool.h"

#define SLIPS_MAX 3 /* beyond this, the nearest name is no likely meaning */

struct suggestion {
    const char *name;
    size_t distance;
};

static void consider(struct suggestion *best, struct bytes written, const char *known)
{
    size_t distance = nearest_distance(written, bytes_from_string(known));

    if (distance <= SLIPS_MAX && (!best->name || distance < best->distance))
        *best = (struct suggestion){known, distance};
}

static const char *suggest(struct tool *tool, struct suggestion best)
{
    return best.name ? tool_format(tool, " Did you mean `%s`?", best.name) : "";
}

static const char *take_word(struct words *words)
{
    if (words->count == 0)
        return NULL;
    words->count--;
    return *words->items++;
}

static bool is_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static bool is_group(const char *word)
{
    for (size_t i = 0; i < command_count; i++) {
        if (command_is_in_group(&commands[i], word))
            return true;
    }
    return false;
}

static const struct command *find_command(const char *name)
{
    for (const struct command *command = commands; command < commands + command_count; command++) {
        if (strcmp(command->name, name) == 0)
            return command;
    }
    return NULL;
}

/* How many words this flag and its value are, for any command of the group. 0 if it is none of theirs. */
static size_t count_flag_words(const char *group, const char *word)
{
    struct bytes name = BYTES(word, strcspn(word, "="));

    for (const struct command *command = commands; command < commands + command_count; command++) {
        for (enum flag_id id = 0; id < FLAG_COUNT && command_is_in_group(command, group); id++) {
            if ((command->flags & FLAG_BIT(id)) && bytes_equal(name, bytes_from_string(flags[id].name)))
                return flags[id].value && word[name.size] != '=' ? 2 : 1;
        }
    }
    return 0;
}

/* The next word that is not a flag: `admin --dir DIR status` is `admin status --dir DIR`. NULL if there is none. */
static const char **find_name_word(const char *group, struct words words)
{
    size_t at = 0;

    while (at < words.count && count_flag_words(group, words.items[at]) > 0)
        at += count_flag_words(group, words.items[at]);
    return at < words.count ? &words.items[at] : NULL;
}

static const char *take_name_word(struct words *words, const char **place)
{
    const char *word = place ? *place : NULL;

    if (place) {
        memmove(words->items + 1, words->items, (size_t)(place - words->items) * sizeof *place);
        take_word(words);
    }
    return word;
}

/* `admin log level` is another command than `admin log`. */
static const struct command *find_longest(struct tool *tool, const char *group, const char *name, struct words *words)
{
    const char **next = group ? find_name_word(group, *words) : NULL;
    const struct command *longer = next ? find_command(tool_format(tool, "%s %s", name, *next)) : NULL;

    if (longer)
        take_name_word(words, next);
    return longer ?: find_command(name);
}

/* Sets the invocation's command, unless the words only ask for help. */
static enum exit_code parse_command(struct tool *tool, struct words *words, bool wants_help)
{
    const char *name = take_word(words);
    const char *group = name && is_group(name) ? name : NULL;
    struct suggestion best = {0};

    if (group)
        name = take_name_word(words, find_name_word(group, *words));
    if (!name || is_help(name)) {
        command_print_list(group);
        return name || wants_help ? EXIT_DONE : EXIT_USAGE;
    }
    if (group)
        name = tool_format(tool, "%s %s", group, name);
    tool->invocation.command = find_longest(tool, group, name, words);
    if (tool->invocation.command)
        return EXIT_DONE;
    for (const struct command *command = commands; command < commands + command_count; command++)
        consider(&best, bytes_from_string(name), command->name);
    return command_misused(tool, "there is no command `%s`.%s", name, suggest(tool, best));
}

static bool is_among(const char *const *choices, const char *value)
{
    while (*choices && strcmp(*choices, value) != 0)
        choices++;
    return *choices != NULL;
}

static enum exit_code add_value(struct tool *tool, enum flag_id id, const char *value)
{
    const struct flag *flag = &flags[id];
    struct words *values = &tool->invocation.values[id];
    uint64_t number;

    if (flag->value && (!value || *value == '\0'))
        return command_misused(tool, "%s needs its %s.", flag->name, flag->value);
    if (!flag->value && value)
        return command_misused(tool, "%s takes no value.", flag->name);
    if (values->count > 0 && !flag->repeats)
        return command_misused(tool, "%s is given twice.", flag->name);
    if (value && flag->max > 0 &&
        (!text_parse_number(bytes_from_string(value), 10, flag->max, &number) || number < flag->min))
        return command_misused(tool, "%s takes a number from %u to %u, not `%s`.", flag->name, flag->min, flag->max,
                               value);
    if (value && flag->choices && !is_among(flag->choices, value))
        return command_misused(tool, "%s cannot be `%s`; it is %s.", flag->name, value, flag->help);
    values->items[values->count++] = value;
    return EXIT_DONE;
}

/* "--name value", "--name=value" or "-n value". */
static enum exit_code parse_flag(struct tool *tool, const char *word, struct words *rest)
{
    const struct command *command = tool->invocation.command;
    struct bytes name = BYTES(word, strcspn(word, "="));
    const char *attached = word[name.size] == '=' ? word + name.size + 1 : NULL;
    struct suggestion best = {0};

    for (enum flag_id id = 0; id < FLAG_COUNT; id++) {
        const struct flag *flag = &flags[id];

        if (!(command->flags & FLAG_BIT(id)))
            continue;
        if (bytes_equal(name, bytes_from_string(flag->name)) || strcmp(word, flag->short_name ?: "") == 0)
            return add_value(tool, id, flag->value && !attached ? take_word(rest) : attached);
        consider(&best, name, flag->name);
    }
    return command_misused(tool, "%s has no flag `%.*s`.%s", command->name, BYTES_ARG(name), suggest(tool, best));
}

static enum exit_code parse_operand(struct tool *tool, const char *word)
{
    struct invocation *invocation = &tool->invocation;
    const char *wanted = invocation->command->operand;

    if (!wanted || (invocation->operand && !strstr(wanted, "...")))
        return command_misused(tool, "`%s` is one word too many.", word);
    if (*word == '\0' && (invocation->operand || wanted[0] == '['))
        return command_misused(tool, "a word is empty.");
    invocation->operand = invocation->operand ?: word;
    invocation->operands.items[invocation->operands.count++] = word;
    return EXIT_DONE;
}

static bool has_stand_in(const struct tool *tool)
{
    for (enum flag_id id = 0; id < FLAG_COUNT; id++) {
        if ((tool->invocation.command->operand_or & FLAG_BIT(id)) && tool_has_flag(tool, id))
            return true;
    }
    return false;
}

static enum exit_code check_complete(struct tool *tool)
{
    const struct command *command = tool->invocation.command;

    if (command->operand && command->operand[0] != '[' && !has_stand_in(tool) &&
        (!tool->invocation.operand || *tool->invocation.operand == '\0'))
        return command_misused(tool, "%s needs its %s.", command->name, command->operand);
    for (enum flag_id id = 0; id < FLAG_COUNT; id++) {
        if ((command->required_flags & FLAG_BIT(id)) && !tool_has_flag(tool, id))
            return command_misused(tool, "%s needs %s %s.", command->name, flags[id].name, flags[id].value);
    }
    if (tool_has_flag(tool, FLAG_PASSPHRASE_FILE) && tool_has_flag(tool, FLAG_PASSPHRASE_ENV))
        return command_misused(tool, "--passphrase-file and --passphrase-env exclude each other.");
    return EXIT_DONE;
}

static enum exit_code parse_arguments(struct tool *tool, struct words words, bool *wants_help)
{
    enum exit_code code = EXIT_DONE;
    bool flags_ended = false;

    for (enum flag_id id = 0; id < FLAG_COUNT; id++)
        tool->invocation.values[id].items = tool_alloc(tool, words.count, sizeof *words.items);
    tool->invocation.operands.items = tool_alloc(tool, words.count, sizeof *words.items);

    while (code == EXIT_DONE && !*wants_help && words.count > 0) {
        const char *word = take_word(&words);

        if (flags_ended || word[0] != '-' || word[1] == '\0') {
            code = parse_operand(tool, word);
        } else if (is_help(word)) {
            *wants_help = true;
        } else if (strcmp(word, "--") != 0) {
            code = parse_flag(tool, word, &words);
        } else if (tool->invocation.command->passes_on) {
            tool->invocation.passed_on = words;
            break;
        } else {
            flags_ended = true;
        }
    }
    return code != EXIT_DONE || *wants_help ? code : check_complete(tool);
}

bool command_parse(struct tool *tool, struct words words, enum exit_code *code)
{
    bool wants_help = words.count > 0 && strcmp(words.items[0], "help") == 0;

    if (words.count == 1 && strcmp(words.items[0], "--version") == 0) {
        printf("keelmq %s\n", KEELMQ_VERSION);
        *code = EXIT_DONE;
        return false;
    }
    if (wants_help)
        take_word(&words);
    *code = parse_command(tool, &words, wants_help);
    if (!tool->invocation.command)
        return false;
    *code = parse_arguments(tool, words, &wants_help);
    if (wants_help)
        command_print_help(tool->invocation.command);
    return *code == EXIT_DONE && !wants_help;
}
