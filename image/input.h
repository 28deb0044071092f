/* How this library reaches files and people. Its caller, the tool or the builder page, fills in the callbacks. */
#pragma once

#include "base/arena.h"
#include "base/random.h"
#include "base/writer.h"

#define CONFIGURATION_FILE "keelmq.toml"
#define INPUT_FILE_MAX     (16 * MIB)
#define INPUT_MESSAGES_MAX 20

/* Where in the configuration file a message belongs. */
struct input_place {
    unsigned line;   /* 0: the file as a whole */
    const char *key; /* may be empty */
};

struct input_message {
    bool is_warning;
    struct input_place place;
    const char *cause; /* may quote the file, control characters and all */
    const char *remedy;
};

struct input {
    /* Reads a file that the configuration names, into the arena. Returns NULL, or why it could not. */
    const char *(*read_file)(struct input *input, const char *path, struct bytes *contents);

    /* Returns NULL if there is nobody to ask. The passphrase lasts as long as the arena. */
    const char *(*ask_passphrase)(struct input *input, const char *path);

    /* The message is borrowed for the call. */
    void (*report)(struct input *input, const struct input_message *message);

    struct arena *arena;
    struct random *random;
    int64_t unix_time_s;

    const char *passphrase; /* the latest; it is tried before asking */
    size_t errors;          /* only the first INPUT_MESSAGES_MAX are reported */
};

/* The format gives the cause. Returns false. */
PRINTF(4, 5)
bool input_refuse(struct input *input, struct input_place place, const char *remedy, const char *format, ...);
PRINTF(4, 5)
void input_warn(struct input *input, struct input_place place, const char *remedy, const char *format, ...);
