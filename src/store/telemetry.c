#include "store/telemetry.h"

_Static_assert(ROW_SIZE_MAX + 2 * (RECORD_HEADER_SIZE + BLOCK_SIZE_MAX) <= SCRATCH_SIZE, "any record can be staged");

static struct segment newest(struct telemetry_log *log)
{
    return segment_at(log->volume, log->volume->super.ring.count - 1);
}

static uint32_t seal_offset(const struct telemetry_log *log)
{
    return log->volume->super.chunk_size - log->volume->super.block_size;
}

/* A record always leaves room for the padding that ends its batch. */
static bool fits(const struct telemetry_log *log, size_t size)
{
    return log->can_go_on && log->written + log->staged + size + RECORD_HEADER_SIZE <= seal_offset(log);
}

static void stage(struct telemetry_log *log, enum record_kind kind, struct bytes body)
{
    struct segment segment = newest(log);
    uint8_t *record = log->volume->scratch + log->staged;
    size_t end = log->staged + record_size(body.size);

    if (kind != RECORD_PUBLISH)
        end = ALIGN_UP(end, log->volume->super.block_size);
    memset(record + RECORD_HEADER_SIZE + body.size, 0, end - log->staged - RECORD_HEADER_SIZE - body.size);
    bytes_copy(record + RECORD_HEADER_SIZE, body);
    segment_finish_record(&segment, record, kind, log->written + (uint32_t)log->staged, body.size, log->flushed);
    log->staged = end;
}

static bool write_whole_blocks(struct telemetry_log *log)
{
    struct volume *volume = log->volume;
    size_t size = ALIGN_DOWN(log->staged, volume->super.block_size);

    if (!volume_write(volume, REGION_TELEMETRY, newest(log).start + log->written, volume->scratch, size))
        return false;
    log->written += (uint32_t)size;
    log->staged -= size;
    memmove(volume->scratch, volume->scratch + size, log->staged);
    return true;
}

bool telemetry_write_batch(struct telemetry_log *log)
{
    if (log->staged == 0)
        return true;
    stage(log, RECORD_PADDING, NO_BYTES);
    return write_whole_blocks(log);
}

void telemetry_settle(struct telemetry_log *log)
{
    log->lacks_voucher |= log->unsettled > 0;
    log->unsettled = 0;
    log->flushed = log->written;
}

void telemetry_rewind(struct telemetry_log *log)
{
    log->unsettled = 0;
    log->staged = 0;
    log->written = log->flushed;
}

static bool seal(struct telemetry_log *log)
{
    if (!telemetry_write_batch(log) || !volume_flush(log->volume))
        return false;
    telemetry_settle(log);
    log->can_go_on = false;
    log->written = seal_offset(log);
    stage(log, RECORD_SEAL, BYTES(&log->span, sizeof log->span));
    return write_whole_blocks(log);
}

static void drop_first(struct superblock_ring *ring)
{
    ring->first_sequence++;
    ring->first_slot = ring->first_slot + 1 < ring->wrap ? ring->first_slot + 1 : 0;
    ring->count--;
}

static bool begin_segment(struct telemetry_log *log)
{
    struct superblock next = log->volume->super;
    struct superblock_ring *ring = &next.ring;

    if (ring->count > 0 && !seal(log))
        return false;

    /* Slots that the disk has gained join the ring at a moment when it does not go round. */
    if (ring->first_slot + ring->count <= ring->wrap)
        ring->wrap = next.stripes * next.telemetry_shares;
    if (ring->count == ring->wrap)
        drop_first(ring);
    ring->count++;
    if (!volume_save(log->volume, next))
        return false;

    log->can_go_on = true;
    log->lacks_voucher = false;
    log->flushed = 0;
    log->written = 0;
    log->span = SPAN_OF_NOTHING;
    return true;
}

static bool widen_span(void *context, const struct telemetry *record)
{
    struct segment_span *span = context;

    span->earliest_ms = MIN(span->earliest_ms, record->unix_time_ms);
    span->latest_ms = MAX(span->latest_ms, record->unix_time_ms);
    return true;
}

static void find_end(struct telemetry_log *log)
{
    struct segment_summary summary = {0};

    log->span = SPAN_OF_NOTHING;
    if (log->volume->super.ring.count > 0) {
        struct segment segment = newest(log);

        summary = segment_read(&segment, &(struct segment_visitor){widen_span, &log->span, .reports_damage = true});
    }
    if (summary.damaged_places > 0) /* A later reading may get further. */
        log->span = SPAN_OF_EVERYTHING;
    log->end_is_known = true;
    log->can_go_on = summary.can_go_on;
    log->flushed = summary.end;
    log->written = summary.end;
}

bool telemetry_append(struct telemetry_log *log, struct bytes record)
{
    size_t size = record_size(record.size);
    struct telemetry publish;

    if (!log->end_is_known) {
        if (!volume_flush(log->volume))
            return false;
        find_end(log);
    }
    if (!fits(log, size) && !begin_segment(log))
        return false;
    if (log->staged + size + RECORD_HEADER_SIZE > SCRATCH_SIZE && !write_whole_blocks(log))
        return false;
    stage(log, RECORD_PUBLISH, record);
    if (telemetry_parse(record, &publish))
        widen_span(&log->span, &publish);
    log->unsettled++;
    return true;
}

bool telemetry_vouch(struct telemetry_log *log)
{
    bool done = true;

    if (!log->lacks_voucher)
        return true;
    if (fits(log, 0)) {
        stage(log, RECORD_PADDING, NO_BYTES);
        done = write_whole_blocks(log);
    } else {
        done = seal(log);
    }
    done = done && volume_flush(log->volume);
    if (done && log->can_go_on)
        telemetry_settle(log);
    telemetry_rewind(log);
    log->lacks_voucher = !done;
    return done;
}

/* A date that no record of the oldest segment is after. If that cannot be read, the next one's will do. */
static int64_t date_oldest(struct volume *volume)
{
    for (uint32_t index = 0; index < MIN(volume->super.ring.count, 2u); index++) {
        struct segment segment = segment_at(volume, index);
        struct segment_summary summary = segment_read(&segment, &(struct segment_visitor){0});

        if (index == 0 ? !summary.is_unreadable : summary.newest_unix_time_ms > 0)
            return summary.newest_unix_time_ms;
    }
    return volume->host->env->unix_time_s * MS_PER_S;
}

bool telemetry_oldest_is_before(struct telemetry_log *log, int64_t unix_time_ms)
{
    struct segment oldest;

    if (log->volume->super.ring.count == 0)
        return false;
    oldest = segment_at(log->volume, 0);
    if (log->dated_sequence == oldest.sequence + 1 && log->dated_unix_time_ms >= unix_time_ms)
        return false;

    /* It may have been appended to since it was dated. */
    log->dated_sequence = oldest.sequence + 1;
    log->dated_unix_time_ms = date_oldest(log->volume);
    return log->dated_unix_time_ms < unix_time_ms;
}

bool telemetry_drop_oldest(struct telemetry_log *log, bool discard)
{
    struct volume *volume = log->volume;
    struct segment oldest = segment_at(volume, 0);
    struct superblock next = volume->super;

    /* Even a save that fails may have dropped it. */
    if (oldest.is_newest) {
        log->can_go_on = false;
        log->lacks_voucher = false;
    }
    drop_first(&next.ring);
    if (!volume_save(volume, next))
        return false;

    /* A discard is only advice, so one that fails costs nothing but the space. */
    if (discard && volume->disk->discard)
        volume->disk->discard(volume->disk, volume_position(volume, REGION_TELEMETRY, oldest.start), next.chunk_size);
    return true;
}

bool telemetry_read_segment(struct telemetry_log *log, uint32_t index,
                            bool (*visit)(void *context, const struct telemetry *record), void *context)
{
    struct segment segment = segment_at(log->volume, index);
    struct segment_visitor visitor = {visit, context, true, .flushed = segment.is_newest ? log->flushed : 0};

    return !segment_read(&segment, &visitor).was_stopped;
}
