/* One batch is under way at a time, which keeps the order through any failure, and the next one fills meanwhile.
 *
 * A batch's changes to the state are stored first, all at once, since no two have one key. Its messages follow, and say
 * how far a reader must have come in the state. So nobody sees a message and then an older retained one in its place.
 */
#include "backbone/state.h"
#include "crypto/digest.h"

#define BATCH_BYTES  (512 * KIB)
#define BATCH_ITEMS  4096
#define BATCH_STATES 128

struct state_change {
    uint8_t key[LINE_KEY_SIZE];
    struct delivery *delivery;
};

struct packing {
    struct backbone *backbone;
    size_t room; /* it is passed only by the first item */
    size_t taken;
    size_t change_count;
    struct state_change changes[BATCH_STATES];
};

enum packed {
    PACKED_IN,
    PACKED_NO_ROOM,
    PACKED_TOO_LARGE,
    PACKED_NO_MEMORY,
};

static bool claim_room(struct packing *packing, size_t size)
{
    if (size > packing->room && (packing->taken > 0 || packing->backbone->sender.item_count > 0))
        return false;
    packing->room -= MIN(size, packing->room);
    return true;
}

static enum packed pack_message(struct packing *packing, const struct relay_item *item)
{
    struct backbone *backbone = packing->backbone;
    struct sender *sender = &backbone->sender;
    uint8_t memory[WIRE_ASSIGNMENTS_MAX * WIRE_ASSIGNMENT_SIZE];
    struct writer assignments = writer_of(memory, sizeof memory);
    struct wire_item wire = {.message = backbone_message_of(backbone, &item->publication)};
    struct writer out;
    size_t size;

    claims_assign(backbone, item, &assignments);
    if (item->hops > 0 && assignments.size == 0) /* The groups have no members left. */
        return PACKED_IN;
    wire.message.id = item->id;
    wire.message.hops = item->hops;
    wire.message.assignments = writer_bytes(&assignments);
    size = wire_item_size(&wire);

    if (WIRE_BATCH_SIZE + size > backbone->record_limit)
        return PACKED_TOO_LARGE;
    if (!claim_room(packing, size))
        return PACKED_NO_ROOM;
    out = writer_of(buffer_extend(&sender->batch, backbone->env->heap, size), size);
    if (!out.data)
        return PACKED_NO_MEMORY;
    wire_write_item(&out, &wire);
    sender->item_count++;
    sender->message_count++;
    return PACKED_IN;
}

/* False without memory. */
static bool find_key(const struct relay_item *item, uint8_t key[LINE_KEY_SIZE])
{
    uint8_t memory[REVOCATION_SIZE_MAX];
    struct writer name = writer_of(memory, sizeof memory);
    struct revocation revocation;
    uint8_t digest[SHA256_SIZE];

    write_u8(&name, 0); /* as no topic starts */
    if (item->kind == RELAY_REVOCATION && revocation_parse(item->publication.content.payload, &revocation))
        revocation_write_key(&name, &revocation);
    if (!digest_sha256(item->kind == RELAY_RETAINED ? item->publication.content.topic : writer_bytes(&name), digest))
        return false;
    memcpy(key, digest, LINE_KEY_SIZE);
    return true;
}

static enum packed pack_change(struct packing *packing, const struct relay_item *item, struct delivery *delivery)
{
    struct state_change change = {.delivery = delivery};
    size_t place = 0;

    if (packing->change_count == BATCH_STATES || !claim_room(packing, publication_size(&item->publication)))
        return PACKED_NO_ROOM;
    if (!find_key(item, change.key))
        return PACKED_NO_MEMORY;
    while (place < packing->change_count && memcmp(packing->changes[place].key, change.key, LINE_KEY_SIZE) != 0)
        place++;
    packing->changes[place] = change;
    packing->change_count += place == packing->change_count;
    return PACKED_IN;
}

static void report_large(struct backbone *backbone, const char *what)
{
    backbone->counts.dropped++;
    backbone_log(backbone, LOG_WARNING,
                 "%s is too large for the cluster, so the other nodes lack it. Raise its max_payload.", what);
}

/* In place of a value that is too large, the others get none, and not an older one. */
static bool append_change(struct backbone *backbone, const struct state_change *change)
{
    struct relay_item item = relay_item_of(change->delivery);
    struct wire_message message = backbone_message_of(backbone, &item.publication);
    bool is_retained = item.kind == RELAY_RETAINED;
    struct wire_head head = own_head(backbone, is_retained ? WIRE_RETAINED : WIRE_REVOCATION);
    struct line_note note = {.type = LINE_APPEND, .kind = head.kind};
    struct writer out;

    if (is_retained && WIRE_STATE_SIZE + wire_message_size(&message) > backbone->record_limit) {
        report_large(backbone, "a retained message");
        message = (struct wire_message){.content.topic = message.content.topic};
    }
    memcpy(note.key, change->key, LINE_KEY_SIZE);
    out = line_begin(backbone->to_carrier, &note,
                     WIRE_STATE_SIZE + (is_retained ? wire_message_size(&message) : message.content.payload.size));
    wire_write_head(&out, &head);
    write_le64(&out, backbone->sender.caught_up.applied);
    if (is_retained)
        wire_write_message(&out, &message);
    else
        write_bytes(&out, message.content.payload);
    return !out.failed;
}

static bool append_changes(const struct packing *packing)
{
    struct channel *channel = packing->backbone->to_carrier;
    struct channel_mark mark = channel_mark(channel);

    for (size_t i = 0; i < packing->change_count; i++) {
        if (!append_change(packing->backbone, &packing->changes[i])) {
            channel_take_back(channel, mark);
            return false;
        }
    }
    packing->backbone->sender.states_open = packing->change_count;
    return true;
}

/* False without memory. */
static bool pack_queue(struct packing *packing)
{
    struct backbone *backbone = packing->backbone;
    struct delivery *last = NULL;
    struct delivery *next;

    for (size_t i = 0; i < BATCH_ITEMS && (next = relay_next(backbone->broker, last)); i++) {
        struct relay_item item = relay_item_of(next);
        enum packed packed =
            item.kind == RELAY_MESSAGE ? pack_message(packing, &item) : pack_change(packing, &item, next);

        if (packed == PACKED_NO_ROOM || packed == PACKED_NO_MEMORY)
            return packed == PACKED_NO_ROOM;
        if (packed == PACKED_TOO_LARGE) {
            report_large(backbone, "a message");
            relay_drop_too_large(backbone->broker, next);
            continue;
        }
        relay_take(next);
        packing->taken++;
        last = next;
    }
    return true;
}

static void end_batch(struct backbone *backbone, bool has_crossed)
{
    struct sender *sender = &backbone->sender;

    relay_settle(backbone->broker, has_crossed);
    if (has_crossed && sender->arrival_bytes > 0)
        buffer_consume(&backbone->arrivals.items, backbone->env->heap, sender->arrival_bytes);
    if (has_crossed) {
        backbone->counts.sent += sender->message_count;
        sender->caught_up = sender->drained;
    }
    buffer_clear(&sender->batch, backbone->env->heap);
    sender->phase = SENDER_IDLE;
    sender->item_count = 0;
    sender->message_count = 0;
    sender->arrival_bytes = 0;
    sender->needs_state = 0;
    sender->has_failed = false;
}

/* For lack of memory. */
static void give_up(struct backbone *backbone)
{
    end_batch(backbone, false);
    backbone->sender.retry_at = soon(backbone);
}

/* Until the log has it, a later boot would have to repeat it, and the ids of this one would be in doubt. */
static bool owes_floor(const struct backbone *backbone)
{
    return kept(backbone, RELAY_FLOOR) != 0;
}

static struct watermark watermark_now(const struct backbone *backbone)
{
    return (struct watermark){backbone->env->now, backbone->mirror.applied};
}

static void begin_batch(struct backbone *backbone)
{
    struct sender *sender = &backbone->sender;
    struct packing packing = {
        .backbone = backbone,
        .room = MIN(MIN(sender->batch_limit, BATCH_BYTES), backbone->record_limit - WIRE_BATCH_SIZE),
    };
    bool has_arrivals = arrivals_pack(backbone, packing.room / 2);

    packing.room -= MIN(buffer_size(&sender->batch), packing.room);
    if (!has_arrivals || !pack_queue(&packing) || !append_changes(&packing)) {
        give_up(backbone);
        return;
    }
    sender->drained =
        packing.taken == relay_queue(backbone->broker).count ? watermark_now(backbone) : sender->caught_up;
    sender->phase = SENDER_STORING_STATE;
}

static void append_batch(struct backbone *backbone)
{
    struct sender *sender = &backbone->sender;
    struct wire_head head = own_head(backbone, WIRE_BATCH);
    struct line_note note = {.type = LINE_APPEND, .kind = WIRE_BATCH};
    struct writer out;

    if (sender->has_failed) {
        give_up(backbone);
        return;
    }
    if (sender->item_count == 0 && !owes_floor(backbone)) {
        end_batch(backbone, true);
        return;
    }
    store_be64(note.key, backbone->origin);
    out = line_begin(backbone->to_carrier, &note, WIRE_BATCH_SIZE + buffer_size(&sender->batch));
    wire_write_head(&out, &head);
    wire_write_batch(&out, &(struct wire_batch){sender->floor, ++sender->last_number, sender->needs_state, NO_BYTES});
    write_bytes(&out, buffer_bytes(&sender->batch));
    if (out.failed)
        sender->retry_at = soon(backbone);
    else
        sender->phase = SENDER_STORING_BATCH;
}

/* The stream's own limit is below the server's. Halving finds what is above it, which is then left out. */
static void take_refusal(struct backbone *backbone)
{
    struct sender *sender = &backbone->sender;
    bool is_alone = sender->item_count == 1;

    if (is_alone) {
        backbone->counts.dropped++;
        backbone_log(
            backbone, LOG_WARNING,
            "a message of %zu bytes is too large for the log, and is left out. Raise the stream's max_msg_size.",
            buffer_size(&sender->batch));
        sender->message_count = 0;
    } else {
        sender->batch_limit = buffer_size(&sender->batch) / 2;
    }
    end_batch(backbone, is_alone);
}

void sender_take_answer(struct backbone *backbone, const struct line_note *note)
{
    struct sender *sender = &backbone->sender;

    if (note->kind != WIRE_BATCH) {
        sender->states_open--;
        sender->has_failed |= note->type == LINE_NO_MEMORY;
        sender->needs_state = MAX(sender->needs_state, note->position.sequence);
        if (note->type == LINE_TOO_LARGE)
            report_large(backbone, "a retained message");
    } else if (note->type == LINE_NO_MEMORY) {
        give_up(backbone);
    } else if (note->type == LINE_TOO_LARGE) {
        take_refusal(backbone);
    } else {
        keep(backbone, RELAY_FLOOR, 0); /* Every reader meets this batch before any of a later boot. */
        end_batch(backbone, true);
    }
}

/* It waits for the other nodes' claims, which it has once it is linked. */
static bool has_work(const struct backbone *backbone)
{
    const struct sender *sender = &backbone->sender;

    if (sender->phase != SENDER_IDLE)
        return sender->phase == SENDER_STORING_STATE && sender->states_open == 0;
    return backbone->relay.is_linked &&
           (relay_queue(backbone->broker).has_next || arrivals_are_waiting(backbone) || owes_floor(backbone));
}

void sender_run(struct backbone *backbone)
{
    struct sender *sender = &backbone->sender;

    if (relay_queue(backbone->broker).count == 0)
        sender->caught_up = watermark_now(backbone);
    if (!instant_reached(sender_deadline(backbone), backbone->env->now))
        return;
    if (sender->phase == SENDER_IDLE)
        begin_batch(backbone);
    if (sender->phase == SENDER_STORING_STATE && sender->states_open == 0)
        append_batch(backbone);
}

struct instant sender_deadline(const struct backbone *backbone)
{
    return has_work(backbone) ? backbone->sender.retry_at : NEVER;
}
