/* Each message names the one node that is to give it to each share group, and its origin chooses.
 *
 * It chooses twice. When it routes the message, it decides whether a member of its own gets it. When it sends it, which
 * may be much later, it picks among the others. Both go by the number of members that are online.
 */
#include "backbone/state.h"
#include "base/order.h"
#include "mqtt/topic.h"

/* The claims of one group. */
struct run {
    size_t start;
    size_t end;
};

static const struct claim *claim_at(const struct backbone *backbone, size_t index)
{
    return backbone->claims.sorted[index];
}

static int compare_claims(const void *a, const void *b)
{
    uint64_t left = ((const struct claim *)a)->wire.group;
    uint64_t right = ((const struct claim *)b)->wire.group;

    return (left > right) - (left < right);
}

/* Only counts them unless there is room. */
static size_t list_claims(const struct backbone *backbone, const void **sorted, struct claim *room)
{
    size_t count = 0;

    for (size_t peer = 0; peer < NODES_MAX; peer++) {
        for (struct reader in = reader_of(buffer_bytes(&backbone->peers[peer].claims)); in.left > 0; count++) {
            struct claim claim = {wire_read_claim(&in), peer};

            if (room) {
                room[count] = claim;
                sorted[count] = &room[count];
            }
        }
    }
    return count;
}

void claims_index(struct backbone *backbone)
{
    struct claims *claims = &backbone->claims;
    size_t count = list_claims(backbone, NULL, NULL);
    size_t pointers_size = ALIGN_UP(count * sizeof claims->sorted[0], _Alignof(struct claim));
    uint8_t *block = count > 0 ? heap_alloc(backbone->env->heap, pointers_size + count * sizeof(struct claim)) : NULL;

    heap_free(backbone->env->heap, (void *)claims->sorted);
    claims->sorted = (const void **)block;
    claims->count = block ? list_claims(backbone, claims->sorted, (struct claim *)(block + pointers_size)) : 0;
    claims->is_stale = claims->count != count;
    order_sort(claims->sorted, claims->count, compare_claims);
}

static struct run run_from(const struct backbone *backbone, size_t start, uint64_t group)
{
    struct run run = {start, start};

    while (run.end < backbone->claims.count && claim_at(backbone, run.end)->wire.group == group)
        run.end++;
    return run;
}

static struct run find_run(const struct backbone *backbone, uint64_t group)
{
    size_t low = 0;

    for (size_t high = backbone->claims.count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (claim_at(backbone, middle)->wire.group < group)
            low = middle + 1;
        else
            high = middle;
    }
    return run_from(backbone, low, group);
}

/* Taking turns would fall in step with the broker's own, and leave some members out. Knuth's MMIX generator. */
static uint64_t roll(struct backbone *backbone, uint64_t sides)
{
    backbone->claims.dice = backbone->claims.dice * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (backbone->claims.dice >> 24) % sides;
}

static uint64_t node_of(const struct backbone *backbone, const struct claim *claim)
{
    return kept(backbone, peer_counter(claim->peer, PEER_ORIGIN));
}

bool claims_leave_to_others(struct relay *relay, uint64_t group, bool has_member_online)
{
    struct backbone *backbone = CONTAINER_OF(relay, struct backbone, relay);
    struct run run = find_run(backbone, group);
    uint64_t here = 1;
    uint64_t elsewhere = 0;

    for (size_t i = run.start; i < run.end && relay->is_linked; i++) {
        const struct claim *claim = claim_at(backbone, i);

        if (node_of(backbone, claim) == backbone->origin)
            here = MAX(here, claim->wire.members_online);
        else if (peers_is_alive(backbone, claim->peer))
            elsewhere += claim->wire.members_online;
    }
    return elsewhere > 0 && (!has_member_online || roll(backbone, here + elsewhere) >= here);
}

/* Higher is better. For a node that is gone, messages wait in the log. */
static unsigned rank_of(const struct backbone *backbone, const struct claim *claim)
{
    unsigned rank = peers_is_alive(backbone, claim->peer) ? 1 + (claim->wire.members_online > 0) : 0;

    return 2 * rank + (node_of(backbone, claim) != backbone->origin);
}

static struct wire_assignment assign(struct backbone *backbone, struct run run)
{
    const struct claim *chosen = claim_at(backbone, run.start);
    uint64_t weights = 0;

    for (size_t i = run.start; i < run.end; i++) {
        const struct claim *claim = claim_at(backbone, i);
        uint64_t weight = MAX(claim->wire.members_online, 1u);

        if (rank_of(backbone, claim) < rank_of(backbone, chosen))
            continue;
        weights = weight + (rank_of(backbone, claim) == rank_of(backbone, chosen) ? weights : 0);
        if (roll(backbone, weights) < weight)
            chosen = claim;
    }
    return (struct wire_assignment){chosen->wire.group, node_of(backbone, chosen)};
}

static bool names(const struct relay_item *item, uint64_t group)
{
    for (size_t i = 0; i < item->group_count; i++) {
        if (relay_item_group(item, i) == group)
            return true;
    }
    return false;
}

/* A group that does not fit stays unnamed. */
void claims_assign(struct backbone *backbone, const struct relay_item *item, struct writer *out)
{
    for (size_t i = 0; i < item->group_count && item->hops == 0; i++)
        wire_write_assignment(out, (struct wire_assignment){.group = relay_item_group(item, i)});

    for (struct run run = {0}; run.end < backbone->claims.count;) {
        const struct wire_claim *first = &claim_at(backbone, run.end)->wire;

        run = run_from(backbone, run.end, first->group);
        if (item->hops > 0
                ? names(item, first->group)
                : mqtt_filter_covers(first->filter, item->publication.content.topic) && !names(item, first->group))
            wire_write_assignment(out, assign(backbone, run));
    }
}
