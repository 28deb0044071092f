#include "kernel/console/log_stream.h"

#include <inttypes.h>

bool log_stream_has_more(const struct log_stream *stream, const struct log_tail *tail)
{
    return stream->taken < stream->size || stream->next_line < log_tail_end(tail);
}

static bool render_next(struct log_stream *stream, struct log_tail *tail)
{
    struct writer line = writer_of(stream->line, sizeof stream->line);
    struct log_entry entry;

    if (!log_tail_read(tail, stream->next_line, &entry))
        return false;
    if (entry.number > stream->next_line) {
        write_format(&line, "log: %" PRIu64 " lines are no longer kept\n", entry.number - stream->next_line);
        stream->next_line = entry.number;
    } else {
        log_render(&line, entry.unix_time_s, entry.level, log_entry_text(&entry));
        stream->next_line++;
    }
    stream->size = line.size;
    stream->taken = 0;
    return true;
}

void log_stream_read(struct log_stream *stream, struct log_tail *tail, struct writer *out)
{
    while (out->size < out->capacity && (stream->taken < stream->size || render_next(stream, tail))) {
        size_t count = MIN(stream->size - stream->taken, out->capacity - out->size);

        write_bytes(out, BYTES(stream->line + stream->taken, count));
        stream->taken += count;
    }
}
