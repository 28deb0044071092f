/* Writing JSON (RFC 8259), on one line.
 *
 * Each call writes one value, with the comma before it. `key` names it in an object, and is NULL in an array or at
 * the top. There is no state but the writer, so a copy of that is a point to go back to. The document is whole unless
 * `out->failed`.
 *
 * Any bytes can be a string, and the document is still safe to print: what is not printable becomes a \u escape, and
 * a byte that is not UTF-8 becomes the four characters \xNN, as in the log.
 */
#pragma once

#include "base/writer.h"

void json_begin_object(struct writer *out, const char *key);
void json_end_object(struct writer *out);
void json_begin_array(struct writer *out, const char *key);
void json_end_array(struct writer *out);

void json_bytes(struct writer *out, const char *key, struct bytes text);
void json_string(struct writer *out, const char *key, const char *text); /* NULL gives null */
void json_hex(struct writer *out, const char *key, struct bytes bytes);
void json_date(struct writer *out, const char *key, int64_t unix_time_s);

#define JSON_FORMAT_MAX 512 /* a longer string is cut */
PRINTF(3, 4) void json_format(struct writer *out, const char *key, const char *format, ...);

void json_unsigned(struct writer *out, const char *key, uint64_t value);
void json_signed(struct writer *out, const char *key, int64_t value);
void json_bool(struct writer *out, const char *key, bool value);
void json_null(struct writer *out, const char *key);

/* For a value that the caller writes itself. */
void json_begin_value(struct writer *out, const char *key);
