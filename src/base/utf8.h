/* UTF-8 as RFC 3629 has it: shortest form, no surrogates, nothing above U+10FFFF. */
#pragma once

#include "base/reader.h"

#define UTF8_INVALID UINT32_MAX

/* Reads one code point, or returns UTF8_INVALID. */
uint32_t utf8_read(struct reader *in);

/* True for well-formed text without U+0000. */
bool utf8_is_text(struct bytes text);

/* False for UTF8_INVALID, and for what would steer a terminal, break a line or reorder the text around it. */
bool utf8_is_printable(uint32_t code_point);
