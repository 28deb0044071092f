/* Reading JSON (RFC 8259) in place, with no memory but a bounded stack.
 *
 * json_parse checks a whole document. A value is then a borrowed run of its text, and nothing can fail but a value's
 * having another type than was asked for. Whatever is absent is JSON_MISSING, so calls can be chained. Finding a member
 * takes time in proportion to its object's text.
 */
#pragma once

#include "base/writer.h"

#define JSON_DEPTH_MAX 32

enum json_type {
    JSON_MISSING,
    JSON_NULL,
    JSON_BOOL,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
};

struct json {
    enum json_type type;
    struct bytes text; /* as it stands in the document, with its quotes or brackets */
};

struct json_error {
    size_t offset;
    const char *cause;
};

/* The text is one value, with any white space around it. `error` may be NULL. */
MUST_USE bool json_parse(struct bytes text, struct json *value, struct json_error *error);

/* Likewise, but anything may follow the value. */
MUST_USE bool json_parse_start(struct bytes text, struct json *value, struct json_error *error);

/* The first member of that name. */
struct json json_member(struct json object, const char *key);

/* A walk over the elements of an array or the members of an object. Any other value has none. */
struct json_items {
    struct bytes rest;
    bool has_keys;
};

struct json_items json_items_of(struct json container);

/* `key` may be NULL. In an array it is JSON_MISSING. */
bool json_next(struct json_items *items, struct json *key, struct json *value);

/* Each is false, and leaves `out` alone, for another type. A whole number has no fraction and no exponent. */
MUST_USE bool json_read_bool(struct json value, bool *out);
MUST_USE bool json_read_unsigned(struct json value, uint64_t max, uint64_t *out);
MUST_USE bool json_read_signed(struct json value, int64_t *out);

/* Appends the string's UTF-8, which may hold U+0000 and is never longer than `value.text`. False for another type, and
 * if it did not fit: then `out` has as many whole characters as did. */
MUST_USE bool json_read_string(struct json value, struct writer *out);

/* Whether the value is this string. */
bool json_is(struct json value, const char *string);
