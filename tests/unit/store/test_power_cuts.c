/* After every write of each thing that the store does, a second store boots on what a power cut would leave. */
#include "tests/unit/store/bed.h"

#define QUEUE_LENGTH 4

static struct model_disk model;
static struct bed bed;

static struct model_disk wreck;
static struct bed rescue;

/* Steps are numbered from 1, and each is one group. */
static int64_t sent;
static int64_t acknowledged;
static int64_t oldest_record_owed;

static uint64_t seed;
static unsigned cuts;
static unsigned losses;

static size_t size_of(int64_t step)
{
    return 100 + (size_t)step * 2711 % 9000;
}

/* A step queues a message, acknowledges an older one, and logs a publish. */
static bool take_step(struct bed *on, int64_t step, size_t record_size)
{
    bed_enqueue(on, 1, step, size_of(step));
    bed_delete(on, bed_queue_range(1, step - QUEUE_LENGTH, step - QUEUE_LENGTH));
    bed_publish(on, (uint64_t)step, record_size);
    return bed_commit(on);
}

/* The step after which the queue was as it is now, or -1 if it never was. */
static int64_t step_found(void)
{
    struct store_scan scan = {.max_bytes = UINT32_MAX, .with_messages = true, .range.table = TABLE_QUEUE};
    struct row message;
    struct row entry;
    int64_t last = 0;
    int64_t count = 0;

    if (bed_scan(&rescue, scan) != SCAN_COMPLETE)
        return -1;
    for (struct reader rows = reader_of(buffer_bytes(&rescue.rows)); bed_next_row(&rows, &message); count++) {
        int64_t id = message.values[MESSAGE_ID].number;

        if (message.table != TABLE_MESSAGES || !bed_next_row(&rows, &entry) || (count > 0 && id != last + 1) ||
            !bytes_equal(message.values[MESSAGE_CONTENT].bytes, bed_pattern((uint64_t)id, size_of(id))))
            return -1;
        last = id;
    }
    return count == MIN(last, QUEUE_LENGTH) && bed_count(&rescue, TABLE_MESSAGES) == (uint64_t)count ? last : -1;
}

static const char *find_loss(void)
{
    struct bed_history history;
    int64_t step;

    if (!bed_boot(&rescue))
        return "it does not serve";
    step = step_found();
    if (step < acknowledged || step > sent)
        return "the queue is not as any group since the last commit left it";

    /* What is appended after a torn tail must be found too. */
    bed_publish(&rescue, (uint64_t)sent + 1, 10);
    bed_put(&rescue, (struct row){TABLE_COUNTERS, {TEXT("rescued"), NUMBER(1)}});
    if (!bed_commit(&rescue) || !bed_open(&rescue, STORE_READ_ONLY))
        return "it does not go on";

    history = bed_walk(&rescue);
    if (history.is_wrong || history.last != (uint64_t)sent + 1 ||
        (acknowledged >= oldest_record_owed &&
         ((int64_t)history.first > oldest_record_owed || (int64_t)(history.first + history.count) < acknowledged + 2)))
        return "the telemetry log lacks a record";
    return store_verify(rescue.store) == 0 ? NULL : "it is damaged";
}

static void try_cut(uint64_t with_seed)
{
    const char *loss;

    model_disk_imagine_cut(&model, &wreck, with_seed);
    rescue.fake.env.unix_time_s = bed.fake.env.unix_time_s;
    loss = find_loss();
    bed_close(&rescue);
    model_disk_clear(&wreck);

    cuts++;
    if (loss && !model.ignores_flushes)
        print_error("write %llu, seed %llu: %s\n", (unsigned long long)model.writes, (unsigned long long)with_seed,
                    loss);
    losses += loss != NULL;
}

static void cut_now(struct model_disk *written)
{
    try_cut(written->writes % 2);
    try_cut(++seed + 1);
}

static void begin(uint32_t sector_size, uint32_t physical_size)
{
    model_disk_init(&model, STORE_DISK_SIZE_MIN, sector_size, physical_size);
    bed_init(&bed, &model.disk, child_sandbox_program());
    bed_init(&rescue, &wreck.disk, child_sandbox_program());
    bed.config.storage.scrub_kib_per_s = 0;
    sent = 0;
    acknowledged = 0;
    oldest_record_owed = 1;
    cuts = 0;
    losses = 0;
}

static void work(int steps, size_t record_size)
{
    while (steps-- > 0) {
        require(take_step(&bed, ++sent, record_size));
        acknowledged = sent;
    }
}

static void begin_with_data(uint32_t sector_size, uint32_t physical_size)
{
    begin(sector_size, physical_size);
    require(bed_boot(&bed));
    work(QUEUE_LENGTH + 1, 100);
}

static void end(unsigned least_writes)
{
    try_cut(0);
    bed_clear(&bed);
    bed_clear(&rescue);
    model_disk_clear(&model);
    assert_in_range(cuts, 2 * least_writes, UINT32_MAX);
    assert_int_equal(losses > 0, model.ignores_flushes);
}

TEST(a_cut_in_the_first_format)
{
    begin(512, 4096);
    model.after_write = cut_now;
    require(bed_boot(&bed));
    end(15);
}

static void cut_the_first_try(struct model_disk *written)
{
    written->fails_writes = written->writes == 9;
}

TEST(a_cut_in_the_format_that_follows_a_cut_one)
{
    begin(4096, 4096);
    model.after_write = cut_the_first_try;
    assert_false(bed_boot(&bed));
    model_disk_cut_power(&model, 2);
    model.fails_writes = false;
    model.after_write = cut_now;
    require(bed_open(&bed, STORE_SERVE));
    end(10);
}

TEST(a_cut_in_a_commit_or_a_checkpoint)
{
    static const uint32_t geometries[][2] = {{512, 512}, {4096, 4096}, {512, 16384}};

    for (size_t i = 0; i < ARRAY_SIZE(geometries); i++) {
        begin_with_data(geometries[i][0], geometries[i][1]);
        model.after_write = cut_now;
        work(3, 5000);

        /* A boot moves the WAL into the database, and the next commit starts it afresh. */
        require(bed_boot(&bed));
        work(2, 5000);
        bed_stop(&bed);
        end(15);
    }
}

TEST(the_same_cuts_lose_data_when_flushes_are_ignored)
{
    begin_with_data(512, 4096);
    model.ignores_flushes = true;
    model.after_write = cut_now;
    work(3, 5000);
    end(6);
}

TEST(a_cut_in_a_transaction_that_outgrows_the_cache)
{
    begin_with_data(512, 4096);
    model.after_write = cut_now;
    for (int pass = 0; pass < 2; pass++) {
        for (int part = 0; part < 16; part++)
            bed_put(&bed,
                    (struct row){TABLE_PARTS,
                                 {NUMBER(-1), NUMBER(part), {.bytes = bed_pattern((uint64_t)pass, ROW_PART_SIZE)}}});
    }
    work(2, 100);
    end(4);
}

TEST(a_cut_in_growth)
{
    begin_with_data(512, 4096);
    model.after_write = cut_now;
    model.size += 30 * MIB + 512;
    bed_run_for_s(&bed, 1);
    assert_int_equal(bed.status.database_capacity_bytes, 18 * MIB);
    end(4);
}

TEST(a_cut_in_a_backup)
{
    begin_with_data(4096, 4096);
    bed_run_for_s(&bed, 61);
    assert_int_not_equal(bed.status.backup_unix_time_s, 0);
    work(1, 100);
    bed_run_for_s(&bed, 11);
    model.after_write = cut_now;
    bed_run_for_s(&bed, bed.config.storage.backup_interval_s);
    end(5);
}

TEST(a_cut_in_a_restore)
{
    struct store_description description;

    begin_with_data(512, 4096);
    bed_run_for_s(&bed, 61);
    require(bed_boot(&bed));
    store_describe(bed.store, &description);
    model_disk_flip_bit(&model, bed_position(&description, REGION_DATABASE, 3 * 4096 + 100));
    model.after_write = cut_now;
    require(bed_boot(&bed));
    assert_true(fake_env_logged(&bed.fake, "RESTORING"));
    end(6);
}

TEST(a_cut_as_the_telemetry_log_moves_on_and_expires)
{
    begin_with_data(512, 4096);
    work(16, ROW_PART_SIZE);
    bed_run_for_s(&bed, 20);
    model.after_write = cut_now;
    work(2, ROW_PART_SIZE);
    assert_int_equal(bed.status.telemetry_used_bytes, 2 * MIB);

    oldest_record_owed = sent;
    bed.config.telemetry.max_age_s = 10;
    bed_run(&bed);
    assert_int_equal(model.discarded_bytes, MIB);
    end(9);
}
