/* The log as text, for a device that takes it at its own pace. It starts with the oldest line that is still kept, and
 * says so where it has fallen behind. Zeroed, it is at the start. */
#pragma once

#include "base/log_tail.h"

struct log_stream {
    uint64_t next_line;
    size_t size;
    size_t taken;
    uint8_t line[LOG_RENDERED_MAX];
};

bool log_stream_has_more(const struct log_stream *stream, const struct log_tail *tail);

/* Fills `out` as far as there is text. */
void log_stream_read(struct log_stream *stream, struct log_tail *tail, struct writer *out);
