/* The TOML reader's cursor, and its scalars. Only the reader's own files include this. */
#pragma once

#include "base/writer.h"
#include "image/toml.h"

#define TOML_END (-1)

struct toml_scanner {
    struct bytes rest;
    unsigned line;
    struct arena *arena;
    struct writer strings; /* as large as the text, since no string grows when it is decoded */
    struct toml_error *error;
    struct toml_comment **next_comment; /* NULL if they are not kept */
};

static inline int toml_peek(const struct toml_scanner *in)
{
    return in->rest.size > 0 ? in->rest.data[0] : TOML_END;
}

static inline struct bytes toml_advance(struct toml_scanner *in, size_t count)
{
    struct bytes passed = bytes_first(in->rest, count);

    in->rest = bytes_after(in->rest, count);
    return passed;
}

/* Passes `text` if it comes next. */
static inline bool toml_accept(struct toml_scanner *in, const char *text)
{
    if (!bytes_start_with(in->rest, bytes_from_string(text)))
        return false;
    toml_advance(in, strlen(text));
    return true;
}

static inline bool toml_accept_newline(struct toml_scanner *in)
{
    if (!toml_accept(in, "\n") && !toml_accept(in, "\r\n"))
        return false;
    in->line++;
    return true;
}

static inline void toml_skip_spaces(struct toml_scanner *in)
{
    while (toml_peek(in) == ' ' || toml_peek(in) == '\t')
        toml_advance(in, 1);
}

/* These two return false. The second prefers to name a character that is invisible or easily mistaken. */
bool toml_fail(struct toml_scanner *in, const char *cause, const char *remedy);
bool toml_fail_unexpected(struct toml_scanner *in, const char *cause, const char *remedy);

/* Passes one character of a comment or string. */
MUST_USE bool toml_scan_character(struct toml_scanner *in, struct bytes *character);

/* One part of a dotted key. */
MUST_USE bool toml_scan_key(struct toml_scanner *in, struct bytes *key);

/* Any value but an array or table. */
MUST_USE bool toml_scan_scalar(struct toml_scanner *in, struct toml_value *value);

/* Classifies `value->text`. False if it is no valid boolean, number, date or time. */
MUST_USE bool toml_parse_bare(struct toml_value *value);
