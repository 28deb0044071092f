/* Text files as editors save them. */
#pragma once

#include "base/arena.h"
#include "base/writer.h"

#define ASCII_DELETE         0x7f
#define UTF8_BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Turns UTF-16 and UTF-32, with or without a byte order mark, into UTF-8. Returns anything else as it
 * is, such as DER or damaged text, and likewise without memory. A byte order mark is kept. */
struct bytes encoding_to_utf8(struct arena *arena, struct bytes file);

/* False for a surrogate, or a number above U+10FFFF. */
MUST_USE bool encoding_write_utf8(struct writer *out, uint32_t code_point);

/* UTF-8 as a string in double quotes, which both TOML and JSON read back. */
void encoding_write_quoted(struct writer *out, struct bytes text);

/* Whether a byte is an ASCII letter or digit, or one of `others`. */
static inline bool encoding_is_word_character(uint8_t byte, const char *others)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || (byte >= '0' && byte <= '9') ||
           bytes_contain(bytes_from_string(others), byte);
}
