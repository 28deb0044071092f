#include "base/store_call.h"

void store_line_init(struct store_line *line, struct channel *to_store)
{
    *line = (struct store_line){.channel = to_store};
    list_init(&line->pending);
}

/* Replies come in order, so one that is not for the oldest pending call is for a call that nobody waits for. */
void store_line_take_reply(struct store_line *line, const struct note *note)
{
    struct call_header header = call_header_of(note);
    struct link *oldest = list_first(&line->pending);
    struct store_call *call = oldest ? CONTAINER_OF(oldest, struct store_call, link) : NULL;

    if (!call || call->tag != header.tag)
        return;
    link_remove(oldest);
    call->done(call, header.word, call_body_of(note));
}

uint8_t *store_call_begin(struct store_line *line, struct store_call *call, enum call_kind kind, size_t size)
{
    struct call_header header = {++line->last_tag, kind};
    uint8_t *body =
        line->channel ? channel_add(line->channel, NOTE_REQUEST, (struct handle){0}, sizeof header + size) : NULL;

    if (!body)
        return NULL;
    memcpy(body, &header, sizeof header);
    if (call) {
        ASSERT(!store_call_is_pending(call));
        call->tag = header.tag;
        list_append(&line->pending, &call->link);
    }
    return body + sizeof header;
}

bool store_call(struct store_line *line, struct store_call *call, enum call_kind kind, struct bytes request)
{
    uint8_t *room = store_call_begin(line, call, kind, request.size);

    if (room)
        bytes_copy(room, request);
    return room != NULL;
}
