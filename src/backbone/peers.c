/* Every second, each node puts a beat in the state: its name, and the share groups that it has members of.
 *
 * A node that reads its own beat has read all that came before, and learns the cluster's clock from it. Whether another
 * is alive is judged by that clock alone, so the nodes' own dates need not agree.
 */
#include "backbone/state.h"
#include "broker/survey.h"

#define BEAT_EVERY_MS 1000
#define SILENCE_S     5
#define SILENCE_NS    ((uint64_t)SILENCE_S * US_PER_S * NS_PER_US)

/* A beat that took longer to come back says little about the clock. */
#define ROUND_TRIP_MAX_US UINT64_C(500000)

struct beat_draft {
    struct backbone *backbone;
    struct buffer claims;
    size_t count;
    bool is_cut_short;
    bool has_failed;
};

static uint64_t random_number(struct backbone *backbone)
{
    uint64_t number;

    random_fill(backbone->env->random, &number, sizeof number);
    return number | 1;
}

static void derive_origin(struct backbone *backbone)
{
    struct writer name = writer_of(backbone->name, sizeof backbone->name);

    backbone->origin = hash_bytes_strong(&(struct hash_key){{kept(backbone, KEPT_DISK)}}, backbone->config->node) | 1;
    if (backbone->config->node.size > 0)
        write_bytes(&name, backbone->config->node);
    else
        write_format(&name, "node-%08x", (unsigned)(backbone->origin >> 32));
    writer_string(&name);
}

void peers_start(struct backbone *backbone)
{
    if (kept(backbone, KEPT_DISK) == 0)
        keep(backbone, KEPT_DISK, random_number(backbone));
    derive_origin(backbone);
    backbone->clock_offset_us = backbone->env->unix_time_s * US_PER_S - (int64_t)backbone->env->now.us;
}

size_t peers_place_of(struct backbone *backbone, uint64_t origin, uint64_t time_ns)
{
    struct peer *peers = backbone->peers;
    size_t quietest = 0;

    for (size_t place = 0; place < NODES_MAX; place++) {
        uint64_t holder = kept(backbone, peer_counter(place, PEER_ORIGIN));

        if (holder == origin) {
            peers[place].heard_ns = MAX(peers[place].heard_ns, time_ns);
            return place;
        }
        if (kept(backbone, peer_counter(quietest, PEER_ORIGIN)) != 0 &&
            (holder == 0 || peers[place].heard_ns < peers[quietest].heard_ns))
            quietest = place;
    }
    if (peers_is_alive(backbone, quietest) && backbone->has_joined)
        backbone_log(backbone, LOG_ERROR, "there are more than %u nodes, so messages may come twice", NODES_MAX);
    buffer_clear(&peers[quietest].claims, backbone->env->heap);
    peers[quietest] = (struct peer){.heard_ns = time_ns};
    for (size_t counter = 0; counter < PEER_COUNTERS; counter++)
        keep(backbone, peer_counter(quietest, counter), counter == PEER_ORIGIN ? origin : 0);
    claims_index(backbone);
    return quietest;
}

bool peers_is_alive(const struct backbone *backbone, size_t peer)
{
    uint64_t beat_ns = backbone->peers[peer].beat_ns;

    return beat_ns > 0 && beat_ns + SILENCE_NS > backbone->mirror.newest.time_ns;
}

static void take_own_beat(struct backbone *backbone, struct line_position position)
{
    struct instant now = backbone->env->now;
    int64_t time_us = (int64_t)(position.time_ns / NS_PER_US);
    uint64_t round_trip_us =
        position.sequence > backbone->beat.earlier_sequence ? instant_us_between(backbone->beat.sent, now) : UINT64_MAX;

    if (!backbone->has_joined || round_trip_us < ROUND_TRIP_MAX_US) {
        backbone->clock_offset_us = time_us - (int64_t)now.us;
        backbone->clock_doubt_us = (int64_t)MIN(round_trip_us, ROUND_TRIP_MAX_US);
    }
    if (!backbone->has_joined) {
        backbone->has_joined = true;
        backbone->joined_ns = position.time_ns;
        arrivals_join(backbone);
    }
    arrivals_advance_clock(backbone, time_us);
    if (backbone->relay.is_linked || !backbone->is_up)
        return;
    backbone->relay.is_linked = true;
    log_info(backbone->env->log, "backbone: joined as %s", backbone->name);
}

/* The two would take each other's messages for their own. The one that was there first meets the other's first batch.
 */
void peers_check_for_copy(struct backbone *backbone, const struct wire_record *record, uint64_t time_ns)
{
    if (record->head.origin != backbone->origin || record->head.boot == backbone->boot || record->batch.number != 1 ||
        time_ns <= backbone->joined_ns)
        return;
    backbone_log(backbone, LOG_ERROR,
                 "another node has started from a copy of this disk, so this one goes on as a new node. What was "
                 "queued may come twice. Start each node from an empty disk.");
    keep(backbone, KEPT_DISK, random_number(backbone));
    derive_origin(backbone);
}

static void check_name(struct backbone *backbone, struct peer *peer, const struct wire_record *record)
{
    bool is_ours =
        record->head.origin != backbone->origin && bytes_equal(record->beat.name, bytes_from_string(backbone->name));

    if (is_ours && !peer->has_our_name)
        backbone_log(backbone, LOG_ERROR, "another node is named %s too. Give each its own backbone.node, or none.",
                     backbone->name);
    peer->has_our_name = is_ours;
}

void peers_take_beat(struct backbone *backbone, const struct wire_record *record, struct line_position position)
{
    struct peer *peer = &backbone->peers[peers_place_of(backbone, record->head.origin, position.time_ns)];
    bool is_news = position.sequence > backbone->mirror.newest.sequence;

    peer->beat_ns = position.time_ns;
    if (!bytes_equal(buffer_bytes(&peer->claims), record->beat.claims)) {
        buffer_clear(&peer->claims, backbone->env->heap);
        (void)(record->beat.claims.size == 0 || /* Without memory, the next beat brings them again. */
               buffer_append(&peer->claims, backbone->env->heap, record->beat.claims));
        claims_index(backbone);
    }
    if (is_news && record->head.boot == backbone->boot)
        take_own_beat(backbone, position);
    else if (is_news && backbone->has_joined)
        check_name(backbone, peer, record);
}

static void add_claim(void *context, const struct relay_group *group)
{
    struct beat_draft *draft = context;
    size_t size = WIRE_CLAIM_SIZE + group->filter.size;
    size_t beat_size = WIRE_HEAD_SIZE + sizeof draft->backbone->name + buffer_size(&draft->claims) + size;
    struct writer out;

    if (draft->count == WIRE_ASSIGNMENTS_MAX || beat_size > draft->backbone->record_limit) {
        draft->is_cut_short = true;
        return;
    }
    out = writer_of(buffer_extend(&draft->claims, draft->backbone->env->heap, size), size);
    draft->has_failed |= !out.data;
    draft->count++;
    if (out.data)
        wire_write_claim(&out, &(struct wire_claim){group->digest, group->members_online, group->filter});
}

/* False without memory. */
static bool append_beat(struct backbone *backbone)
{
    struct bytes name = bytes_from_string(backbone->name);
    struct wire_head head = own_head(backbone, WIRE_BEAT);
    struct line_note note = {.type = LINE_APPEND, .kind = WIRE_BEAT};
    struct beat_draft draft = {.backbone = backbone};
    struct writer out = {.failed = true};

    relay_visit_groups(backbone->broker, add_claim, &draft);
    if (draft.is_cut_short && !backbone->beat.is_cut_short)
        backbone_log(backbone, LOG_WARNING,
                     "the other nodes learn of only %zu share groups here. The rest may get a message on each node.",
                     draft.count);
    backbone->beat.is_cut_short = draft.is_cut_short;

    store_be64(note.key, backbone->origin);
    if (!draft.has_failed)
        out = line_begin(backbone->to_carrier, &note, WIRE_HEAD_SIZE + 1 + name.size + buffer_size(&draft.claims));
    wire_write_head(&out, &head);
    write_u8(&out, (uint8_t)name.size);
    write_bytes(&out, name);
    write_bytes(&out, buffer_bytes(&draft.claims));
    buffer_clear(&draft.claims, backbone->env->heap);
    return !out.failed;
}

/* Positions that left nothing on the disk get there too, so that a boot reads little twice. */
static void save_counters(struct backbone *backbone)
{
    for (size_t word = 0; word < ARRAY_SIZE(backbone->relay.changed); word++) {
        if (backbone->relay.changed[word] != 0)
            survey_ticket(backbone->broker);
    }
}

/* A node that is linked must miss nothing from then on, so it first needs its place in the log. */
static bool may_beat(const struct backbone *backbone)
{
    return backbone->is_up && !backbone->beat.is_open && !backbone->inboxes[LINE_LOG].starts_at_end;
}

void peers_run(struct backbone *backbone)
{
    struct instant now = backbone->env->now;

    if (!instant_reached(peers_deadline(backbone), now))
        return;
    if (backbone->beat.is_open) {
        backbone->relay.is_linked = false;
        log_warning(backbone->env->log, "backbone: the cluster has stored nothing for %u s; messages wait", SILENCE_S);
        return;
    }
    if (backbone->claims.is_stale)
        claims_index(backbone);
    save_counters(backbone);
    backbone->beat.group_changes = relay_group_changes(backbone->broker);
    backbone->beat.is_open = append_beat(backbone);
    backbone->beat.sent = now;
    backbone->beat.earlier_sequence = backbone->beat.stored_sequence;
    backbone->beat.next = backbone->beat.is_open ? instant_plus_ms(now, BEAT_EVERY_MS) : soon(backbone);
}

bool peers_know_our_groups(const struct backbone *backbone)
{
    return !backbone->beat.is_open && backbone->beat.group_changes == relay_group_changes(backbone->broker);
}

struct instant peers_deadline(const struct backbone *backbone)
{
    if (backbone->beat.is_open && backbone->relay.is_linked)
        return instant_plus_s(backbone->beat.sent, SILENCE_S);
    if (!may_beat(backbone))
        return NEVER;
    if (backbone->beat.group_changes != relay_group_changes(backbone->broker))
        return backbone->env->now;
    return backbone->beat.next;
}
