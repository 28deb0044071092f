#include "tests/unit/store/bed.h"

#include <stdio.h>

#include "base/text.h"

#define PATTERN_SHIFTS 4093
#define TURNS_MAX      1000000

__asm__(".pushsection .rodata.faulty, \"a\"\n"
        "faulty_program: .incbin \"build/linux-test-worker\"\n"
        "faulty_program_end:\n"
        ".popsection");

extern const uint8_t faulty_program[] __attribute__((visibility("hidden")));
extern const uint8_t faulty_program_end[] __attribute__((visibility("hidden")));

struct bytes bed_faulty_program(void)
{
    return BYTES(faulty_program, (uintptr_t)faulty_program_end - (uintptr_t)faulty_program);
}

static void do_nothing(struct store_host *host)
{
    (void)host;
}

/* A store that waits for memory finds some, since the fake heap fails only once. One that waits for work stops. */
static bool stop_when_idle(struct store_host *host, struct instant deadline)
{
    return instant_us_between(host->env->now, deadline) <= 10 * US_PER_MS;
}

static void take_answers(struct store_host *host)
{
    struct bed *bed = CONTAINER_OF(host, struct bed, host);
    struct heap *heap = bed->fake.env.heap;
    size_t fail_in = bed->fake.heap.fail_in;

    bed->fake.heap.fail_in = 0;
    for (struct note *note; (note = channel_receive(&bed->from_store));) {
        uint8_t size[sizeof(uint32_t)];

        store_be32(size, note->size);
        if (note->type == NOTE_STATUS)
            bed->status = store_status_of(note);
        else if (note->type == NOTE_SCAN_END)
            bed->scan_end = store_scan_end_of(note);
        else if (note->type == NOTE_REPLY)
            store_line_take_reply(&bed->line, note);
        else
            require(note->type == NOTE_ROW && buffer_append(&bed->rows, heap, BYTES(size, sizeof size)) &&
                    buffer_append(&bed->rows, heap, note_body(note)));
    }
    bed->fake.heap.fail_in = fail_in;
}

void bed_init(struct bed *bed, struct disk *disk, struct bytes program)
{
    static uint64_t seed;
    struct writer error = writer_of(bed->error, sizeof bed->error);

    memset(bed, 0, sizeof *bed);
    fake_env_init(&bed->fake, ++seed);
    config_set_defaults(&bed->config);
    require(child_sandbox_open(&bed->child, program, sandbox_heap_size(0), &error));
    bed->host =
        (struct store_host){&bed->fake.env, disk, &bed->child.sandbox, do_nothing, stop_when_idle, take_answers};
    channel_init_producer(&bed->to_store, bed->fake.env.heap);
    channel_init_consumer(&bed->from_store, bed->fake.env.heap);
    store_line_init(&bed->line, &bed->to_store);
}

void bed_close(struct bed *bed)
{
    if (bed->store)
        store_close(bed->store);
    channel_clear(&bed->to_store);
    channel_clear(&bed->from_store);
    buffer_clear(&bed->rows, bed->fake.env.heap);
    buffer_clear(&bed->reply, bed->fake.env.heap);
    store_call_cancel(&bed->call);
    bed->store = NULL;
    bed->group = 0;
    bed->status = (struct store_status){0};
}

void bed_clear(struct bed *bed)
{
    bed_close(bed);
    child_sandbox_close(&bed->child);
    assert_int_equal(bed->fake.heap.used, 0);
}

bool bed_open(struct bed *bed, enum store_mode mode)
{
    struct writer error = writer_of(bed->error, sizeof bed->error);

    bed_close(bed);
    bed->store = store_open(&bed->host, mode, &error);
    writer_string(&error);
    return bed->store != NULL;
}

bool bed_boot(struct bed *bed)
{
    if (!bed_open(bed, STORE_SERVE))
        return false;
    store_attach(bed->store, &bed->config, &bed->to_store, &bed->from_store);
    bed_run(bed);
    return bed->status.state == STORE_READY || bed->status.state == STORE_FULL;
}

void bed_stop(struct bed *bed)
{
    channel_flush(&bed->to_store);
    store_serve(bed->store);
    bed_close(bed);
}

static void run_until(struct bed *bed, struct instant end)
{
    struct env *env = &bed->fake.env;

    for (int turns = 0;; turns++) {
        struct instant next;

        require(turns < TURNS_MAX);
        channel_flush(&bed->to_store);
        next = store_turn(bed->store);
        if (channel_has_backlog(&bed->to_store) || instant_reached(next, env->now))
            continue;
        if (instant_reached(end, env->now))
            return;
        next = instant_earlier(next, end);
        env->unix_time_s += (int64_t)(next.us / US_PER_S - env->now.us / US_PER_S);
        env->now = next;
    }
}

void bed_run(struct bed *bed)
{
    run_until(bed, bed->fake.env.now);
}

void bed_run_for_s(struct bed *bed, unsigned seconds)
{
    run_until(bed, instant_plus_s(bed->fake.env.now, seconds));
}

void bed_put(struct bed *bed, struct row row)
{
    require(store_send_put(&bed->to_store, &row));
}

void bed_delete(struct bed *bed, struct row_range range)
{
    require(store_send_delete(&bed->to_store, &range));
}

bool bed_commit(struct bed *bed)
{
    require(store_send_commit(&bed->to_store, ++bed->group));
    bed_run(bed);
    return bed->status.committed == bed->group;
}

enum scan_result bed_scan(struct bed *bed, struct store_scan scan)
{
    scan.tag = bed->scan_end.tag + 1;
    buffer_clear(&bed->rows, bed->fake.env.heap);
    require(store_send_scan(&bed->to_store, &scan));
    bed_run(bed);
    require(bed->scan_end.tag == scan.tag);
    return (enum scan_result)bed->scan_end.result;
}

static void keep_reply(struct store_call *call, enum call_result result, struct bytes reply)
{
    struct bed *bed = CONTAINER_OF(call, struct bed, call);

    bed->call_result = result;
    buffer_clear(&bed->reply, bed->fake.env.heap);
    require(buffer_append(&bed->reply, bed->fake.env.heap, reply));
}

enum call_result bed_call(struct bed *bed, enum call_kind kind, struct bytes request)
{
    bed->call.done = keep_reply;
    require(store_call(&bed->line, &bed->call, kind, request));
    bed_run(bed);
    require(!store_call_is_pending(&bed->call));
    return bed->call_result;
}

bool bed_next_row(struct reader *rows, struct row *row)
{
    return rows->left > 0 && row_parse(read_prefixed32(rows), row);
}

uint64_t bed_count(struct bed *bed, enum table_id table)
{
    struct store_scan scan = {.max_bytes = UINT32_MAX, .range.table = table};
    enum scan_result result;
    uint64_t count = 0;

    do {
        struct row row;

        result = bed_scan(bed, scan);
        for (struct reader rows = reader_of(buffer_bytes(&bed->rows)); bed_next_row(&rows, &row); count++)
            memcpy(scan.range.first.values, row.values, sizeof scan.range.first.values);
        scan.range.first.count = row_tables[table].key_count;
        scan.range.after_first = true;
    } while (result == SCAN_PARTIAL);
    return result == SCAN_COMPLETE ? count : UINT64_MAX;
}

struct bytes bed_pattern(uint64_t seed, size_t size)
{
    static uint8_t noise[ROW_PART_SIZE + PATTERN_SHIFTS];

    for (uint32_t i = 0, state = 1; noise[sizeof noise - 1] == 0; i++) {
        state = state * 1664525 + 1013904223;
        noise[i] = (uint8_t)(state >> 24) | 1;
    }
    return BYTES(noise + seed % PATTERN_SHIFTS, size);
}

void bed_enqueue(struct bed *bed, int64_t session, int64_t id, size_t size)
{
    bed_put(bed, (struct row){TABLE_MESSAGES,
                              {[MESSAGE_ID] = NUMBER(id),
                               [MESSAGE_TOPIC] = TEXT("a/topic"),
                               [MESSAGE_CONTENT] = {.bytes = bed_pattern((uint64_t)id, size)}}});
    bed_put(bed, (struct row){
                     TABLE_QUEUE,
                     {[QUEUE_SESSION] = NUMBER(session), [QUEUE_POSITION] = NUMBER(id), [QUEUE_MESSAGE] = NUMBER(id)}});
}

struct row_range bed_queue_range(int64_t session, int64_t first, int64_t last)
{
    return (struct row_range){
        TABLE_QUEUE, {2, {NUMBER(session), NUMBER(first)}}, .last = {2, {NUMBER(session), NUMBER(last)}}};
}

void bed_publish(struct bed *bed, uint64_t number, size_t size)
{
    char topic[24];
    struct telemetry record = {
        .unix_time_ms = bed->fake.env.unix_time_s * MS_PER_S,
        .identity = BYTES_OF("device-1"),
        .topic = BYTES(topic, (size_t)snprintf(topic, sizeof topic, "%llu", (unsigned long long)number)),
        .payload_size = (uint32_t)size,
        .part = bed_pattern(number, size),
    };

    require(store_send_telemetry(&bed->to_store, &record));
}

uint64_t bed_position(const struct store_description *disk, enum region region, uint64_t offset)
{
    uint64_t shares = region == REGION_TELEMETRY ? disk->telemetry_shares : 1;
    uint64_t index = offset / disk->chunk_size;
    uint64_t chunk = 7 + index / shares * (4 + disk->telemetry_shares) + region + index % shares;

    return disk->partition_offset + chunk * disk->chunk_size + offset % disk->chunk_size;
}

static bool note_record(void *context, const struct telemetry *record)
{
    struct bed_history *history = context;
    uint64_t number = 0;

    history->is_wrong |= !text_parse_number(record->topic, 10, UINT64_MAX, &number) || number <= history->last ||
                         !bytes_equal(record->part, bed_pattern(number, record->payload_size));
    if (history->count++ == 0)
        history->first = number;
    history->last = number;
    return true;
}

struct bed_history bed_walk(struct bed *bed)
{
    struct bed_history history = {0};

    history.damage = store_walk_telemetry(bed->store, note_record, &history);
    return history;
}
