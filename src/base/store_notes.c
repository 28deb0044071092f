#include "base/store_notes.h"

#define SCAN_HEADER_SIZE      13
#define TELEMETRY_HEADER_SIZE 23

/* A writer over the body of a new note. It has failed if there was no memory. */
static struct writer add_note(struct channel *channel, enum note_type type, size_t size)
{
    struct writer out;

    ASSERT(size <= ROW_SIZE_MAX);
    out = writer_of(channel_add(channel, type, (struct handle){0}, size), size);
    out.failed = !out.data;
    return out;
}

bool store_send_put(struct channel *channel, const struct row *row)
{
    struct writer out = add_note(channel, NOTE_PUT, row_size(row));

    row_write(&out, row);
    return !out.failed;
}

static bool send_range(struct channel *channel, enum note_type type, const struct row_range *range)
{
    struct writer out = add_note(channel, type, row_range_size(range));

    row_range_write(&out, range);
    return !out.failed;
}

bool store_send_delete(struct channel *channel, const struct row_range *range)
{
    return send_range(channel, NOTE_DELETE, range);
}

bool store_send_purge(struct channel *channel, const struct row_range *range)
{
    return send_range(channel, NOTE_PURGE, range);
}

bool store_send_telemetry(struct channel *channel, const struct telemetry *record)
{
    struct writer out = add_note(channel, NOTE_TELEMETRY, telemetry_size(record));

    telemetry_write(&out, record);
    return !out.failed;
}

bool store_send_commit(struct channel *channel, uint64_t group)
{
    struct writer out = add_note(channel, NOTE_COMMIT, sizeof group);

    write_le64(&out, group);
    return !out.failed;
}

bool store_send_scan(struct channel *channel, const struct store_scan *scan)
{
    struct writer out = add_note(channel, NOTE_SCAN, SCAN_HEADER_SIZE + row_range_size(&scan->range));

    write_le64(&out, scan->tag);
    write_le32(&out, scan->max_bytes);
    write_u8(&out, scan->with_messages);
    row_range_write(&out, &scan->range);
    return !out.failed;
}

bool store_scan_parse(struct bytes encoded, struct store_scan *out)
{
    struct reader in = reader_of(encoded);

    out->tag = read_le64(&in);
    out->max_bytes = read_le32(&in);
    out->with_messages = read_u8(&in) != 0;
    return row_range_parse(read_rest(&in), &out->range);
}

struct store_status store_status_of(const struct note *note)
{
    struct store_status status;

    ASSERT(note->type == NOTE_STATUS && note->size == sizeof status);
    memcpy(&status, note->body, sizeof status);
    return status;
}

struct store_scan_end store_scan_end_of(const struct note *note)
{
    struct store_scan_end end;

    ASSERT(note->type == NOTE_SCAN_END && note->size == sizeof end);
    memcpy(&end, note->body, sizeof end);
    return end;
}

size_t telemetry_size(const struct telemetry *record)
{
    return TELEMETRY_HEADER_SIZE + record->identity.size + record->topic.size + record->part.size;
}

void telemetry_write(struct writer *out, const struct telemetry *record)
{
    write_le64(out, (uint64_t)record->unix_time_ms);
    write_le32(out, record->payload_size);
    write_le32(out, record->part_offset);
    write_u8(out, record->qos);
    write_u8(out, record->retain);
    write_u8(out, record->realm);
    write_prefixed16(out, record->identity);
    write_prefixed16(out, record->topic);
    write_bytes(out, record->part);
}

bool telemetry_parse(struct bytes encoded, struct telemetry *out)
{
    struct reader in = reader_of(encoded);

    out->unix_time_ms = (int64_t)read_le64(&in);
    out->payload_size = read_le32(&in);
    out->part_offset = read_le32(&in);
    out->qos = read_u8(&in);
    out->retain = read_u8(&in) != 0;
    out->realm = read_u8(&in);
    out->identity = read_prefixed16(&in);
    out->topic = read_prefixed16(&in);
    out->part = read_rest(&in);
    return !in.failed && out->qos <= 2 && out->realm <= REALM_LAST &&
           (uint64_t)out->part_offset + out->part.size <= out->payload_size;
}
