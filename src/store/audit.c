#include "store/audit.h"

#include "store/internal.h"
#include "store/requests.h"

/* One ring's next entry above a number. */
struct lane {
    struct audit_ring *ring;
    uint8_t *block;
    struct reader rest;
    struct audit_entry entry;
    bool has_ended;
};

static bool load(struct store *store)
{
    struct audit_log *log = &store->audit;

    if (log->is_loaded)
        return true;
    for (unsigned i = 0; i < AUDIT_RINGS; i++) {
        log->rings[i].volume = &store->volume;
        log->rings[i].index = i;
        if (!audit_ring_load(&log->rings[i]))
            return false;
    }

    /* A process that was killed may have left the newest page unflushed, and its other copy is written next. */
    store->volume.unflushed |= store->volume.writable;
    log->is_loaded = volume_flush(&store->volume);
    return log->is_loaded;
}

static bool append(struct store *store, struct bytes entries, uint64_t ticket)
{
    struct audit_ring *rings = store->audit.rings;
    struct reader in = reader_of(entries);
    struct audit_entry first;
    bool parsed = audit_entry_read(&in, &first);
    struct audit_ring *ring = &rings[first.is_change ? AUDIT_OF_CHANGES : AUDIT_OF_THE_REST];
    uint64_t number;

    ASSERT(parsed);
    if (!load(store))
        return false;
    number = first.number ?: MAX(rings[AUDIT_OF_CHANGES].last_number, rings[AUDIT_OF_THE_REST].last_number) + 1;
    if (!audit_ring_append(ring, entries, number, ticket != 0 && ticket == ring->last_ticket))
        return false;
    ring->last_ticket = ticket;
    return true;
}

enum call_result audit_answer_append(struct store *store, struct bytes request, struct writer *reply)
{
    uint64_t ticket = load_le64(request.data);

    return append(store, bytes_after(request, sizeof ticket), ticket) ? CALL_OK : requests_fail(store, reply);
}

bool store_append_audit(struct store *store, const struct audit_entry *entry, struct writer *error)
{
    uint8_t room[AUDIT_ENTRY_MAX];
    struct writer encoded = writer_of(room, sizeof room);

    audit_entry_write(&encoded, entry);
    if (append(store, writer_bytes(&encoded), 0))
        return true;
    volume_explain(&store->volume, error);
    return false;
}

static bool advance(struct lane *lane, uint64_t number)
{
    while (!lane->has_ended && lane->entry.number <= number) {
        if (lane->rest.left == 0 && !audit_ring_read_after(lane->ring, number, lane->block, &lane->rest))
            return false;
        lane->has_ended =
            !audit_entry_read(&lane->rest, &lane->entry) || (lane->rest.left == 0 && lane->entry.number <= number);
    }
    return true;
}

static bool walk(struct store *store, uint64_t after, bool (*visit)(void *context, const struct audit_entry *entry),
                 void *context)
{
    struct lane lanes[AUDIT_RINGS];

    if (!load(store))
        return false;
    for (unsigned i = 0; i < AUDIT_RINGS; i++)
        lanes[i] = (struct lane){&store->audit.rings[i], .block = store->volume.scratch + i * BLOCK_SIZE_MAX};
    for (;;) {
        const struct audit_entry *next = NULL;

        for (struct lane *lane = lanes; lane < lanes + AUDIT_RINGS; lane++) {
            if (!advance(lane, after))
                return false;
            if (!lane->has_ended && (!next || lane->entry.number < next->number))
                next = &lane->entry;
        }
        if (!next || !visit(context, next))
            return true;
        after = next->number;
    }
}

static bool add_to_reply(void *reply, const struct audit_entry *entry)
{
    audit_entry_write(reply, entry);
    return ((struct writer *)reply)->size < AUDIT_PAGE_SIZE;
}

enum call_result audit_answer_read(struct store *store, struct bytes request, struct writer *reply)
{
    return walk(store, load_le64(request.data), add_to_reply, reply) ? CALL_OK : requests_fail(store, reply);
}

uint64_t store_walk_audit(struct store *store, bool (*visit)(void *context, const struct audit_entry *entry),
                          void *context)
{
    uint64_t before = store->volume.damage_found;

    store->audit.is_loaded = false;
    if (!(visit ? walk(store, 0, visit, context) : load(store)))
        volume_report_damage(&store->volume);
    return store->volume.damage_found - before;
}
