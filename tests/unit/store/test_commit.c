/* Rows, groups and scans through a real worker, on a disk that works, fills up, or gives errors. */
#include "tests/unit/store/bed.h"

static struct model_disk model;
static struct bed bed;

static void begin(void)
{
    model_disk_init(&model, STORE_DISK_SIZE_MIN, 512, 4096);
    bed_init(&bed, &model.disk, child_sandbox_program());
    require(bed_boot(&bed));
}

static void end(void)
{
    require(bed_open(&bed, STORE_READ_ONLY));
    assert_int_equal(store_verify(bed.store), 0);
    bed_clear(&bed);
    model_disk_clear(&model);
}

static void reboot(void)
{
    bed_close(&bed);
    model_disk_cut_power(&model, 0);
    require(bed_boot(&bed));
}

static struct row_range whole_queue(int64_t session)
{
    return (struct row_range){TABLE_QUEUE, {1, {NUMBER(session)}}, .last = {1, {NUMBER(session)}}};
}

static void hold(int64_t session, int64_t position, int64_t message)
{
    bed_put(&bed, (struct row){TABLE_QUEUE,
                               {[QUEUE_SESSION] = NUMBER(session),
                                [QUEUE_POSITION] = NUMBER(position),
                                [QUEUE_MESSAGE] = NUMBER(message)}});
}

static void retain(struct bytes topic, int64_t message)
{
    bed_put(&bed,
            (struct row){TABLE_RETAINED, {[RETAINED_TOPIC] = {.bytes = topic}, [RETAINED_MESSAGE] = NUMBER(message)}});
}

TEST(a_row_of_every_table_comes_back_as_it_was_put)
{
    begin();
    for (enum table_id table = 0; table < TABLE_COUNT; table++) {
        struct row row = {.table = table};
        uint8_t encoded[4 * KIB];
        struct writer out = writer_of(encoded, sizeof encoded);
        struct reader rows;

        for (unsigned i = 0; i < ROW_COLUMNS_MAX; i++)
            row.values[i] = (struct value){i % 2 ? INT64_MIN + i : INT64_MAX - i, BYTES("\0\xff text", i % 8)};
        row_write(&out, &row);
        bed_put(&bed, row);
        bed_put(&bed, row);
        require(bed_commit(&bed));

        reboot();
        assert_int_equal(bed_scan(&bed, (struct store_scan){.max_bytes = 1, .range.table = table}), SCAN_COMPLETE);
        rows = reader_of(buffer_bytes(&bed.rows));
        assert_bytes_equal(read_prefixed32(&rows), writer_bytes(&out));
        assert_true(reader_finished(&rows));
    }
    end();
}

TEST(groups_that_wait_together_share_one_write_and_one_flush)
{
    uint64_t flushes;
    uint64_t writes;

    begin();
    bed_publish(&bed, 1, 10);
    bed_enqueue(&bed, 1, 1, 10);
    require(bed_commit(&bed));

    flushes = model.flushes;
    writes = model.writes;
    for (int id = 2; id < 200; id++) {
        bed_enqueue(&bed, id % 7, id, 64);
        bed_publish(&bed, (uint64_t)id, 64);
        require(store_send_commit(&bed.to_store, ++bed.group));
    }
    require(bed_commit(&bed));
    assert_int_equal(model.flushes - flushes, 1);
    assert_int_equal(model.writes - writes, 2); /* the WAL and the telemetry log */

    require(bed_commit(&bed));
    assert_int_equal(model.flushes - flushes, 1);
    end();
}

TEST(a_group_that_is_not_closed_is_not_stored)
{
    begin();
    bed_enqueue(&bed, 1, 1, 10);
    require(store_send_commit(&bed.to_store, ++bed.group));
    bed_enqueue(&bed, 1, 2, 10);
    assert_int_equal(bed_count(&bed, TABLE_QUEUE), 1);
    assert_int_equal(bed.scan_end.committed, 1);
    bed_stop(&bed);
    reboot();
    assert_int_equal(bed_count(&bed, TABLE_QUEUE), 1);
    end();
}

TEST(a_queue_larger_than_the_workers_heap_is_paged_in_order_with_its_messages)
{
    enum {
        COUNT = 4000,
        SIZE = 2000
    };
    struct store_scan scan = {.max_bytes = 100 * KIB, .with_messages = true, .range = whole_queue(2)};
    enum scan_result result;
    int64_t next = 1;

    begin();
    bed_enqueue(&bed, 1, COUNT + 1, SIZE);
    bed_enqueue(&bed, 3, COUNT + 2, SIZE);
    for (int id = 1; id <= COUNT; id++) {
        bed_enqueue(&bed, 2, id, SIZE);
        require(id % 1000 != 0 || bed_commit(&bed));
    }
    reboot();

    do {
        struct reader rows;
        struct row message;
        struct row entry;

        result = bed_scan(&bed, scan);
        assert_in_range(buffer_size(&bed.rows), 1, scan.max_bytes + 2 * SIZE);
        for (rows = reader_of(buffer_bytes(&bed.rows)); bed_next_row(&rows, &message); next++) {
            require(bed_next_row(&rows, &entry));
            assert_int_equal(entry.values[QUEUE_POSITION].number, next);
            assert_bytes_equal(message.values[MESSAGE_CONTENT].bytes, bed_pattern((uint64_t)next, SIZE));
        }
        scan.range.first = (struct key_prefix){2, {NUMBER(2), NUMBER(next - 1)}};
        scan.range.after_first = true;
    } while (result == SCAN_PARTIAL);
    assert_int_equal(next, COUNT + 1);
    end();
}

TEST(a_message_and_its_parts_go_with_their_last_holder)
{
    begin();
    bed_enqueue(&bed, 1, 1, ROW_PART_SIZE);
    for (size_t part = 1; part <= 40; part++)
        bed_put(&bed,
                (struct row){TABLE_PARTS, {NUMBER(1), NUMBER(part), {.bytes = bed_pattern(part, ROW_PART_SIZE)}}});
    hold(2, 1, 1);
    retain(BYTES_OF("a"), 1);
    require(bed_commit(&bed));

    bed_delete(&bed, bed_queue_range(1, 1, 1));
    hold(2, 1, 0);
    retain(BYTES_OF("a"), 1);
    require(bed_commit(&bed));
    assert_int_equal(bed_count(&bed, TABLE_PARTS), 40);

    retain(BYTES_OF("a"), 2);
    require(bed_commit(&bed));
    assert_int_equal(bed_count(&bed, TABLE_MESSAGES) + bed_count(&bed, TABLE_PARTS), 0);
    assert_in_range(bed.status.database_used_bytes, 1, 200 * KIB);
    end();
}

TEST(the_longest_rows_fit_the_smallest_heap)
{
    static char topic[UINT16_MAX];
    struct bytes long_topic = BYTES(topic, sizeof topic);
    struct store_scan scan = {.max_bytes = UINT32_MAX, .with_messages = true, .range.table = TABLE_RETAINED};

    begin();
    memset(topic, 't', sizeof topic);
    for (int id = 1; id <= 30; id++) {
        topic[sizeof topic - 1] = (char)id;
        bed_put(&bed, (struct row){TABLE_MESSAGES,
                                   {[MESSAGE_ID] = NUMBER(id),
                                    [MESSAGE_TOPIC] = {.bytes = long_topic},
                                    [MESSAGE_CONTENT] = {.bytes = bed_pattern(0, ROW_PART_SIZE)}}});
        retain(long_topic, id);
    }
    require(bed_commit(&bed));
    assert_int_equal(bed_scan(&bed, scan), SCAN_PARTIAL);
    scan.range.first = (struct key_prefix){1, {{.bytes = long_topic}}};
    scan.range.last = scan.range.first;
    assert_int_equal(bed_scan(&bed, scan), SCAN_COMPLETE);
    assert_true(buffer_size(&bed.rows) > 2 * sizeof topic + ROW_PART_SIZE);

    bed_delete(&bed, (struct row_range){.table = TABLE_RETAINED});
    require(bed_commit(&bed));
    assert_int_equal(bed_count(&bed, TABLE_MESSAGES), 0);
    assert_int_equal(bed.status.worker_restarts, 0);
    end();
}

TEST(a_purge_goes_on_after_a_power_cut)
{
    struct row_range range = whole_queue(1);

    begin();
    for (int id = 1; id <= 10000; id++)
        bed_enqueue(&bed, id % 100 ? 1 : 2, id, 8);
    require(bed_commit(&bed));

    require(store_send_purge(&bed.to_store, &range) && store_send_commit(&bed.to_store, ++bed.group));
    channel_flush(&bed.to_store);
    store_turn(bed.store);
    assert_int_equal(bed.status.committed, bed.group);
    assert_true(bed.status.database_used_bytes > 400 * KIB);

    reboot();
    assert_int_equal(bed_count(&bed, TABLE_QUEUE), 100);
    assert_int_equal(bed_count(&bed, TABLE_MESSAGES), 100);
    end();
}

/* Returns the id of the first message of the group that did not fit. */
static int64_t fill_up(int64_t per_group)
{
    bool was_warned = false;

    for (int64_t id = 1;; id += per_group) {
        for (int64_t i = 0; i < per_group; i++)
            bed_enqueue(&bed, 1, id + i, ROW_PART_SIZE);
        if (!bed_commit(&bed)) {
            assert_int_equal(bed.status.state, STORE_FULL);
            assert_true(was_warned || per_group > 10);
            return id;
        }
        was_warned = bed.status.state == STORE_FULL;
    }
}

TEST(a_full_disk_withholds_the_commit_until_deletions_make_room)
{
    static const int64_t group_sizes[] = {5, 80}; /* the second cannot be held even for a moment */

    for (size_t i = 0; i < ARRAY_SIZE(group_sizes); i++) {
        int64_t stuck;

        begin();
        stuck = fill_up(group_sizes[i]);
        bed_run_for_s(&bed, 3);
        assert_int_equal(bed.status.committed, bed.group - 1);
        assert_int_equal(bed_count(&bed, TABLE_QUEUE), stuck - 1);

        bed_delete(&bed, bed_queue_range(1, 1, 100));
        require(bed_commit(&bed));
        assert_int_equal(bed.status.state, STORE_READY);
        reboot();
        assert_int_equal(bed_count(&bed, TABLE_MESSAGES), stuck - 1 + group_sizes[i] - 100);
        end();
    }
}

TEST(a_full_disk_that_is_enlarged_commits_what_waited)
{
    uint64_t capacity;
    int64_t stuck;

    begin();
    stuck = fill_up(20);
    capacity = bed.status.database_capacity_bytes;
    model.size += 100 * MIB + 512;
    bed_run_for_s(&bed, 2);
    assert_int_equal(bed.status.committed, bed.group);
    assert_int_equal(bed.status.state, STORE_READY);
    assert_int_equal(bed.status.database_capacity_bytes, capacity + 16 * MIB);
    reboot();
    assert_int_equal(bed_count(&bed, TABLE_QUEUE), stuck + 19);
    end();
}

TEST(io_errors_withhold_the_commit_and_service_resumes)
{
    bool *const faults[] = {&model.fails_writes, &model.fails_flushes};
    struct bed_history history;

    begin();
    for (int id = 1; id <= 24; id++) {
        *faults[id % 2] = true;
        bed_enqueue(&bed, 1, id, 9000);
        bed_publish(&bed, (uint64_t)id, ROW_PART_SIZE);
        assert_false(bed_commit(&bed));
        bed_run_for_s(&bed, id == 1 ? 10 : 1);
        assert_int_equal(bed.status.state, STORE_FAILING);
        assert_int_equal(bed.status.committed, bed.group - 1);

        *faults[id % 2] = false;
        bed_run_for_s(&bed, 1);
        assert_int_equal(bed.status.state, STORE_READY);
        assert_int_equal(bed.status.committed, bed.group);
    }
    assert_int_equal(bed.status.worker_restarts, 0);
    reboot();
    assert_int_equal(bed_count(&bed, TABLE_MESSAGES), 24);

    require(bed_open(&bed, STORE_READ_ONLY));
    history = bed_walk(&bed);
    assert_false(history.is_wrong);
    assert_int_equal(history.count, 24);
    end();
}

TEST(a_disk_that_cannot_be_read_is_not_taken_for_damaged)
{
    begin();
    bed_enqueue(&bed, 1, 1, 10);
    require(bed_commit(&bed) && bed_open(&bed, STORE_SERVE));

    model.fails_reads = true;
    store_attach(bed.store, &bed.config, &bed.to_store, &bed.from_store);
    bed_run_for_s(&bed, 3);
    assert_int_equal(bed.status.state, STORE_FAILING);
    model.fails_reads = false;
    bed_run_for_s(&bed, 1);
    assert_int_equal(bed_count(&bed, TABLE_QUEUE), 1);
    end();
}

TEST(a_scan_that_keeps_meeting_a_bad_sector_fails_and_the_next_is_served)
{
    struct store_description disk;

    begin();
    bed_enqueue(&bed, 1, 1, ROW_PART_SIZE);
    require(bed_commit(&bed) && bed_boot(&bed));
    bed_put(&bed, (struct row){TABLE_COUNTERS, {TEXT("starts a new WAL"), NUMBER(1)}});
    require(bed_commit(&bed));
    store_describe(bed.store, &disk);
    model.bad_offset = bed_position(&disk, REGION_DATABASE, bed.status.database_used_bytes - 1);

    require(store_send_scan(&bed.to_store, &(struct store_scan){.tag = 7, .range.table = TABLE_MESSAGES}));
    bed_run_for_s(&bed, 5);
    assert_int_equal(bed.scan_end.tag, 7);
    assert_int_equal(bed.scan_end.result, SCAN_FAILED);
    assert_int_equal(bed_count(&bed, TABLE_QUEUE), 1);
    model.bad_offset = 0;
    end();
}

TEST(no_failed_allocation_loses_a_note)
{
    begin();
    for (int id = 1; id <= 8; id++) {
        bed_enqueue(&bed, 1, id, ROW_PART_SIZE);
        require(store_send_commit(&bed.to_store, ++bed.group));
        require(
            store_send_scan(&bed.to_store, &(struct store_scan){(uint64_t)id, 1, true, bed_queue_range(1, id, id)}));
        buffer_clear(&bed.rows, bed.fake.env.heap);
        bed.fake.heap.fail_in = (size_t)id;
        bed_run_for_s(&bed, 1);
        bed.fake.heap.fail_in = 0;
        assert_int_equal(bed.scan_end.tag, id);
        assert_int_equal(bed.status.committed, id);
        assert_true(buffer_size(&bed.rows) > ROW_PART_SIZE);
    }
    end();
}
