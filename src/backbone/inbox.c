/* What the carrier has read of a stream waits here, in order. What there is no memory for is read again. */
#include "backbone/state.h"

#define REPORT_EVERY_BYTES (LINE_WINDOW_BYTES / 4)
#define QUIET_S            5

static void renew(struct inbox *inbox)
{
    inbox->generation++;
    inbox->wants_seek = true;
    inbox->taken_bytes = 0;
    inbox->reported_bytes = 0;
}

void inbox_seek(struct backbone *backbone, enum line_stream stream, struct line_position position)
{
    struct inbox *inbox = &backbone->inboxes[stream];

    buffer_clear(&inbox->entries, backbone->env->heap);
    inbox->count = 0;
    inbox->accepted = position;
    renew(inbox);
}

void inbox_add(struct backbone *backbone, const struct line_note *note, struct bytes body)
{
    struct inbox *inbox = &backbone->inboxes[note->stream];
    uint8_t *room;

    if (note->generation != inbox->generation)
        return;
    room = buffer_extend(&inbox->entries, backbone->env->heap, sizeof body.size + body.size);
    if (!room) {
        renew(inbox);
        return;
    }
    memcpy(room, &body.size, sizeof body.size);
    bytes_copy(room + sizeof body.size, body);
    inbox->count++;
    inbox->accepted = note->position;
    inbox->starts_at_end = false;
    inbox->pending = note->type == LINE_RECORD ? note->amount : 0;
    if (note->type != LINE_RECORD)
        inbox->opened_end = note->amount;
}

bool inbox_peek(const struct inbox *inbox, struct line_note *note, struct bytes *record)
{
    struct reader in = reader_of(buffer_bytes(&inbox->entries));
    size_t size;

    if (in.left == 0)
        return false;
    read_copy(&in, &size, sizeof size);
    *record = line_parse(read_bytes(&in, size), note);
    return true;
}

void inbox_pop(struct backbone *backbone, enum line_stream stream)
{
    struct inbox *inbox = &backbone->inboxes[stream];
    struct line_note note;
    struct bytes record;

    if (!inbox_peek(inbox, &note, &record))
        return;
    if (note.generation == inbox->generation && note.type == LINE_RECORD)
        inbox->taken_bytes += sizeof note + record.size;
    inbox->count--;
    inbox->popped = backbone->env->now;
    buffer_consume(&inbox->entries, backbone->env->heap, sizeof record.size + sizeof note + record.size);
}

/* A server can go on counting a record that left the stream unread, for as long as the consumer lasts. So its count is
 * void once nothing comes. Beats keep the state from falling quiet, but this node's own show where that ends. */
uint64_t inbox_unread(const struct backbone *backbone, enum line_stream stream)
{
    const struct inbox *inbox = &backbone->inboxes[stream];
    uint64_t known_end = MAX(inbox->opened_end, backbone->beat.stored_sequence);

    if (stream == LINE_STATE)
        return inbox->count + MIN(inbox->pending, known_end - MIN(known_end, inbox->accepted.sequence));
    if (inbox->count == 0 && backbone->relay.is_linked &&
        instant_reached(instant_plus_s(inbox->popped, QUIET_S), backbone->env->now))
        return 0;
    return inbox->count + inbox->pending;
}

/* After a failure for memory, it first works off what it has. */
bool inbox_owes_note(const struct inbox *inbox)
{
    return inbox->wants_seek ? inbox->count == 0 : inbox->taken_bytes - inbox->reported_bytes >= REPORT_EVERY_BYTES;
}

void inbox_flush(struct backbone *backbone, enum line_stream stream)
{
    struct inbox *inbox = &backbone->inboxes[stream];
    struct line_note note = {
        .type = LINE_TAKEN,
        .stream = stream,
        .generation = inbox->generation,
        .position = inbox->accepted,
        .amount = inbox->taken_bytes,
    };

    if (inbox->wants_seek)
        note.type = inbox->starts_at_end ? LINE_SEEK_END : LINE_SEEK;
    if (!inbox_owes_note(inbox) || !line_send(backbone->to_carrier, &note, NO_BYTES))
        return;
    inbox->wants_seek = false;
    inbox->reported_bytes = inbox->taken_bytes;
}
