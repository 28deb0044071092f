/* Reads the head of one HTTP/1 request (RFC 9112) in pieces of any size, and keeps only its first line. */
#pragma once

#include "base/bytes.h"

#define HTTP_LINE_MAX_BYTES 256
#define HTTP_HEAD_MAX_BYTES (8 * KIB)

enum http_wish {
    HTTP_NEED_MORE,
    HTTP_METRICS,
    HTTP_HEALTH,
    HTTP_MALFORMED,
    HTTP_TOO_LARGE,
    HTTP_OTHER_METHOD,
    HTTP_OTHER_PATH,
};

/* Zeroed, it is ready. */
struct http_reader {
    size_t taken_bytes;
    size_t line_size;
    bool has_line;
    bool is_inside_line; /* a later one */
    bool wants_no_body;  /* HEAD */
    uint8_t line[HTTP_LINE_MAX_BYTES];
};

/* Not to be called again after anything but HTTP_NEED_MORE. */
enum http_wish http_read(struct http_reader *reader, struct bytes input);
