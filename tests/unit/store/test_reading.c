/* Reading the telemetry log and the database out of a store that is serving. */
#include <stdlib.h>

#include "base/text.h"
#include "store/download.h"
#include "store/history.h"
#include "tests/unit/store/bed.h"

#define RECORD_SIZE         60000
#define RECORDS_PER_SEGMENT 17
#define HOUR_S              3600

static struct model_disk model;
static struct bed bed;
static uint64_t published;

static void begin(void)
{
    struct writer error = writer_of(bed.error, sizeof bed.error);

    model_disk_init(&model, STORE_DISK_SIZE_MIN, 512, 4096);
    bed_init(&bed, &model.disk, child_sandbox_program());
    bed.config.storage.scrub_kib_per_s = 0;
    bed.config.storage.backup_interval_s = 0;
    require(store_format(&bed.host, 1, &error) && bed_boot(&bed));
    published = 0;
}

static void end(void)
{
    bed_clear(&bed);
    model_disk_clear(&model);
}

/* One record an hour. */
static void publish(unsigned count)
{
    while (count-- > 0) {
        bed.fake.env.unix_time_s += HOUR_S;
        bed_publish(&bed, ++published, RECORD_SIZE);
        require(bed_commit(&bed));
    }
}

struct replay {
    struct history_query query;
    uint64_t first;
    uint64_t last;
    uint64_t count;
    uint64_t gaps;
};

static bool step(struct replay *replay, const char *filter)
{
    uint8_t room[sizeof replay->query + 16];
    struct writer out = writer_of(room, sizeof room);
    uint64_t read_before = model.read_bytes;
    struct history_step reply;
    struct reader in;

    write_bytes(&out, BYTES(&replay->query, sizeof replay->query));
    write_format(&out, "%s", filter);
    require(bed_call(&bed, CALL_HISTORY, writer_bytes(&out)) == CALL_OK);
    assert_in_range(model.read_bytes - read_before, 0, 3 * MIB);
    in = reader_of(buffer_bytes(&bed.reply));
    read_copy(&in, &reply, sizeof reply);
    while (in.left > 0) {
        struct telemetry record;
        uint64_t number;

        require(telemetry_parse(read_prefixed32(&in), &record) &&
                text_parse_number(record.topic, 10, UINT64_MAX, &number));
        require(number > replay->last && bytes_equal(record.part, bed_pattern(number, RECORD_SIZE)));
        replay->first = replay->first ?: number;
        replay->last = number;
        replay->count++;
    }
    replay->gaps += reply.gaps;
    replay->query.place = reply.next;
    return !reply.is_last;
}

static struct replay replay_of(const char *filter, int64_t since_ms, int64_t until_ms)
{
    struct replay replay = {.query = {.since_ms = since_ms, .until_ms = until_ms}};

    while (step(&replay, filter))
        continue;
    return replay;
}

TEST(history_gives_what_matches_and_reads_little_else)
{
    int64_t start_ms;
    struct replay replay;

    begin();
    start_ms = bed.fake.env.unix_time_s * MS_PER_S;
    assert_int_equal(replay_of("#", INT64_MIN, INT64_MAX).count, 0);
    publish(10 * RECORDS_PER_SEGMENT);
    assert_int_equal(replay_of("#", INT64_MIN, INT64_MAX).count, published);
    replay = replay_of("77", INT64_MIN, INT64_MAX);
    assert_true(replay.count == 1 && replay.first == 77);

    model.read_bytes = 0;
    replay = replay_of("+", start_ms + INT64_C(100) * HOUR_S * MS_PER_S, start_ms + INT64_C(104) * HOUR_S * MS_PER_S);
    assert_true(replay.first == 100 && replay.last == 103 && replay.count == 4 && replay.gaps == 0);
    assert_in_range(model.read_bytes, 0, 5 * MIB);

    /* The clock is set back to the start, so those hours come twice. */
    bed.fake.env.unix_time_s = start_ms / MS_PER_S;
    publish(3 * RECORDS_PER_SEGMENT);
    assert_int_equal(replay_of("#", start_ms, start_ms + INT64_C(11) * HOUR_S * MS_PER_S).count, 20);
    end();
}

TEST(history_finds_what_was_dated_while_the_clock_was_wrong)
{
    const int64_t error_s = INT64_C(1000) * HOUR_S;
    int64_t start_s;

    begin();
    start_s = bed.fake.env.unix_time_s;
    publish(3);
    bed.fake.env.unix_time_s += error_s;
    publish(2);
    bed.fake.env.unix_time_s -= 2 * error_s;
    publish(1);
    bed.fake.env.unix_time_s += error_s;

    /* The segment is sealed by a store that has not seen those being written. */
    bed_stop(&bed);
    require(bed_boot(&bed));
    publish(3 * RECORDS_PER_SEGMENT);
    assert_int_equal(replay_of("#", (start_s + error_s) * MS_PER_S, INT64_MAX).count, 2);
    assert_int_equal(replay_of("#", INT64_MIN, (start_s - HOUR_S) * MS_PER_S).count, 1);
    end();
}

TEST(history_tells_of_what_the_ring_dropped_or_damage_took_and_it_ends)
{
    struct replay replay = {.query = {.since_ms = INT64_MIN, .until_ms = INT64_MAX}};
    struct store_description disk;

    begin();
    publish(14 * RECORDS_PER_SEGMENT);
    store_describe(bed.store, &disk);
    model_disk_flip_bit(&model, bed_position(&disk, REGION_TELEMETRY, 8 * MIB + 1000));
    require(step(&replay, "#"));
    publish(3 * RECORDS_PER_SEGMENT);
    while (step(&replay, "#"))
        continue;
    assert_int_equal(replay.gaps, 2);
    assert_in_range(replay.last, 14 * RECORDS_PER_SEGMENT, 15 * RECORDS_PER_SEGMENT);
    end();
}

static struct download prepare(int64_t *next_id)
{
    struct download download = {0};

    while (download.size == 0) {
        require(bed_call(&bed, CALL_DOWNLOAD_PREPARE, BYTES(&download, sizeof download)) == CALL_OK);
        memcpy(&download, buffer_data(&bed.reply), sizeof download);
        if (download.size == 0) {
            bed_enqueue(&bed, 1, ++*next_id, 100);
            require(bed_commit(&bed));
            fake_env_advance_ms(&bed.fake, 1);
        }
    }
    return download;
}

static uint8_t *copy;

static bool read_copy_file(struct store_file *file, uint64_t offset, void *to, size_t size)
{
    require(offset + size <= file->size);
    memcpy(to, copy + offset, size);
    return true;
}

TEST(a_download_is_one_moment_of_the_database_while_commits_go_on)
{
    struct writer error = writer_of(bed.error, sizeof bed.error);
    struct download download;
    int64_t id = 0;

    begin();
    while (id < 20)
        bed_enqueue(&bed, 1, ++id, 50000);
    require(bed_commit(&bed));
    download = prepare(&id);
    assert_true(id > 25);

    /* Backups now follow each other closely, and would overwrite it. */
    bed.config.storage.backup_interval_s = 1;
    copy = malloc(download.size);
    for (struct download_piece piece = {download.commits, download.size, 0}; piece.offset < piece.size;
         piece.offset += DOWNLOAD_PIECE_SIZE) {
        require(copy && bed_call(&bed, CALL_DOWNLOAD_READ, BYTES(&piece, sizeof piece)) == CALL_OK);
        bytes_copy(copy + piece.offset, buffer_bytes(&bed.reply));
        bed_enqueue(&bed, 1, ++id, 100);
        require(bed_commit(&bed));
        bed_run_for_s(&bed, 1);
    }

    require(bed_open(&bed, STORE_READ_WRITE));
    require(store_import(bed.store, &(struct store_file){read_copy_file, .size = download.size}, &error) &&
            bed_boot(&bed));
    assert_int_equal(bed_count(&bed, TABLE_QUEUE), 20 + download.commits - 1);
    assert_int_equal(bed_count(&bed, TABLE_MESSAGES), 20 + download.commits - 1);
    free(copy);
    end();
}

TEST(a_copy_that_is_gone_or_a_failing_disk_is_an_error)
{
    struct download download = {0};

    begin();
    assert_int_equal(bed_call(&bed, CALL_DOWNLOAD_READ,
                              BYTES(&((struct download_piece){1, 4096, 0}), sizeof(struct download_piece))),
                     CALL_FAILED);
    model.fails_writes = true;
    assert_int_equal(bed_call(&bed, CALL_DOWNLOAD_PREPARE, BYTES(&download, sizeof download)), CALL_FAILED);
    end();
}
