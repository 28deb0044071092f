/* A command line, taken apart.
 *
 * Spaces part the words. One in double quotes may hold anything, by \" \\ and \xNN. One without quotes that starts
 * with "--" is an option.
 */
#pragma once

#include "admin/line.h"

#define WORD_OPTIONS_MAX 8

/* How much of a word a message repeats. */
#define WORD_QUOTED_MAX 96

struct words {
    struct bytes items[WORDS_MAX];
    size_t count;
    struct word_option {
        struct bytes name;
        struct bytes value;
    } options[WORD_OPTIONS_MAX];
    size_t option_count;
};

/* Takes the words of `name` off the front of `line`, if they are there. */
bool words_take_name(struct bytes *line, const char *name);

/* The words point into `room`, which is as large as the line. `usage` lists the options; see struct command. */
MUST_USE bool words_parse(struct bytes line, const char *usage, struct writer *room, struct words *out,
                          struct writer *error);

/* `value` may be NULL. */
bool words_find_option(const struct words *words, const char *name, struct bytes *value);
