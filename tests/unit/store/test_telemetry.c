/* The telemetry log's ring, its retention, and what a boot reads. */
#include "tests/unit/store/bed.h"

/* So many records of this size fill a segment. */
#define RECORDS_PER_SEGMENT 17
#define RECORD_SIZE         60000

static struct model_disk model;
static struct bed bed;
static uint64_t published;

static void begin(uint64_t size, unsigned shares)
{
    struct writer error = writer_of(bed.error, sizeof bed.error);

    model_disk_init(&model, size, 512, 4096);
    bed_init(&bed, &model.disk, child_sandbox_program());
    bed.config.storage.scrub_kib_per_s = 0;
    require(store_format(&bed.host, shares, &error) && bed_boot(&bed));
    published = 0;
}

static void publish_segments(unsigned count)
{
    while (count-- > 0) {
        for (int i = 0; i < RECORDS_PER_SEGMENT; i++)
            bed_publish(&bed, ++published, RECORD_SIZE);
        require(bed_commit(&bed));
    }
}

/* The log holds the latest records, so many and with no gap. */
static void end(uint64_t count)
{
    struct bed_history history;

    require(bed_open(&bed, STORE_READ_ONLY));
    history = bed_walk(&bed);
    assert_false(history.is_wrong);
    assert_int_equal(history.damage, 0);
    assert_int_equal(history.count, count);
    assert_int_equal(history.first, count > 0 ? published + 1 - count : 0);
    bed_clear(&bed);
    model_disk_clear(&model);
}

TEST(a_full_ring_drops_its_oldest_and_takes_in_a_larger_disk_after_it_has_gone_round)
{
    begin(STORE_DISK_SIZE_MIN, 1);
    assert_int_equal(bed.status.telemetry_capacity_bytes, 15 * MIB);
    publish_segments(20);
    assert_int_equal(bed.status.telemetry_used_bytes, 15 * MIB);

    model.size += 15 * MIB;
    require(bed_boot(&bed));
    publish_segments(14);
    assert_int_equal(bed.status.telemetry_used_bytes, 18 * MIB);
    end(18 * RECORDS_PER_SEGMENT);
}

TEST(old_records_expire_and_their_space_is_discarded_at_the_set_rate)
{
    begin(STORE_DISK_SIZE_MIN, 2);
    bed.config.telemetry.max_age_s = 100;
    bed.config.storage.discard_mib_per_s = 1;
    publish_segments(5);
    bed_run_for_s(&bed, 50);
    publish_segments(1);

    bed_run_for_s(&bed, 50);
    assert_int_equal(model.discarded_bytes, 0);
    bed_run_for_s(&bed, 2);
    assert_int_equal(model.discarded_bytes, 2 * MIB);
    bed_run_for_s(&bed, 60);
    assert_int_equal(bed.status.telemetry_used_bytes, 0);
    assert_int_equal(model.discarded_bytes, 6 * MIB);

    bed_publish(&bed, ++published, 10);
    require(bed_commit(&bed));
    end(1);
}

TEST(a_segment_that_cannot_be_read_expires_only_with_the_next)
{
    struct store_description disk;

    begin(STORE_DISK_SIZE_MIN, 2);
    publish_segments(2);
    store_describe(bed.store, &disk);
    model.bad_offset = bed_position(&disk, REGION_TELEMETRY, 0);
    bed.config.telemetry.max_age_s = 100;
    bed_run_for_s(&bed, 99);
    assert_int_equal(bed.status.telemetry_used_bytes, 2 * MIB);
    bed_run_for_s(&bed, 5);
    end(0);
}

TEST(the_log_is_kept_to_its_size)
{
    begin(STORE_DISK_SIZE_MIN, 2);
    bed.config.telemetry.max_size_mib = 2;
    bed.config.storage.discard_mib_per_s = 0;
    publish_segments(5);
    bed_run_for_s(&bed, 1);
    assert_int_equal(bed.status.telemetry_used_bytes, 2 * MIB);
    assert_int_equal(model.discarded_bytes, 0);
    end(2 * RECORDS_PER_SEGMENT);
}

TEST(boots_go_on_in_the_same_segment)
{
    begin(STORE_DISK_SIZE_MIN, 2);
    for (int boot = 0; boot < 6; boot++) {
        bed_publish(&bed, ++published, 10);
        require(bed_commit(&bed));
        if (boot % 2)
            bed_stop(&bed);
        require(bed_boot(&bed));
    }
    assert_int_equal(bed.status.telemetry_used_bytes, MIB);
    end(6);
}

static uint64_t bytes_read_by_boot(uint64_t disk_size, unsigned segments)
{
    uint64_t read_bytes;

    begin(disk_size, STORE_TELEMETRY_SHARES_MAX);
    publish_segments(segments);
    model.read_bytes = 0;
    require(bed_boot(&bed));
    read_bytes = model.read_bytes;
    end(published);
    return read_bytes;
}

TEST(a_boot_reads_no_more_of_a_larger_disk_or_a_longer_log)
{
    uint64_t small = bytes_read_by_boot(1024 * (uint64_t)MIB, 1);

    assert_in_range(small, 1, 512 * KIB);
    assert_int_equal(bytes_read_by_boot(110 * 1024 * (uint64_t)MIB, 4), small);
}
