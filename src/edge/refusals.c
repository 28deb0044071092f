#include "edge/refusals.h"

#include "base/hash.h"

/* The end of a long reason may hold the time. */
#define REASON_COMPARED_BYTES 80

struct kept_refusal {
    uint64_t likeness; /* the same for each try of one client */
    struct refused_client client;
    uint8_t room[];
};

static uint64_t likeness_of(const struct refused_client *client)
{
    struct hash_key key;

    memcpy(&key, &client->peer.address, sizeof key);
    for (enum refusal_text text = 0; text < REFUSAL_TEXTS; text++) {
        size_t compared = text == REFUSAL_REASON ? REASON_COMPARED_BYTES : REFUSAL_TEXT_MAX_BYTES;

        key.words[0] = hash_bytes(&key, bytes_first(client->texts[text], compared));
    }
    return key.words[0];
}

static void copy(struct refused_client *to, uint8_t *room, const struct refused_client *from)
{
    *to = *from;
    for (enum refusal_text text = 0; text < REFUSAL_TEXTS; text++) {
        struct bytes part = bytes_first(from->texts[text], REFUSAL_TEXT_MAX_BYTES);

        bytes_copy(room, part);
        to->texts[text] = BYTES(room, part.size);
        room += part.size;
    }
}

/* An earlier try of the same client, or else the oldest if there is no room. `count` if none need go. */
static size_t find_outgoing(const struct refusals *refusals, const struct kept_refusal *incoming)
{
    size_t oldest_forged = 0;
    size_t forged_count = 0;

    for (size_t i = 0; i < refusals->count; i++) {
        if (refusals->kept[i]->likeness == incoming->likeness)
            return i;
        if (refusals->kept[i]->client.may_be_forged && forged_count++ == 0)
            oldest_forged = i;
    }
    if (incoming->client.may_be_forged && forged_count >= REFUSALS_FORGED_MAX)
        return oldest_forged;
    return refusals->count == REFUSALS_KEPT ? 0 : refusals->count;
}

/* Returns the one that it took out, or NULL. */
static struct kept_refusal *make_room(struct refusals *refusals, const struct kept_refusal *incoming)
{
    size_t index = find_outgoing(refusals, incoming);
    struct kept_refusal *taken;

    if (index == refusals->count)
        return NULL;
    taken = refusals->kept[index];
    for (refusals->count--; index < refusals->count; index++)
        refusals->kept[index] = refusals->kept[index + 1];
    return taken;
}

void refusals_add(struct refusals *refusals, struct env *env, const struct refused_client *client)
{
    struct kept_refusal *kept;
    struct kept_refusal *old;
    size_t size = sizeof *kept;

    for (enum refusal_text text = 0; text < REFUSAL_TEXTS; text++)
        size += bytes_first(client->texts[text], REFUSAL_TEXT_MAX_BYTES).size;
    kept = heap_alloc(env->heap, size);
    if (!kept)
        return;
    copy(&kept->client, kept->room, client);
    kept->likeness = likeness_of(client);
    kept->client.count = 1;
    kept->client.first_unix_time_s = kept->client.unix_time_s = env->unix_time_s;

    lock_acquire(&refusals->lock);
    old = make_room(refusals, kept);
    if (old && old->likeness == kept->likeness) {
        kept->client.count += old->client.count;
        kept->client.first_unix_time_s = old->client.first_unix_time_s;
    }
    kept->client.serial = ++refusals->last_serial;
    refusals->kept[refusals->count++] = kept;
    lock_release(&refusals->lock);
    heap_free(env->heap, old);
}

bool refusals_read(struct refusals *refusals, uint64_t before, struct refused_client *out,
                   uint8_t room[REFUSAL_ROOM_BYTES])
{
    size_t end;

    lock_acquire(&refusals->lock);
    for (end = refusals->count; end > 0 && refusals->kept[end - 1]->client.serial >= before;)
        end--;
    if (end > 0)
        copy(out, room, &refusals->kept[end - 1]->client);
    lock_release(&refusals->lock);
    return end > 0;
}

void refusals_clear(struct refusals *refusals, struct heap *heap)
{
    while (refusals->count > 0)
        heap_free(heap, refusals->kept[--refusals->count]);
}
