/* The state, into the retained messages and the access state. For each key, the stream's last record holds everywhere.
 *
 * A node's own change is in force at once. When it comes back, it is applied again only if another node's may have
 * overwritten it meanwhile. So a client never finds its own earlier value in place of its latest.
 *
 * An *audit* mends what the stream and this node do not know of each other: on joining, after a change of the filters,
 * and after a change was lost for lack of room. It reads the whole state, and then offers each retained message that no
 * record has replaced. On joining it offers all revocations first, so that none is lifted by an older record.
 */
#include "backbone/state.h"
#include "broker/survey.h"

/* After an audit for lost changes, since what caused them may last. */
#define AUDIT_REST_S 300

/* An audit adds to the queue only while it is shorter. */
#define OFFERS_QUEUED_MAX 1024

static uint64_t digest_of_filters(const struct backbone *backbone)
{
    const struct bytes_list *filters = &backbone->config->filters;
    uint64_t sum = 0;

    for (size_t i = 0; i < filters->count; i++)
        sum += hash_bytes_strong(&(struct hash_key){0}, filters->items[i]);
    return sum;
}

static void save_position(struct backbone *backbone)
{
    const struct mirror *mirror = &backbone->mirror;

    if (mirror->audit.phase != AUDIT_NONE || mirror->revocation_count > 0)
        return;
    keep(backbone, KEPT_STATE_SEQUENCE, mirror->position.sequence);
    keep(backbone, KEPT_STATE_TIME, mirror->position.time_ns);
}

void mirror_clear(struct backbone *backbone)
{
    struct mirror *mirror = &backbone->mirror;

    while (mirror->audit.scan_count > 0)
        retained_scan_end(survey_retained(backbone->broker), mirror->audit.scans[--mirror->audit.scan_count]);
}

static bool wants_audit(const struct backbone *backbone)
{
    return backbone->mirror.audit.phase == AUDIT_NONE &&
           (kept(backbone, KEPT_STATE_SEQUENCE) == 0 || kept(backbone, KEPT_FILTERS) != digest_of_filters(backbone));
}

static bool has_losses_to_mend(const struct backbone *backbone)
{
    return backbone->mirror.audit.phase == AUDIT_NONE && kept(backbone, KEPT_LOSSES) != kept(backbone, RELAY_LOSSES) &&
           backbone->relay.is_linked && relay_queue(backbone->broker).count < OFFERS_QUEUED_MAX;
}

/* A scan finds only what has not been replaced since it began. False without memory. */
static bool begin_audit(struct backbone *backbone)
{
    const struct bytes_list *filters = &backbone->config->filters;
    struct mirror *mirror = &backbone->mirror;

    for (size_t i = 0; i < filters->count; i++) {
        mirror->audit.scans[i] = retained_scan_begin(survey_retained(backbone->broker), filters->items[i]);
        if (!mirror->audit.scans[i]) {
            mirror_clear(backbone);
            return false;
        }
        mirror->audit.scan_count++;
    }
    mirror->audit.is_first = kept(backbone, KEPT_STATE_SEQUENCE) == 0;
    mirror->audit.phase = mirror->audit.is_first ? AUDIT_OFFERING_REVOCATIONS : AUDIT_READING;
    mirror->audit.known_until = mirror->position.sequence;
    mirror->audit.old_until = mirror->audit.is_first ? UINT64_MAX : 0;
    mirror->audit.read_until = UINT64_MAX;
    mirror->audit.losses = kept(backbone, RELAY_LOSSES);
    mirror->audit.entries_left = SIZE_MAX;
    mirror->position = (struct line_position){0};
    inbox_seek(backbone, LINE_STATE, mirror->position);
    return true;
}

void mirror_start(struct backbone *backbone)
{
    struct mirror *mirror = &backbone->mirror;

    mirror->position = (struct line_position){kept(backbone, KEPT_STATE_SEQUENCE), kept(backbone, KEPT_STATE_TIME)};
    mirror->newest = mirror->position;
    inbox_seek(backbone, LINE_STATE, mirror->position);
}

/* Each step of an audit is false if it found no memory. An entry only ever moves towards the start. */
static bool offer_revocation(struct backbone *backbone)
{
    struct access_entries entries = backbone->registrar->state(backbone->registrar)->entries;
    size_t *left = &backbone->mirror.audit.entries_left;
    uint8_t memory[REVOCATION_SIZE_MAX];
    struct writer out = writer_of(memory, sizeof memory);

    *left = MIN(*left, entries.count);
    if (*left == 0) {
        backbone->mirror.audit.phase = AUDIT_READING;
        return true;
    }
    if (entries.items[*left - 1].kind != ACCESS_ACCOUNT) {
        struct revocation revocation = revocation_of(&entries.items[*left - 1], false);

        revocation_write(&out, &revocation);
        if (!relay_queue_revocation(backbone->broker, writer_bytes(&out)))
            return false;
    }
    --*left;
    return true;
}

static void end_audit(struct backbone *backbone)
{
    struct mirror *mirror = &backbone->mirror;

    mirror->audit.phase = AUDIT_NONE;
    mirror->audit.known_until = 0;
    mirror->audit.old_until = 0;
    keep(backbone, KEPT_FILTERS, digest_of_filters(backbone));
    keep(backbone, KEPT_LOSSES, mirror->audit.losses);
    save_position(backbone);
}

static bool offer_retained(struct backbone *backbone)
{
    struct mirror *mirror = &backbone->mirror;
    struct retained *retained = survey_retained(backbone->broker);
    struct retained_scan *scan;
    struct message *message;

    if (mirror->audit.scan_count == 0) {
        end_audit(backbone);
        return true;
    }
    scan = mirror->audit.scans[mirror->audit.scan_count - 1];
    if (retained_scan_is_finished(scan)) {
        retained_scan_end(retained, scan);
        mirror->audit.scan_count--;
        return true;
    }
    message = retained_scan_current(scan);
    if (message && !relay_queue_retained(backbone->broker, message))
        return false;
    retained_scan_advance(retained, scan);
    return true;
}

static bool can_offer(const struct backbone *backbone)
{
    const struct mirror *mirror = &backbone->mirror;

    if (mirror->audit.phase != AUDIT_OFFERING_RETAINED)
        return mirror->audit.phase == AUDIT_OFFERING_REVOCATIONS;
    if (mirror->audit.scan_count == 0)
        return mirror->revocation_count == 0;
    return relay_queue(backbone->broker).count < OFFERS_QUEUED_MAX;
}

/* Whether it is this node's own, and nothing can have overwritten what it says. A change that was in the queue at boot
 * is aware of no record, and any of an earlier boot may have. */
static bool is_in_force(const struct backbone *backbone, const struct wire_record *record, uint64_t touched)
{
    return record->head.boot == backbone->boot && record->aware_of > 0 && touched <= record->aware_of;
}

static enum relay_outcome take_retained(struct backbone *backbone, const struct wire_record *record, uint64_t sequence)
{
    struct mirror *mirror = &backbone->mirror;
    struct bytes topic = record->retained.content.topic;
    uint64_t *touched = &mirror->touched[hash_bytes(&(struct hash_key){{backbone->boot}}, topic) % MIRROR_SLOTS];
    struct publication publication;
    enum relay_outcome outcome;

    if (sequence > mirror->audit.known_until && record->head.boot == backbone->boot &&
        (is_in_force(backbone, record, *touched) || relay_has_own_retained(backbone->broker, topic)))
        return RELAY_DONE;
    if (!backbone_publication_of(backbone, &record->retained, &publication))
        return RELAY_DONE;
    if (instant_reached(publication.expires, backbone->env->now))
        publication.content.payload = NO_BYTES;
    outcome = relay_retain(backbone->broker, &publication);
    if (outcome == RELAY_DONE)
        *touched = ++mirror->applied;
    return outcome;
}

static void take_revocation(struct backbone *backbone, const struct wire_record *record, uint64_t sequence)
{
    struct mirror *mirror = &backbone->mirror;

    if (sequence <= mirror->audit.known_until || (record->revocation.is_lifted && sequence <= mirror->audit.old_until))
        return;
    if (mirror->revocation_count > 0 || !is_in_force(backbone, record, mirror->access_touched))
        mirror->revocations[mirror->revocation_count++] = record->revocation;
}

static enum relay_outcome take_record(struct backbone *backbone, const struct line_note *note, struct bytes bytes)
{
    struct wire_record record;

    if (!wire_parse_record(bytes, &record) || record.head.kind == WIRE_BATCH) {
        backbone_drop_unreadable(backbone, note);
    } else if (record.head.kind == WIRE_BEAT) {
        peers_take_beat(backbone, &record, note->position);
        return RELAY_DONE;
    } else if (record.head.kind == WIRE_REVOCATION) {
        take_revocation(backbone, &record, note->position.sequence);
    } else {
        enum relay_outcome outcome = take_retained(backbone, &record, note->position.sequence);

        if (outcome != RELAY_DONE)
            return outcome;
    }
    backbone->mirror.position = note->position;
    save_position(backbone);
    return RELAY_DONE;
}

static void start_over(struct backbone *backbone)
{
    struct mirror *mirror = &backbone->mirror;

    backbone_log(backbone, LOG_WARNING,
                 "the state has been replaced by a new stream, so this node offers it all it has");
    mirror_clear(backbone);
    mirror->audit.phase = AUDIT_NONE;
    mirror->position = (struct line_position){0};
    mirror->newest = mirror->position;
    keep(backbone, KEPT_STATE_SEQUENCE, 0);
    inbox_seek(backbone, LINE_STATE, mirror->position);
}

/* False if it found no memory. */
static bool take_entry(struct backbone *backbone)
{
    struct mirror *mirror = &backbone->mirror;
    struct line_note note;
    struct bytes bytes;
    bool has_entry = inbox_peek(&backbone->inboxes[LINE_STATE], &note, &bytes);

    ASSERT(has_entry);
    if (note.type == LINE_REPLACED) {
        start_over(backbone);
        return true;
    }
    if (note.type == LINE_OPENED) {
        mirror->audit.old_until = MIN(mirror->audit.old_until, note.amount);
        mirror->audit.read_until = MIN(mirror->audit.read_until, note.amount);
    } else {
        if (take_record(backbone, &note, bytes) != RELAY_DONE)
            return false;
        mirror->position = note.position;
        if (note.position.sequence > mirror->newest.sequence)
            mirror->newest = note.position;
        if (mirror->audit.phase == AUDIT_READING && note.position.sequence >= mirror->audit.read_until)
            mirror->audit.phase = AUDIT_OFFERING_RETAINED;
    }
    inbox_pop(backbone, LINE_STATE);
    return true;
}

static bool can_read(const struct backbone *backbone)
{
    return backbone->inboxes[LINE_STATE].count > 0 && backbone->mirror.revocation_count < MIRROR_REVOCATIONS_MAX &&
           !relay_awaits_disk(backbone->broker);
}

static struct instant next_step(const struct backbone *backbone)
{
    const struct mirror *mirror = &backbone->mirror;

    if (wants_audit(backbone) || can_offer(backbone) || can_read(backbone))
        return mirror->retry_at;
    if (has_losses_to_mend(backbone))
        return instant_reached(mirror->audit.next, mirror->retry_at) ? mirror->retry_at : mirror->audit.next;
    return NEVER;
}

static bool step(struct backbone *backbone)
{
    struct mirror *mirror = &backbone->mirror;

    if (wants_audit(backbone))
        return begin_audit(backbone);
    if (can_offer(backbone))
        return mirror->audit.phase == AUDIT_OFFERING_REVOCATIONS ? offer_revocation(backbone)
                                                                 : offer_retained(backbone);
    if (can_read(backbone))
        return take_entry(backbone);
    backbone_log(backbone, LOG_WARNING,
                 "changes of retained messages were lost for lack of room; reading the state again");
    mirror->audit.next = instant_plus_s(backbone->env->now, AUDIT_REST_S);
    return begin_audit(backbone);
}

static void adopt_revocations(struct backbone *backbone)
{
    struct mirror *mirror = &backbone->mirror;

    if (mirror->revocation_count == 0 || !instant_reached(mirror->adopt_at, backbone->env->now))
        return;
    if (!backbone->registrar->adopt(backbone->registrar, mirror->revocations, mirror->revocation_count)) {
        mirror->adopt_at = soon(backbone);
        return;
    }
    mirror->revocation_count = 0;
    mirror->access_touched = ++mirror->applied;
    save_position(backbone);
}

void mirror_run(struct backbone *backbone)
{
    while (instant_reached(next_step(backbone), backbone->env->now) && relay_may_work(backbone->broker)) {
        if (!step(backbone))
            backbone->mirror.retry_at = soon(backbone);
    }
    adopt_revocations(backbone);
}

struct instant mirror_deadline(const struct backbone *backbone)
{
    const struct mirror *mirror = &backbone->mirror;

    return instant_earlier(next_step(backbone), mirror->revocation_count > 0 ? mirror->adopt_at : NEVER);
}
