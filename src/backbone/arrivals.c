/* Each connection is announced with a stamp, and of two with one name and client id, the one with the lower is closed.
 *
 * Both nodes compare the same two stamps, so exactly one connection stays, however late or often an announcement comes.
 * Stamps follow the cluster's clock, but never fall behind one that has been read (a hybrid logical clock). So a
 * connection that is made after another is known is always the newer.
 *
 * The clients of a node that loses power move to the others, and their wills stay on its disk. So after a boot those
 * wait until the log has told which clients have moved.
 */
#include "backbone/state.h"

/* Beyond this, as while the link is down, it gives up the list and goes round all connections later. */
#define WAITING_BYTES_MAX MIB

/* From the boot: how long those wills wait for a connection to the cluster, and how long in all. */
#define WILLS_UNCONNECTED_S 30
#define WILLS_LONGEST_S     300

void arrivals_start(struct backbone *backbone)
{
    backbone->arrivals.started = backbone->env->now;
    backbone->arrivals.earlier_stamp = (int64_t)MIN(kept(backbone, KEPT_LAST_STAMP), WIRE_TIME_MAX_US);
}

void arrivals_join(struct backbone *backbone)
{
    backbone->arrivals.base_us = backbone->clock_offset_us;
    backbone->relay.earlier_stamp = backbone->arrivals.earlier_stamp - backbone->arrivals.base_us;
}

void arrivals_release_wills(struct backbone *backbone)
{
    uint32_t patience_s = backbone->is_up ? WILLS_LONGEST_S : WILLS_UNCONNECTED_S;

    if (backbone->receiver.has_caught_up ||
        instant_reached(instant_plus_s(backbone->arrivals.started, patience_s), backbone->env->now))
        backbone->relay.holds_restored_wills = false;
}

/* It reaches the disk no later than the connection's will. */
static void keep_last_stamp(struct backbone *backbone)
{
    int64_t base_us = backbone->has_joined ? backbone->arrivals.base_us : backbone->clock_offset_us;

    if (backbone->has_started)
        keep(backbone, KEPT_LAST_STAMP, (uint64_t)MAX(backbone->relay.last_stamp + base_us, 0));
}

void arrivals_note(struct relay *relay, const struct acl_client *who, int64_t stamp)
{
    struct backbone *backbone = CONTAINER_OF(relay, struct backbone, relay);
    struct arrivals *arrivals = &backbone->arrivals;
    struct wire_item item = {.is_arrival = true, .arrival = {stamp, who->identity, who->client_id}};
    size_t size = wire_item_size(&item);
    struct writer out = {0};

    keep_last_stamp(backbone);
    if (buffer_size(&arrivals->items) + size <= WAITING_BYTES_MAX)
        out = writer_of(buffer_extend(&arrivals->items, backbone->env->heap, size), size);
    if (out.data)
        wire_write_item(&out, &item);
    else
        arrivals->wants_round = true;
}

void arrivals_advance_clock(struct backbone *backbone, int64_t stamp)
{
    int64_t skew_us = stamp + 1 - backbone->arrivals.base_us - (int64_t)backbone->env->now.us;

    backbone->relay.skew_us = MAX(backbone->relay.skew_us, skew_us);
}

void arrivals_take(struct backbone *backbone, const struct wire_arrival *arrival, uint64_t origin)
{
    struct acl_client who = {.identity = arrival->identity, .client_id = arrival->client_id};

    arrivals_advance_clock(backbone, arrival->stamp);
    backbone->counts.takeovers +=
        relay_contest(backbone->broker, &who, arrival->stamp - backbone->arrivals.base_us, origin > backbone->origin);
}

bool arrivals_are_waiting(const struct backbone *backbone)
{
    const struct arrivals *arrivals = &backbone->arrivals;

    return buffer_size(&arrivals->items) > 0 || arrivals->wants_round || arrivals->is_in_round;
}

static void go_round(struct backbone *backbone)
{
    struct arrivals *arrivals = &backbone->arrivals;

    if (!arrivals->is_in_round) {
        arrivals->is_in_round = arrivals->wants_round;
        arrivals->wants_round = false;
    }
    while (arrivals->is_in_round && buffer_size(&arrivals->items) < WAITING_BYTES_MAX / 4 &&
           relay_may_work(backbone->broker)) {
        arrivals->cursor = relay_repeat_arrivals(backbone->broker, arrivals->cursor);
        arrivals->is_in_round = arrivals->cursor != 0;
    }
}

bool arrivals_pack(struct backbone *backbone, size_t room)
{
    struct sender *sender = &backbone->sender;
    struct wire_item item;

    go_round(backbone);
    for (struct reader in = reader_of(buffer_bytes(&backbone->arrivals.items)); wire_read_item(&in, &item);) {
        size_t size = wire_item_size(&item);
        struct writer out;

        if (sender->item_count > 0 && sender->arrival_bytes + size > room)
            break;
        out = writer_of(buffer_extend(&sender->batch, backbone->env->heap, size), size);
        if (!out.data)
            return false;
        item.arrival.stamp += backbone->arrivals.base_us;
        wire_write_item(&out, &item);
        sender->arrival_bytes += size;
        sender->item_count++;
    }
    return true;
}
