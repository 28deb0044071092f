/* A reader of TOML 1.0. The tree that it returns is in the caller's arena, and points into the text. */
#pragma once

#include "base/arena.h"

#define TOML_DEPTH_MAX      64
#define TOML_TABLE_KEYS_MAX 1024

enum toml_type {
    TOML_STRING,
    TOML_INTEGER,
    TOML_FLOAT,
    TOML_BOOLEAN,
    TOML_DATE_TIME, /* also a date or a time alone */
    TOML_ARRAY,
    TOML_TABLE,
};

/* How a table or array came to be, which decides what may still be added to it. */
enum toml_origin {
    TOML_LITERAL, /* written out as a value; closed */
    TOML_IMPLIED, /* only as part of a longer header */
    TOML_HEADER,
    TOML_DOTTED,
};

struct toml_value {
    enum toml_type type;
    enum toml_origin origin;
    unsigned line;
    unsigned depth;
    struct bytes key;  /* within a table */
    struct bytes text; /* a string, decoded and with a NUL behind it; any other scalar as it was written */
    int64_t integer;   /* 0 or 1 for a boolean */

    /* The members of a table or array, in the order of the file. */
    struct toml_value *first;
    struct toml_value *last;
    size_t count;
    struct toml_value *next;
};

struct toml_error {
    unsigned line;
    struct bytes key; /* as it was written; empty if the fault is not in a key's value */
    const char *cause;
    const char *remedy;
};

/* Returns the root table, or NULL with the first fault in `error`. */
const struct toml_value *toml_parse(struct arena *arena, struct bytes text, struct toml_error *error);

struct toml_comment {
    struct toml_comment *next;
    unsigned line;
    struct bytes text; /* behind its # */
};

/* The same, and it lists the comments in the order of the file. */
const struct toml_value *toml_parse_with_comments(struct arena *arena, struct bytes text, struct toml_error *error,
                                                  struct toml_comment **comments);

/* NULL if `table` has no such key, or is no table. */
struct toml_value *toml_find(const struct toml_value *table, struct bytes key);
