#include "store/history.h"

#include "mqtt/topic.h"
#include "store/internal.h"

/* A step reads one segment, or only dates so many. */
#define DATINGS_PER_STEP 16

struct search {
    struct history_query query;
    struct bytes filter;
    struct writer *reply;
};

/* False if the step has done enough without reaching a segment to read. */
static bool skip_segments(struct volume *volume, const struct history_query *query, struct history_place *place)
{
    if (place->offset > 0 || (query->since_ms == INT64_MIN && query->until_ms == INT64_MAX))
        return true;
    for (int i = 0; i < DATINGS_PER_STEP && place->sequence < place->end_sequence; i++) {
        struct segment segment = segment_at(volume, (uint32_t)(place->sequence - volume->super.ring.first_sequence));
        struct segment_span span = segment.is_newest ? SPAN_OF_EVERYTHING : segment_read_span(&segment);

        if (span.latest_ms >= query->since_ms && span.earliest_ms < query->until_ms)
            return true;
        place->sequence++;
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
