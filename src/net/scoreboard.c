#include "net/scoreboard.h"

static uint32_t end_of(const struct sent_segment *segment)
{
    return segment->sequence + segment->size;
}

void scoreboard_init(struct scoreboard *board, uint32_t sequence)
{
    *board = (struct scoreboard){
        .segments = board->inline_storage,
        .storage = board->inline_storage,
        .capacity = SCOREBOARD_INLINE_SEGMENTS,
        .highest_arrived = sequence,
    };
}

void scoreboard_clear(struct scoreboard *board, struct heap *heap)
{
    if (board->storage != board->inline_storage)
        heap_free(heap, board->storage);
}

/* The segments slide through the storage, which is kept at most half full so that moving them back is rare. */
static uint32_t make_room(struct scoreboard *board, struct heap *heap, uint32_t wanted)
{
    struct sent_segment *larger = NULL;
    uint32_t capacity = board->capacity;

    if ((size_t)(board->segments - board->storage) + board->count + wanted <= capacity)
        return wanted;
    while (board->count + wanted - 1 > capacity / 2)
        capacity *= 2;
    if (capacity > board->capacity)
        larger = heap_alloc(heap, capacity * sizeof *larger);
    board->segments = memmove(larger ? larger : board->storage, board->segments, board->count * sizeof *larger);
    if (larger) {
        scoreboard_clear(board, heap);
        board->storage = larger;
        board->capacity = capacity;
    }
    return MIN(wanted, board->capacity - board->count);
}

uint32_t scoreboard_reserve(struct scoreboard *board, struct heap *heap, uint32_t wanted)
{
    if (board->count >= SCOREBOARD_MAX_SEGMENTS)
        return 0;
    return make_room(board, heap, MIN(wanted, SCOREBOARD_MAX_SEGMENTS - board->count));
}

void scoreboard_add(struct scoreboard *board, uint32_t sequence, uint32_t size, uint32_t now_us)
{
    board->segments[board->count++] = (struct sent_segment){sequence, now_us, (uint16_t)size, SENT_IN_FLIGHT, false};
    board->bytes[SENT_IN_FLIGHT] += size;
}

void scoreboard_mark(struct scoreboard *board, uint32_t index, enum sent_state state)
{
    struct sent_segment *segment = &board->segments[index];

    board->bytes[segment->state] -= segment->size;
    board->sacked_count -= segment->state == SENT_SACKED;
    segment->state = (uint8_t)state;
    board->bytes[state] += segment->size;
    board->sacked_count += state == SENT_SACKED;
}

void scoreboard_mark_all(struct scoreboard *board, enum sent_state from, enum sent_state to)
{
    for (uint32_t i = 0; i < board->count; i++) {
        if (board->segments[i].state == from)
            scoreboard_mark(board, i, to);
    }
}

/* The clock stands still during a turn, in which segments go out in the order of their numbers. */
static bool sent_before_newest(const struct scoreboard *board, const struct sent_segment *segment)
{
    if (segment->sent_us == board->newest_sent_us)
        return sequence_before(end_of(segment), board->newest_end);
    return sequence_before(segment->sent_us, board->newest_sent_us);
}

/* RFC 8985 6.2, steps 1 to 3. */
static void note_arrival(struct scoreboard *board, const struct sent_segment *segment, struct delivery *delivery)
{
    uint32_t rtt_us = MAX(delivery->now_us - segment->sent_us, 1u);

    delivery->bytes += segment->size;
    if (sequence_after(end_of(segment), board->highest_arrived))
        board->highest_arrived = end_of(segment);
    else if (!segment->resent)
        board->reordering_seen = true;

    if (!segment->resent) {
        delivery->rtt_us = rtt_us;
        board->min_rtt_us = board->min_rtt_us > 0 ? MIN(board->min_rtt_us, rtt_us) : rtt_us;
    } else if (rtt_us < board->min_rtt_us) {
        return; /* too soon: it was the earlier copy that arrived */
    }
    board->newest_rtt_us = rtt_us;
    if (!board->has_newest || !sent_before_newest(board, segment)) {
        board->has_newest = true;
        board->newest_sent_us = segment->sent_us;
        board->newest_end = end_of(segment);
    }
}

void scoreboard_acknowledge(struct scoreboard *board, uint32_t acknowledgement, struct delivery *delivery)
{
    bool any_resent = false;

    while (board->count > 0 && sequence_after(acknowledgement, board->segments->sequence)) {
        struct sent_segment *first = board->segments;
        struct sent_segment covered = *first;

        covered.size = (uint16_t)MIN(acknowledgement - first->sequence, (uint32_t)first->size);
        if (first->state != SENT_SACKED)
            note_arrival(board, &covered, delivery);
        any_resent |= first->resent;
        board->bytes[first->state] -= covered.size;
        first->sequence += covered.size;
        first->size -= covered.size;
        if (first->size == 0) {
            board->sacked_count -= first->state == SENT_SACKED;
            board->segments++;
            board->count--;
        }
    }
    if (any_resent) /* RFC 6298 3: the segments behind it have waited for it */
        delivery->rtt_us = 0;
    if (board->count == 0) /* times wrap, so none may be kept through a long silence */
        board->has_newest = false;
}

static uint32_t first_from(const struct scoreboard *board, uint32_t sequence)
{
    uint32_t low = 0;
    uint32_t high = board->count;

    while (low < high) {
        uint32_t middle = low + (high - low) / 2;

        if (sequence_before(board->segments[middle].sequence, sequence))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void scoreboard_sack(struct scoreboard *board, struct sequence_range range, struct delivery *delivery)
{
    for (uint32_t i = first_from(board, range.start); i < board->count; i++) {
        const struct sent_segment *segment = &board->segments[i];

        if (sequence_after(end_of(segment), range.end))
            break;
        if (segment->state != SENT_SACKED) {
            note_arrival(board, segment, delivery);
            scoreboard_mark(board, i, SENT_SACKED);
        }
    }
}

/* RFC 8985 6.2, step 5. */
uint32_t scoreboard_detect_loss(struct scoreboard *board, uint32_t now_us, uint32_t reordering_window_us)
{
    uint32_t allowed_us = board->newest_rtt_us + reordering_window_us;
    uint32_t wait_us = 0;

    for (uint32_t i = 0; board->has_newest && i < board->count; i++) {
        const struct sent_segment *segment = &board->segments[i];
        uint32_t age_us = now_us - segment->sent_us;

        if (!sent_before_newest(board, segment)) {
            if (!segment->resent) /* all that follow it were sent later still */
                break;
        } else if (segment->state == SENT_IN_FLIGHT && age_us >= allowed_us) {
            scoreboard_mark(board, i, SENT_LOST);
        } else if (segment->state == SENT_IN_FLIGHT) {
            wait_us = MAX(wait_us, allowed_us - age_us);
        }
    }
    return wait_us;
}

uint32_t scoreboard_first_lost(const struct scoreboard *board)
{
    uint32_t index = 0;

    while (board->segments[index].state != SENT_LOST)
        index++;
    return index;
}

static bool split(struct scoreboard *board, struct heap *heap, uint32_t index, uint16_t size)
{
    struct sent_segment *front;

    if (make_room(board, heap, 1) == 0)
        return false;
    front = &board->segments[index];
    memmove(front + 1, front, (board->count - index) * sizeof *front);
    board->count++;
    front[0].size = size;
    front[1].sequence += size;
    front[1].size -= size;
    return true;
}

uint32_t scoreboard_gather(struct scoreboard *board, struct heap *heap, uint32_t index, uint32_t limit)
{
    uint32_t size = 0;

    if (board->segments[index].size > limit)
        return split(board, heap, index, (uint16_t)limit) ? limit : 0;
    for (; index < board->count; index++) {
        const struct sent_segment *segment = &board->segments[index];

        if (segment->state != SENT_LOST || size + segment->size > limit)
            break;
        size += segment->size;
    }
    return size;
}

void scoreboard_resent(struct scoreboard *board, uint32_t index, uint32_t size, uint32_t now_us)
{
    for (; size > 0; index++) {
        scoreboard_mark(board, index, SENT_IN_FLIGHT);
        board->segments[index].sent_us = now_us;
        board->segments[index].resent = true;
        size -= board->segments[index].size;
    }
}
