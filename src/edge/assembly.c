/* A large packet that comes in pieces. The broker takes only whole packets, so no credit bounds these.
 *
 * While memory is ample they all grow at once. When it is not, their connections are paused, and they
 * take turns, across all edges, so that what is left finishes one packet instead of starting many.
 * Only a packet that is stuck ends its connection: its sender has gone silent, or no room ever comes.
 */
#include "edge/internal.h"

#define FULL_PIECE_SIZE (16 * KIB - 64)

/* A turn passes on unless another piece is begun within this time. */
#define TURN_MS 1000

#define SILENCE_LIMIT_MS 10000
#define WAIT_LIMIT_S     20
#define SILENCE_CHECK_MS 1000
#define ROOM_CHECK_MS    2

struct piece {
    struct link link;
    struct writer room;
    uint8_t data[];
};

struct assembly {
    struct link link; /* in `receiving` or `waiting` */
    struct connection *connection;
    struct list pieces; /* what follows the fixed header, which is in the traffic's `packet` */
    size_t size;
    size_t held_bytes;
    size_t missing_bytes;
    struct instant waits_since; /* NEVER unless it waits */
};

void assemblies_init(struct assemblies *all)
{
    list_init(&all->receiving);
    list_init(&all->waiting);
}

bool assembly_waits(const struct connection *connection)
{
    const struct assembly *assembly = connection->traffic ? connection->traffic->assembly : NULL;

    return assembly && assembly->waits_since.us != NEVER.us;
}

/* The rest of it, and then the note that it is copied into. */
static size_t needed_bytes(const struct assembly *assembly)
{
    return assembly->missing_bytes + assembly->size;
}

/* The note and the broker's copy each need one block, and in a full heap the free memory may be all in small ones. */
static bool has_room(const struct edge *edge, const struct assembly *assembly, size_t wanted)
{
    struct heap *heap = edge->env->heap;
    size_t available = heap->available(heap);
    void *trial;

    if (available < wanted || available > heap->capacity / 2)
        return available >= wanted;
    trial = heap_alloc(heap, 2 * assembly->size);
    heap_free(heap, trial);
    return trial != NULL;
}

/* A few packets are traffic like any other. A crowd of them leaves a quarter of memory alone. */
static bool has_ample_room(const struct edge *edge, const struct assembly *assembly)
{
    struct heap *heap = edge->env->heap;
    bool crowded = edge->assemblies.held_bytes - assembly->held_bytes > heap->capacity / 64;
    size_t kept = crowded ? heap->capacity / 4 : inbound_low_water(heap);

    return has_room(edge, assembly, kept + 2 * needed_bytes(assembly));
}

static size_t needed_for_turn(const struct edge *edge, const struct assembly *assembly)
{
    return edge->env->heap->capacity / 16 + needed_bytes(assembly);
}

static bool has_room_for_turn(const struct edge *edge, const struct assembly *assembly)
{
    return has_room(edge, assembly, needed_for_turn(edge, assembly));
}

static struct instant turn_end(const struct edge *edge)
{
    return (struct instant){atomic_load(&edge->gate->turn_ends_us)};
}

/* Moves the end of the turn, unless another edge has done so since it was `seen`. */
static bool move_turn(struct edge *edge, struct assembly *holder, struct instant seen, struct instant end)
{
    bool moved = atomic_compare_exchange_strong(&edge->gate->turn_ends_us, &seen.us, end.us);

    edge->assemblies.turn_holder = moved ? holder : NULL;
    edge->assemblies.turn_ends = end;
    return moved;
}

static bool take_turn(struct edge *edge, struct assembly *assembly)
{
    struct instant now = edge->env->now;
    struct instant seen = turn_end(edge);

    return instant_reached(seen, now) && has_room_for_turn(edge, assembly) &&
           move_turn(edge, assembly, seen, instant_plus_ms(now, TURN_MS));
}

static void end_turn(struct edge *edge, const struct assembly *assembly)
{
    if (edge->assemblies.turn_holder == assembly)
        move_turn(edge, NULL, edge->assemblies.turn_ends, edge->env->now);
}

static bool has_turn(const struct edge *edge, const struct assembly *assembly)
{
    return edge->assemblies.turn_holder == assembly && !instant_reached(edge->assemblies.turn_ends, edge->env->now);
}

void assembly_abandon(struct edge *edge, struct connection *connection)
{
    struct assembly *assembly = connection->traffic ? connection->traffic->assembly : NULL;

    if (!assembly)
        return;
    for (struct link *link; (link = list_take_first(&assembly->pieces));)
        heap_free(edge->env->heap, CONTAINER_OF(link, struct piece, link));
    edge->assemblies.held_bytes -= assembly->held_bytes;
    end_turn(edge, assembly);
    link_remove(&assembly->link);
    heap_free(edge->env->heap, assembly);
    connection->traffic->assembly = NULL;
    buffer_clear(&connection->traffic->packet, edge->env->heap);
}

static void give_up(struct edge *edge, const struct assembly *assembly, const char *why)
{
    struct connection *connection = assembly->connection;

    if (log_limit_allows(&edge->log_limit, edge->env->log, edge->env->now)) {
        struct endpoint peer = edge->transport->peer(edge->transport, connection->stream);

        log_warning(edge->env->log, "edge: %s began a packet of %zu bytes, and %s", endpoint_text(&peer).text,
                    assembly->size, why);
    }
    connection_fault(edge, connection, EDGE_NO_MEMORY, MQTT_QUOTA_EXCEEDED);
}

static void set_waiting(struct edge *edge, struct assembly *assembly, bool waiting)
{
    link_remove(&assembly->link);
    list_append(waiting ? &edge->assemblies.waiting : &edge->assemblies.receiving, &assembly->link);
    assembly->waits_since = waiting ? edge->env->now : NEVER;
    inbound_update_pause(edge, assembly->connection);
}

static void wait_unless_there_is_room(struct edge *edge, struct assembly *assembly)
{
    if (assembly->held_bytes < NOTE_WINDOW_MIN || assembly_waits(assembly->connection) ||
        has_ample_room(edge, assembly) || (has_turn(edge, assembly) && has_room_for_turn(edge, assembly)))
        return;
    end_turn(edge, assembly);
    if (needed_for_turn(edge, assembly) + assembly->held_bytes > edge->env->heap->capacity)
        give_up(edge, assembly, "the broker has too little memory for one so large");
    else if (!list_is_empty(&edge->assemblies.waiting) || !take_turn(edge, assembly))
        set_waiting(edge, assembly, true);
}

/* Pieces grow with what has come, so a declared length reserves nothing. NULL without memory. */
static struct writer *room_for(struct edge *edge, struct assembly *assembly, size_t offered)
{
    struct piece *piece = CONTAINER_OF(assembly->pieces.ends.previous, struct piece, link);
    size_t capacity = MIN(MIN(MAX(offered, assembly->held_bytes), FULL_PIECE_SIZE), assembly->missing_bytes);

    if (!list_is_empty(&assembly->pieces) && piece->room.size < piece->room.capacity)
        return &piece->room;
    piece = heap_alloc(edge->env->heap, sizeof *piece + capacity);
    if (!piece)
        return NULL;
    *piece = (struct piece){.room = writer_of(piece->data, capacity)};
    list_append(&assembly->pieces, &piece->link);
    if (has_turn(edge, assembly))
        move_turn(edge, assembly, edge->assemblies.turn_ends, instant_plus_ms(edge->env->now, TURN_MS));
    return &piece->room;
}

static bool add(struct edge *edge, struct assembly *assembly, struct bytes bytes)
{
    while (bytes.size > 0) {
        struct writer *room = room_for(edge, assembly, bytes.size);

        if (!room)
            return false;

        struct bytes part = bytes_first(bytes, room->capacity - room->size);

        write_bytes(room, part);
        assembly->missing_bytes -= part.size;
        assembly->held_bytes += part.size;
        edge->assemblies.held_bytes += part.size;
        bytes = bytes_after(bytes, part.size);
    }
    return true;
}

static void finish(struct edge *edge, struct assembly *assembly)
{
    struct connection *connection = assembly->connection;
    size_t size = assembly->size;
    struct writer note;

    if (assembly_waits(connection))
        set_waiting(edge, assembly, false);
    note = writer_of(inbound_forward(edge, connection, size), size);
    if (!note.data)
        return;
    write_bytes(&note, buffer_bytes(&connection->traffic->packet));
    LIST_FOR_EACH (link, &assembly->pieces)
        write_bytes(&note, writer_bytes(&CONTAINER_OF(link, struct piece, link)->room));
    assembly_abandon(edge, connection);
}

static struct assembly *begin(struct edge *edge, struct connection *connection, size_t size)
{
    struct assembly *assembly = heap_alloc(edge->env->heap, sizeof *assembly);

    if (!assembly)
        return NULL;
    *assembly = (struct assembly){
        .connection = connection,
        .size = size,
        .missing_bytes = size - buffer_size(&connection->traffic->packet),
        .waits_since = NEVER,
    };
    list_init(&assembly->pieces);
    list_append(&edge->assemblies.receiving, &assembly->link);
    connection->traffic->assembly = assembly;
    return assembly;
}

struct bytes assembly_take(struct edge *edge, struct connection *connection, size_t size, struct bytes input)
{
    struct assembly *assembly = connection->traffic->assembly;
    size_t missing_bytes;

    if (!assembly)
        assembly = begin(edge, connection, size);
    missing_bytes = assembly ? assembly->missing_bytes : 0;
    if (!assembly || !add(edge, assembly, bytes_first(input, missing_bytes)))
        connection_out_of_memory(edge, connection);
    else if (assembly->missing_bytes == 0)
        finish(edge, assembly);
    else
        wait_unless_there_is_room(edge, assembly);
    return bytes_after(input, missing_bytes);
}

static void drop_the_silent(struct edge *edge)
{
    LIST_FOR_EACH_SAFE (link, &edge->assemblies.receiving) {
        struct assembly *assembly = CONTAINER_OF(link, struct assembly, link);

        if (assembly->held_bytes >= NOTE_WINDOW_MIN &&
            keep_alive_silence_ms(edge, assembly->connection) >= SILENCE_LIMIT_MS && !has_ample_room(edge, assembly))
            give_up(edge, assembly, "sent no more of it for 10 s while memory was short");
    }
}

static void offer_room(struct edge *edge, struct assembly *first)
{
    struct instant stuck_since = {MAX(first->waits_since.us, turn_end(edge).us)};

    if (has_ample_room(edge, first) || take_turn(edge, first)) {
        set_waiting(edge, first, false);
    } else if (instant_reached(instant_plus_s(stuck_since, WAIT_LIMIT_S), edge->env->now)) {
        give_up(edge, first, "there was no memory for it in 20 s");
    } else if (!has_room_for_turn(edge, first)) { /* a smaller one may fit */
        link_remove(&first->link);
        list_append(&edge->assemblies.waiting, &first->link);
    }
}

void assemblies_run(struct edge *edge)
{
    struct assemblies *all = &edge->assemblies;
    struct instant now = edge->env->now;

    if (!list_is_empty(&all->receiving) && instant_reached(all->next_silence_check, now)) {
        all->next_silence_check = instant_plus_ms(now, SILENCE_CHECK_MS);
        drop_the_silent(edge);
    }
    if (!list_is_empty(&all->waiting) && instant_reached(all->next_room_check, now)) {
        all->next_room_check = instant_plus_ms(now, ROOM_CHECK_MS);
        offer_room(edge, CONTAINER_OF(list_first(&all->waiting), struct assembly, link));
    }
}

struct instant assemblies_deadline(const struct assemblies *all)
{
    return instant_earlier(list_is_empty(&all->receiving) ? NEVER : all->next_silence_check,
                           list_is_empty(&all->waiting) ? NEVER : all->next_room_check);
}
