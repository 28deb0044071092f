#include "backbone/line.h"

struct writer line_begin(struct channel *channel, const struct line_note *note, size_t size)
{
    uint8_t *body = channel_add(channel, NOTE_REQUEST, (struct handle){.slot = LINE_SLOT}, sizeof *note + size);

    if (!body)
        return (struct writer){.failed = true};
    memcpy(body, note, sizeof *note);
    return writer_of(body + sizeof *note, size);
}
