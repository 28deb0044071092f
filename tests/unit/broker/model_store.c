#include "tests/unit/broker/model_store.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

#define ROWS_MAX (1 << 16)
#define IDS_MAX  (1 << 18)

struct stored {
    struct row row;
    uint8_t encoded[];
};

struct model_store model_store;

static struct {
    struct fake_env fake;
    struct channel from_broker;
    struct channel to_broker;
    struct store_status status;

    struct buffer changes; /* each is its type and its body behind a length */
    struct buffer scans;
    size_t closed_size; /* of the changes */
    uint64_t closed;
    size_t telemetry_offset;

    struct stored *rows[TABLE_COUNT][ROWS_MAX];
    size_t counts[TABLE_COUNT];
    uint32_t holders[IDS_MAX];
    bool was_tampered_with;
    bool was_full;
} model;

static int compare_value(const struct column *column, const struct value *a, const struct value *b)
{
    size_t common = MIN(a->bytes.size, b->bytes.size);
    int order = common > 0 && !column_is_number(column) ? memcmp(a->bytes.data, b->bytes.data, common) : 0;

    if (column_is_number(column))
        return (a->number > b->number) - (a->number < b->number);
    return order != 0 ? order : (a->bytes.size > b->bytes.size) - (a->bytes.size < b->bytes.size);
}

/* How many rows come before the prefix, or also start with it. */
static size_t bound(enum table_id table, const struct value *prefix, unsigned count, bool after)
{
    size_t low = 0;
    size_t high = model.counts[table];

    while (low < high) {
        size_t middle = (low + high) / 2;
        int order = 0;

        for (unsigned i = 0; i < count && order == 0; i++)
            order = compare_value(&row_tables[table].columns[i], &model.rows[table][middle]->row.values[i], &prefix[i]);
        if (order < 0 || (order == 0 && after))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static size_t start_of(const struct row_range *range)
{
    return bound(range->table, range->first.values, range->first.count, range->after_first);
}

static size_t end_of(const struct row_range *range)
{
    return bound(range->table, range->last.values, range->last.count, true);
}

static struct row_range rows_of_message(enum table_id table, int64_t id)
{
    return (struct row_range){table, {1, {{.number = id}}}, .last = {1, {{.number = id}}}};
}

static int64_t held_by(const struct row *row)
{
    int column = row_message_column(&row_tables[row->table]);
    int64_t id = column >= 0 ? row->values[column].number : 0;

    return id > 0 && id < IDS_MAX ? id : 0;
}

/* Returns the message that the row held. */
static int64_t remove_at(enum table_id table, size_t index)
{
    struct stored **rows = model.rows[table];
    int64_t id = held_by(&rows[index]->row);

    free(rows[index]);
    memmove((void *)&rows[index], (void *)&rows[index + 1], (--model.counts[table] - index) * sizeof *rows);
    return id;
}

static void release(int64_t id)
{
    if (id == 0 || --model.holders[id] > 0)
        return;
    for (enum table_id table = 0; table < TABLE_COUNT; table++) {
        struct row_range range = rows_of_message(table, id);

        while (row_tables[table].of_message && start_of(&range) < end_of(&range))
            remove_at(table, start_of(&range));
    }
}

static void put(struct bytes encoded)
{
    struct stored *stored = malloc(sizeof *stored + encoded.size);
    const struct row *row;
    size_t index;
    int64_t replaced = 0;

    require(stored);
    bytes_copy(stored->encoded, encoded);
    require(row_parse(BYTES(stored->encoded, encoded.size), &stored->row));
    row = &stored->row;
    index = bound(row->table, row->values, row_tables[row->table].key_count, false);
    if (index < bound(row->table, row->values, row_tables[row->table].key_count, true))
        replaced = remove_at(row->table, index);

    require(model.counts[row->table] < ROWS_MAX);
    memmove((void *)&model.rows[row->table][index + 1], (void *)&model.rows[row->table][index],
            (model.counts[row->table]++ - index) * sizeof model.rows[0][0]);
    model.rows[row->table][index] = stored;
    model.holders[held_by(row)]++;
    model_store.puts[row->table]++;
    release(replaced);
}

static void delete_range(struct bytes encoded)
{
    struct row_range range;

    require(row_range_parse(encoded, &range));
    while (start_of(&range) < end_of(&range))
        release(remove_at(range.table, end_of(&range) - 1));
}

static void append_telemetry(struct bytes encoded)
{
    struct telemetry record;

    require(telemetry_parse(encoded, &record));
    assert_int_equal(record.part_offset, model.telemetry_offset);
    model.telemetry_offset = (record.part_offset + record.part.size) % MAX(record.payload_size, 1u);
    model_store.telemetry_records += model.telemetry_offset == 0;
    model_store.telemetry_bytes += record.part.size;
}

static void check_messages(void)
{
    for (size_t i = 0; i < model.counts[TABLE_MESSAGES]; i++) {
        int64_t id = model.rows[TABLE_MESSAGES][i]->row.values[MESSAGE_ID].number;

        assert_true(id < IDS_MAX && model.holders[id] > 0);
    }
    for (enum table_id table = 0; table < TABLE_COUNT; table++) {
        for (size_t i = 0; row_message_column(&row_tables[table]) >= 0 && i < model.counts[table]; i++) {
            int64_t id = held_by(&model.rows[table][i]->row);
            struct row_range message = rows_of_message(TABLE_MESSAGES, id);

            assert_true(id == 0 || start_of(&message) < end_of(&message));
        }
    }
}

static void tell(enum note_type type, struct bytes body)
{
    require(channel_send(&model.to_broker, type, (struct handle){0}, body));
}

void model_store_set_state(enum store_state state)
{
    model.status.state = state;
    model_store.has_failed = state == STORE_FAILED;
    model.was_full |= state == STORE_FULL;
    tell(NOTE_STATUS, BYTES(&model.status, sizeof model.status));
}

void model_store_commit(void)
{
    if (model.closed == model.status.committed || model_store.has_failed)
        return;
    for (struct reader in = reader_of(bytes_first(buffer_bytes(&model.changes), model.closed_size)); in.left > 0;) {
        enum note_type type = read_u8(&in);
        struct bytes body = read_prefixed32(&in);

        if (type == NOTE_PUT)
            put(body);
        else if (type == NOTE_TELEMETRY)
            append_telemetry(body);
        else
            delete_range(body);
    }
    if (!model.was_tampered_with)
        check_messages();
    model_store.groups++;
    model_store.largest_group_bytes = MAX(model_store.largest_group_bytes, model.closed_size);
    buffer_consume(&model.changes, model.fake.env.heap, model.closed_size);
    model.closed_size = 0;
    model.status.committed = model.closed;
    model_store_set_state(model.status.state);
}

static size_t tell_row(const struct stored *stored)
{
    tell(NOTE_ROW, BYTES(stored->encoded, row_size(&stored->row)));
    return row_size(&stored->row);
}

static void answer(const struct store_scan *scan)
{
    struct store_scan_end end = {scan->tag, model.status.committed, SCAN_FAILED};
    bool fails = model_store.fails_scans || model_store.has_failed;
    size_t index = start_of(&scan->range);

    for (size_t size = 0; !fails && index < end_of(&scan->range) && size < scan->max_bytes; index++) {
        const struct stored *stored = model.rows[scan->range.table][index];
        struct row_range message = rows_of_message(TABLE_MESSAGES, held_by(&stored->row));

        if (scan->with_messages && start_of(&message) < end_of(&message))
            size += tell_row(model.rows[TABLE_MESSAGES][start_of(&message)]);
        size += tell_row(stored);
    }
    if (!fails)
        end.result = index < end_of(&scan->range) ? SCAN_PARTIAL : SCAN_COMPLETE;
    tell(NOTE_SCAN_END, BYTES(&end, sizeof end));
}

static void keep(struct buffer *buffer, const struct note *note)
{
    size_t size = 1 + sizeof note->size + note->size;
    struct writer out = writer_of(buffer_extend(buffer, model.fake.env.heap, size), size);

    require(out.data);
    write_u8(&out, (uint8_t)note->type);
    write_be32(&out, note->size);
    write_bytes(&out, note_body(note));
}

static void close_group(uint64_t group)
{
    assert_true(group > model.closed);
    assert_true(model.closed == model.status.committed || model.was_full);
    model.closed = group;
    model.closed_size = buffer_size(&model.changes);
}

bool model_store_turn(void)
{
    channel_flush(&model.from_broker);
    for (const struct note *note; (note = channel_receive(&model.from_broker));) {
        if (note->type == NOTE_COMMIT)
            close_group(load_le64(note->body));
        else
            keep(note->type == NOTE_SCAN ? &model.scans : &model.changes, note);
    }
    if (!model_store.holds_commits)
        model_store_commit();
    if (!model_store.holds_scans) {
        for (struct reader in = reader_of(buffer_bytes(&model.scans)); read_u8(&in) == NOTE_SCAN;) {
            struct store_scan scan;

            require(store_scan_parse(read_prefixed32(&in), &scan));
            answer(&scan);
        }
        buffer_clear(&model.scans, model.fake.env.heap);
    }
    return channel_flush(&model.to_broker) || channel_has_backlog(&model.from_broker);
}

const struct note *model_store_next_note(void)
{
    channel_flush(&model.to_broker);
    return channel_receive(&model.to_broker);
}

void model_store_start(void)
{
    memset(&model_store, 0, sizeof model_store);
    memset(model.counts, 0, sizeof model.counts);
    memset(model.holders, 0, sizeof model.holders);
    model.was_tampered_with = false;
    model.was_full = false;
    fake_env_init(&model.fake, 3);
}

struct channel *model_store_boot(struct heap *heap)
{
    model.from_broker = (struct channel){0};
    model.to_broker = (struct channel){0};
    model.changes = model.scans = (struct buffer){0};
    model.closed = model.closed_size = model.telemetry_offset = 0;
    channel_init_producer(&model.from_broker, heap);
    channel_init_consumer(&model.from_broker, heap);
    channel_init_producer(&model.to_broker, model.fake.env.heap);
    channel_init_consumer(&model.to_broker, model.fake.env.heap);

    model.status = (struct store_status){.database_capacity_bytes = 1024 * MIB};
    model_store_set_state(STORE_READY);
    return &model.from_broker;
}

void model_store_cut_power(void)
{
    channel_clear(&model.from_broker);
    channel_clear(&model.to_broker);
    buffer_clear(&model.changes, model.fake.env.heap);
    buffer_clear(&model.scans, model.fake.env.heap);
}

void model_store_stop(void)
{
    for (enum table_id table = 0; table < TABLE_COUNT; table++) {
        while (model.counts[table] > 0)
            remove_at(table, model.counts[table] - 1);
    }
}

size_t model_store_count(enum table_id table)
{
    return model.counts[table];
}

void model_store_put(struct row row)
{
    struct writer out = writer_of(malloc(row_size(&row)), row_size(&row));

    require(out.data);
    row_write(&out, &row);
    put(writer_bytes(&out));
    free(out.data);
    model.was_tampered_with = true;
}

struct row model_store_row(enum table_id table, size_t index)
{
    require(index < model.counts[table]);
    return model.rows[table][index]->row;
}
