/* Base64 with padding (RFC 4648 section 4). */
#pragma once

#include "base/writer.h"

void write_base64(struct writer *out, struct bytes bytes);

/* False if `text` holds anything else, white space included, or if `out` is too small. */
MUST_USE bool base64_decode(struct writer *out, struct bytes text);
