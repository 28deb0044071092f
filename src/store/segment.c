#include "store/segment.h"

struct header {
    uint64_t checksum; /* of the rest of the header, and the body */
    uint32_t offset;
    uint32_t body_size;
    uint32_t flushed;
    uint32_t kind; /* enum record_kind */
};

_Static_assert(sizeof(struct header) == RECORD_HEADER_SIZE, "a header has no padding");

struct record {
    struct header header;
    struct bytes body;
};

/* The part of a segment that is in the scratch memory. */
struct view {
    const struct segment *segment;
    uint32_t size; /* of the segment */
    uint32_t start;
    uint32_t end;
    bool failed;
    uint32_t damaged_places;
};

struct segment segment_at(struct volume *volume, uint32_t index)
{
    const struct superblock_ring *ring = &volume->super.ring;
    uint64_t slot = ((uint64_t)ring->first_slot + index) % ring->wrap;

    return (struct segment){volume, ring->first_sequence + index, slot * volume->super.chunk_size,
                            index + 1 == ring->count};
}

static uint64_t checksum_of(const struct segment *segment, const uint8_t *record, size_t body_size)
{
    struct bytes checked = bytes_after(BYTES(record, RECORD_HEADER_SIZE + body_size), CHECKSUM_SIZE);

    return superblock_checksum(&segment->volume->super, REGION_TELEMETRY, segment->sequence, checked);
}

void segment_finish_record(const struct segment *segment, uint8_t *record, enum record_kind kind, uint32_t offset,
                           size_t body_size, uint32_t flushed)
{
    struct header header = {0, offset, (uint32_t)body_size, flushed, kind};

    memcpy(record, &header, sizeof header);
    store_le64(record, checksum_of(segment, record, body_size));
}

/* NULL if the bytes are beyond the segment or cannot be read. */
static const uint8_t *look(struct view *view, uint32_t offset, size_t size)
{
    struct volume *volume = view->segment->volume;

    if (view->failed || offset + size > view->size)
        return NULL;
    if (offset < view->start || offset + size > view->end) {
        view->start = ALIGN_DOWN(offset, volume->super.block_size);
        view->end = (uint32_t)MIN(view->start + SCRATCH_SIZE, view->size);
        volume->host->yield(volume->host);
        view->failed = !volume_read(volume, REGION_TELEMETRY, view->segment->start + view->start, volume->scratch,
                                    view->end - view->start);
    }
    return view->failed ? NULL : volume->scratch + (offset - view->start);
}

static bool record_at(struct view *view, uint32_t offset, struct record *out)
{
    const uint8_t *record = look(view, offset, RECORD_HEADER_SIZE);

    if (!record || load_le32(record + offsetof(struct header, offset)) != offset)
        return false;
    memcpy(&out->header, record, sizeof out->header);
    record = out->header.body_size <= ROW_SIZE_MAX ? look(view, offset, record_size(out->header.body_size)) : NULL;
    if (!record || out->header.checksum != checksum_of(view->segment, record, out->header.body_size))
        return false;
    out->body = BYTES(record + RECORD_HEADER_SIZE, out->header.body_size);
    return true;
}

/* The first sound record from `offset` on. */
static bool find_record(struct view *view, uint32_t offset, struct record *out)
{
    for (; offset < view->size && !view->failed; offset += RECORD_ALIGNMENT) {
        if (record_at(view, offset, out))
            return true;
    }
    return false;
}

static uint32_t offset_after(const struct view *view, const struct header *header)
{
    uint32_t end = header->offset + (uint32_t)record_size(header->body_size);
    bool ends_block = header->kind == RECORD_PADDING || header->kind == RECORD_SEAL;

    return ends_block ? ALIGN_UP(end, view->segment->volume->super.block_size) : end;
}

/* Looks beyond bytes that are no record. Returns where the next one is, and raises `flushed` by what follows. */
static uint32_t look_past(struct view *view, uint32_t gap, uint32_t *flushed, bool *is_sealed)
{
    uint32_t next = view->size;
    struct record record;

    for (uint32_t offset = gap; find_record(view, offset, &record); offset = offset_after(view, &record.header)) {
        next = MIN(next, record.header.offset);
        *flushed = MAX(*flushed, record.header.flushed);
        *is_sealed |= record.header.kind == RECORD_SEAL;
        if (*flushed > gap)
            break;
    }
    return next;
}

static void report(struct view *view, const struct segment_visitor *visitor, uint32_t offset)
{
    view->damaged_places++;
    if (!visitor->reports_damage)
        return;
    if (!view->failed)
        volume_blame(view->segment->volume, REGION_TELEMETRY, view->segment->start + offset);
    volume_report_damage(view->segment->volume);
}

struct segment_summary segment_read(const struct segment *segment, const struct segment_visitor *visitor)
{
    const struct superblock *super = &segment->volume->super;
    struct view view = {.segment = segment, .size = super->chunk_size};
    struct segment_summary summary = {.end = visitor->start};
    uint32_t flushed = visitor->flushed;
    bool is_sealed = false;

    while (!summary.was_stopped && summary.end < view.size) {
        struct telemetry publish;
        struct record record;
        uint32_t next;

        if (record_at(&view, summary.end, &record)) {
            is_sealed = record.header.kind == RECORD_SEAL;
            if (is_sealed)
                break;
            if (record.header.kind == RECORD_PUBLISH && telemetry_parse(record.body, &publish)) {
                summary.newest_unix_time_ms = MAX(summary.newest_unix_time_ms, publish.unix_time_ms);
                summary.was_stopped = visitor->visit && !visitor->visit(visitor->context, &publish);
            }
            summary.end = offset_after(&view, &record.header);
            continue;
        }

        next = look_past(&view, summary.end, &flushed, &is_sealed);
        if (view.failed || flushed <= summary.end) {
            summary.can_go_on = !view.failed && next == view.size && summary.end % super->block_size == 0;
            if (view.failed || (!is_sealed && !segment->is_newest))
                report(&view, visitor, summary.end);
            break;
        }
        report(&view, visitor, summary.end);
        summary.end = next;
    }
    summary.is_unreadable = view.failed;
    summary.damaged_places = view.damaged_places;
    return summary;
}

struct segment_span segment_read_span(const struct segment *segment)
{
    const struct superblock *super = &segment->volume->super;
    struct view view = {.segment = segment, .size = super->chunk_size};
    struct segment_span span = SPAN_OF_EVERYTHING;
    struct record seal;

    if (record_at(&view, view.size - super->block_size, &seal) && seal.header.kind == RECORD_SEAL &&
        seal.body.size >= sizeof span)
        memcpy(&span, seal.body.data, sizeof span);
    return span;
}
