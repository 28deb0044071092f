#include "store/history.h"

#include "mqtt/topic.h"
#include "store/internal.h"

/* A step reads one segment, or only dates so many. */
#define DATINGS_PER_STEP 16

/* A clock that was set back by less than this hides no record. */
#define CLOCK_SLACK_MS (INT64_C(600) * MS_PER_S)

#define UNDATED INT64_MIN

struct search {
    struct history_query query;
    struct bytes filter;
    struct writer *reply;
};

static bool take_date(void *date, const struct telemetry *record)
{
    *(int64_t *)date = record->unix_time_ms;
    return false;
}

static int64_t date_of_first(struct volume *volume, uint64_t index)
{
    int64_t date = UNDATED;

    if (index < volume->super.ring.count) {
        struct segment segment = segment_at(volume, (uint32_t)index);

        segment_read(&segment, &(struct segment_visitor){take_date, &date, .reads_little = true});
    }
    return date;
}

/* A segment is taken to span from its own first record to the next one's, unless the clock went back between them. */
static bool can_skip(const struct history_query *query, int64_t first_ms, int64_t next_ms)
{
    if (first_ms < 0 || next_ms < first_ms || next_ms > INT64_MAX - CLOCK_SLACK_MS)
        return false;
    return next_ms + CLOCK_SLACK_MS < query->since_ms || first_ms - CLOCK_SLACK_MS >= query->until_ms;
}

/* False if the step has done enough without reaching a segment to read. */
static bool skip_segments(struct volume *volume, const struct history_query *query, struct history_place *place)
{
    uint64_t first_sequence = volume->super.ring.first_sequence;
    int64_t first_ms;

    if (place->offset > 0 || (query->since_ms == INT64_MIN && query->until_ms == INT64_MAX))
        return true;
    first_ms = date_of_first(volume, place->sequence - first_sequence);
    for (int i = 0; i < DATINGS_PER_STEP && place->sequence < place->end_sequence; i++) {
        int64_t next_ms = date_of_first(volume, place->sequence + 1 - first_sequence);

        if (!can_skip(query, first_ms, next_ms))
            return true;
        place->sequence++;
        first_ms = next_ms;
    }
    return false;
}

static bool add_if_wanted(void *context, const struct telemetry *record)
{
    struct search *search = context;

    if (record->unix_time_ms >= search->query.since_ms && record->unix_time_ms < search->query.until_ms &&
        mqtt_filter_covers(search->filter, record->topic)) {
        write_be32(search->reply, (uint32_t)telemetry_size(record));
        telemetry_write(search->reply, record);
    }
    return search->reply->size < HISTORY_PAGE_SIZE;
}

static void read_segment(struct store *store, struct search *search, struct history_step *step)
{
    struct volume *volume = &store->volume;
    struct segment segment = segment_at(volume, (uint32_t)(step->next.sequence - volume->super.ring.first_sequence));
    struct segment_visitor visitor = {
        .visit = add_if_wanted,
        .context = search,
        .flushed = segment.is_newest ? store->telemetry.flushed : 0,
        .start = (uint32_t)ALIGN_DOWN(MIN(step->next.offset, (uint64_t)volume->super.chunk_size), RECORD_ALIGNMENT),
    };
    struct segment_summary summary = segment_read(&segment, &visitor);

    step->gaps += summary.damaged_places;
    step->next.sequence += !summary.was_stopped;
    step->next.offset = summary.was_stopped ? summary.end : 0;
}

enum call_result history_answer(struct store *store, struct bytes request, struct writer *reply)
{
    const struct superblock_ring *ring = &store->volume.super.ring;
    uint64_t ring_end = ring->first_sequence + ring->count;
    struct search search = {.filter = bytes_after(request, sizeof search.query), .reply = reply};
    struct history_step step = {0};
    struct history_place *place = &step.next;

    memcpy(&search.query, request.data, sizeof search.query);
    *place = search.query.place;
    if (place->sequence < ring->first_sequence) {
        step.gaps = place->end_sequence > 0;
        place->sequence = ring->first_sequence;
        place->offset = 0;
    }
    place->end_sequence = MIN(place->end_sequence ?: ring_end, ring_end);

    write_zeros(reply, sizeof step);
    if (place->sequence < place->end_sequence && skip_segments(&store->volume, &search.query, place))
        read_segment(store, &search, &step);
    step.is_last = place->sequence >= place->end_sequence;
    memcpy(reply->data, &step, sizeof step);
    return CALL_OK;
}
