/* The log, to subscribers. The position and each origin's mark move with every message, and reach the disk in the group
 * that holds what it left there. So after a power cut, a queue gets again exactly what it has lost. */
#include "backbone/state.h"

#define NO_ROOM_RETRY_MS 250

/* A batch stops waiting for its retained messages when the state has come so far past it without them. */
#define STATE_PATIENCE_NS UINT64_C(2000000000)

/* How far the clocks of the cluster's servers may differ. */
#define SKEW_MAX_NS UINT64_C(60000000000)

void receiver_start(struct backbone *backbone)
{
    uint64_t next = kept(backbone, KEPT_LOG_NEXT);

    inbox_seek(backbone, LINE_LOG, (struct line_position){next - (next > 0), kept(backbone, KEPT_LOG_TIME)});
    backbone->inboxes[LINE_LOG].starts_at_end = next == 0;
}

/* What was missed may have held the floor of a boot. */
static void note_missed(struct backbone *backbone, uint64_t count)
{
    backbone->counts.missed += count;
    for (size_t peer = 0; peer < NODES_MAX; peer++)
        keep(backbone, peer_counter(peer, PEER_MARK), 0);
}

static void check_for_gap(struct backbone *backbone, uint64_t sequence)
{
    uint64_t next = kept(backbone, KEPT_LOG_NEXT);

    if (sequence <= next)
        return;
    backbone_log(backbone, LOG_ERROR,
                 "%llu batches of messages left the log before this node had read them. Its subscribers have missed "
                 "those. Raise the stream's limits.",
                 (unsigned long long)(sequence - next));
    note_missed(backbone, sequence - next);
    keep(backbone, KEPT_LOG_NEXT, sequence);
}

static bool is_own(const struct backbone *backbone, const struct wire_head *head)
{
    return head->origin == backbone->origin || head->boot == backbone->boot;
}

/* Returns whether any is ours. */
static bool read_assignments(struct backbone *backbone, struct bytes assignments)
{
    struct relay_import *import = &backbone->receiver.import;
    bool has_ours = false;

    import->group_count = 0;
    for (struct reader in = reader_of(assignments); in.left > 0;) {
        struct wire_assignment assignment = wire_read_assignment(&in);
        bool is_ours = assignment.node == backbone->origin;

        import->groups[import->group_count++] = (struct relay_assignment){assignment.group, is_ours};
        has_ours |= is_ours;
    }
    return has_ours;
}

static enum relay_outcome import_message(struct backbone *backbone, const struct wire_head *head,
                                         const struct wire_message *message)
{
    struct relay_import *import = &backbone->receiver.import;
    enum relay_outcome outcome;

    import->hops = message->hops;
    import->is_for_named_only = message->hops > 0 || is_own(backbone, head);
    if ((!read_assignments(backbone, message->assignments) && import->is_for_named_only) ||
        !backbone_publication_of(backbone, message, &import->publication) ||
        instant_reached(import->publication.expires, backbone->env->now))
        return RELAY_DONE;
    outcome = relay_import(backbone->broker, import);
    backbone->counts.received += outcome == RELAY_DONE;
    return outcome;
}

/* False if it has to wait. */
static bool take_item(struct backbone *backbone, const struct wire_record *record, size_t peer,
                      const struct wire_item *item)
{
    bool is_repeat = record->batch.number <= kept(backbone, peer_counter(peer, PEER_BATCH));
    size_t mark = peer_counter(peer, PEER_MARK);
    enum relay_outcome outcome;

    if (item->is_arrival) {
        if (!is_own(backbone, &record->head))
            arrivals_take(backbone, &item->arrival, record->head.origin);
        return true;
    }
    if (is_repeat || (item->message.id > 0 && item->message.id <= kept(backbone, mark))) {
        backbone->counts.duplicates += !is_own(backbone, &record->head);
        return true;
    }
    outcome = import_message(backbone, &record->head, &item->message);
    if (outcome == RELAY_NO_ROOM)
        backbone->receiver.retry_at = instant_plus_ms(backbone->env->now, NO_ROOM_RETRY_MS);
    if (outcome == RELAY_DONE && item->message.id > 0)
        keep(backbone, mark, item->message.id);
    return outcome == RELAY_DONE;
}

/* A message may be sent before it is on its origin's disk, and after a power cut its id is given to another. */
static void note_boot(struct backbone *backbone, const struct wire_record *record, size_t peer)
{
    size_t mark = peer_counter(peer, PEER_MARK);

    if (kept(backbone, peer_counter(peer, PEER_BOOT)) == record->head.boot)
        return;
    keep(backbone, peer_counter(peer, PEER_BOOT), record->head.boot);
    keep(backbone, peer_counter(peer, PEER_BATCH), 0);
    keep(backbone, mark, MIN(kept(backbone, mark), record->batch.floor - (record->batch.floor > 0)));
}

static bool awaits_state(const struct backbone *backbone, const struct line_note *note,
                         const struct wire_record *record)
{
    const struct line_position *state = &backbone->mirror.newest;

    return record->batch.needs_state > state->sequence && state->time_ns < note->position.time_ns + STATE_PATIENCE_NS;
}

/* False if the rest has to wait. */
static bool take_batch(struct backbone *backbone, const struct line_note *note, const struct wire_record *record)
{
    struct receiver *receiver = &backbone->receiver;
    size_t peer = peers_place_of(backbone, record->head.origin, note->position.time_ns);
    size_t last_batch = peer_counter(peer, PEER_BATCH);
    struct reader items = reader_of(bytes_after(record->batch.items, receiver->done_bytes));
    struct wire_item item;

    peers_check_for_copy(backbone, record, note->position.time_ns);
    note_boot(backbone, record, peer);
    receiver->has_caught_up |= record->head.boot == backbone->boot || note->position.time_ns > backbone->joined_ns;
    while (items.left > 0) {
        if (!wire_read_item(&items, &item)) {
            backbone_drop_unreadable(backbone, note);
            break;
        }
        if (!relay_may_work(backbone->broker) || !take_item(backbone, record, peer, &item))
            return false;
        receiver->done_bytes = record->batch.items.size - items.left;
    }
    keep(backbone, last_batch, MAX(kept(backbone, last_batch), record->batch.number));
    return true;
}

static void start_over(struct backbone *backbone)
{
    backbone_log(backbone, LOG_ERROR,
                 "the log has been replaced by a new stream, or has lost its end. What was unread there is lost.");
    note_missed(backbone, 1);
    keep(backbone, KEPT_READ_TIME, MAX(kept(backbone, KEPT_READ_TIME), kept(backbone, KEPT_LOG_TIME)));
}

/* A log that has lost its end is read from its start, and the marks know only each origin's latest boot. So the batches
 * that are clearly older than the last one taken are passed over, and so is the gap before them. */
static bool was_read_before(struct backbone *backbone, struct line_position position)
{
    uint64_t read_ns = kept(backbone, KEPT_READ_TIME);

    if (read_ns == 0)
        return false;
    if (position.time_ns + SKEW_MAX_NS < read_ns)
        return true;
    keep(backbone, KEPT_READ_TIME, 0);
    keep(backbone, KEPT_LOG_NEXT, position.sequence);
    return false;
}

static bool take_entry(struct backbone *backbone, const struct line_note *note, struct bytes bytes)
{
    struct wire_record record;

    if (note->type == LINE_REPLACED)
        start_over(backbone);
    if (note->type != LINE_RECORD || was_read_before(backbone, note->position))
        return true;
    check_for_gap(backbone, note->position.sequence);
    if (wire_parse_record(bytes, &record) && record.head.kind == WIRE_BATCH)
        return !awaits_state(backbone, note, &record) && take_batch(backbone, note, &record);
    backbone_drop_unreadable(backbone, note);
    return true;
}

/* It needs the cluster's clock, which it has once it has joined. */
void receiver_run(struct backbone *backbone)
{
    struct line_note note;
    struct bytes bytes;

    if (!backbone->has_joined || !instant_reached(backbone->receiver.retry_at, backbone->env->now))
        return;
    while (inbox_peek(&backbone->inboxes[LINE_LOG], &note, &bytes) && relay_may_work(backbone->broker) &&
           take_entry(backbone, &note, bytes)) {
        keep(backbone, KEPT_LOG_NEXT, note.position.sequence + 1);
        keep(backbone, KEPT_LOG_TIME, note.position.time_ns);
        backbone->receiver.done_bytes = 0;
        inbox_pop(backbone, LINE_LOG);
    }
}

struct instant receiver_deadline(const struct backbone *backbone)
{
    struct wire_record record;
    struct line_note note;
    struct bytes bytes;

    if (!backbone->has_joined || !inbox_peek(&backbone->inboxes[LINE_LOG], &note, &bytes) ||
        relay_is_held_up(backbone->broker))
        return NEVER;
    if (wire_parse_record(bytes, &record) && record.head.kind == WIRE_BATCH && awaits_state(backbone, &note, &record))
        return NEVER;
    return backbone->receiver.retry_at;
}
