/* Reading ASCII text that is held as bytes. */
#pragma once

#include "base/bytes.h"

/* One or more digits in a base up to 16, and nothing else. */
MUST_USE bool text_parse_number(struct bytes digits, unsigned base, uint64_t max, uint64_t *out);

/* Two digits for each of `size` bytes, and nothing else. */
MUST_USE bool text_parse_hex(struct bytes digits, uint8_t *out, size_t size);

/* The offset of the first `needle`, or the size of `text` if there is none. */
size_t text_find(struct bytes text, struct bytes needle);

/* Without the spaces, tabs and line ends at either end. */
struct bytes text_trim(struct bytes text);

bool text_equal_ignoring_case(struct bytes a, struct bytes b);
