#include "tests/unit/support/test.h"
#include "tests/unit/virtio/drive.h"

#define FOR_EACH_KIND(kind) for (enum drive_kind kind = DRIVE_BLK; kind <= DRIVE_SCSI; kind++)

#define BLOCK      (4 * KIB)
#define CODE_RESET 0x29

static struct drive drive;
static struct disk *disk;
static uint8_t pattern[MIB + 1];
static uint8_t copy[MIB + 1];

static void start(void)
{
    disk = drive_start(&drive);
    require(disk);
    random_fill(drive.model.fake.env.random, pattern, sizeof pattern);
}

static void start_usual(enum drive_kind kind)
{
    drive_init(&drive, kind);
    start();
}

static bool logged(const char *text)
{
    return fake_env_logged(&drive.model.fake, text);
}

static struct instant now(void)
{
    return drive.model.fake.env.now;
}

static bool holds_only(size_t offset, size_t size, uint8_t byte)
{
    return drive.content[offset] == byte && memcmp(drive.content + offset, drive.content + offset + 1, size - 1) == 0;
}

/* From odd addresses, and of a size that no limit divides. */
static void check_round_trip(void)
{
    size_t size = MIB - disk->sector_size;
    size_t offset = DRIVE_SIZE - size;

    assert_true(disk->write(disk, offset, pattern + 1, size));
    assert_true(disk->flush(disk));
    assert_true(disk->read(disk, offset, copy + 1, size));
    assert_memory_equal(drive.content + offset, pattern + 1, size);
    assert_memory_equal(copy + 1, pattern + 1, size);
    assert_true(holds_only(0, offset, 0));
}

TEST(data_comes_back_with_either_sector_size_and_no_time_is_lost)
{
    FOR_EACH_KIND (kind) {
        for (uint32_t sector_size = 512; sector_size <= 4096; sector_size *= 8) {
            struct instant begun;

            drive_init(&drive, kind);
            drive.sector_size = sector_size;
            begun = now();
            start();
            assert_int_equal(disk->sector_size, sector_size);
            assert_int_equal(disk->size(disk), DRIVE_SIZE);
            check_round_trip();
            assert_int_equal(drive.flushes, 1);
            assert_int_equal(drive.pauses, drive.requests);
            assert_int_equal(now().us, begun.us);
            drive_stop(&drive);
        }
    }
}

TEST(a_device_with_nothing_optional_works)
{
    FOR_EACH_KIND (kind) {
        drive_init(&drive, kind);
        drive.is_plain = true;
        drive.model.device.legacy = true;
        start();
        check_round_trip();
        assert_int_equal(drive.flushes, 0);
        assert_true(!disk->discard && !disk->write_zeroes && disk->physical_size == 512 && disk->optimal_io_size == 0);
        drive_stop(&drive);
    }
}

TEST(requests_keep_to_the_limits_on_segments_and_to_the_queue)
{
    static const uint32_t limits[][3] = {{4096, 126, 1024}, {4096, 1, 1024}, {1000, 7, 1024}, {4096, 126, 4}};

    for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
        drive_init(&drive, DRIVE_BLK);
        drive.segment_size_max = limits[i][0];
        drive.segment_count_max = limits[i][1];
        drive.model.queue_size_max = limits[i][2];
        start();
        check_round_trip();
        drive_stop(&drive);
    }
}

TEST(topology_is_passed_on_unless_it_is_nonsense)
{
    static const struct {
        uint8_t exponent;
        uint32_t optimal_sectors;
        uint32_t physical_size;
        uint32_t optimal_size;
    } cases[] = {{3, 4096, 4096, 2 * MIB}, {3, 9, 4096, 0}, {0, UINT32_MAX, 512, 0}, {255, 0, 64 * KIB, 0}};

    FOR_EACH_KIND (kind) {
        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
            drive_init(&drive, kind);
            drive.physical_exponent = cases[i].exponent;
            drive.optimal_sectors = cases[i].optimal_sectors;
            start();
            assert_int_equal(disk->physical_size, cases[i].physical_size);
            assert_int_equal(disk->optimal_io_size, cases[i].optimal_size);
            drive_stop(&drive);
        }
    }
}

static void check_rejected(const char *reason)
{
    assert_null(drive_start(&drive));
    assert_true(logged(reason));
    assert_int_equal(drive.model.fake.heap.blocks, 0);
}

TEST(a_disk_that_cannot_be_used_is_rejected_with_the_reason)
{
    FOR_EACH_KIND (kind) {
        drive_init(&drive, kind);
        drive.sector_size = 520;
        check_rejected("neither 512 nor 4096");

        drive_init(&drive, kind);
        drive.model.queue_size_max = 2;
        check_rejected("queue is too short");
    }
    drive_init(&drive, DRIVE_BLK);
    drive.segment_size_max = 512;
    drive.segment_count_max = 2;
    check_rejected("cannot take 4 KiB");

    drive_init(&drive, DRIVE_SCSI);
    drive.model.config_size = 20;
    check_rejected("standard sizes");
}

TEST(every_allocation_can_fail)
{
    FOR_EACH_KIND (kind) {
        for (size_t failing = 1; failing <= (kind == DRIVE_BLK ? 3 : 8); failing++) {
            drive_init(&drive, kind);
            drive.model.fake.heap.fail_in = failing;
            check_rejected("out of memory");
        }
    }
}

TEST(discarding_and_zeroing_are_split_and_touch_nothing_else)
{
    FOR_EACH_KIND (kind) {
        drive_init(&drive, kind);
        drive.sector_size = BLOCK;
        drive.extent_max = 5 * BLOCK;
        start();
        memset(drive.content, 1, DRIVE_SIZE);
        assert_true(disk->discard(disk, BLOCK, MIB - BLOCK));
        assert_true(disk->write_zeroes(disk, MIB, MIB));
        assert_int_equal(drive.discarded, MIB - BLOCK);
        assert_true(holds_only(0, BLOCK, 1) && holds_only(MIB, MIB, 0) && holds_only(2 * MIB, 2 * MIB, 1));
        drive_stop(&drive);

        drive_init(&drive, kind);
        drive.extent_max = 0;
        start();
        assert_true(!disk->discard && !disk->write_zeroes);
        drive_stop(&drive);
    }
}

TEST(nothing_is_written_to_a_read_only_disk_or_outside_any)
{
    FOR_EACH_KIND (kind) {
        drive_init(&drive, kind);
        drive.read_only = true;
        start();
        drive.requests = 0;
        assert_false(disk->write(disk, 0, pattern, BLOCK) || disk->discard(disk, 0, BLOCK) ||
                     disk->write_zeroes(disk, 0, BLOCK));
        assert_true(disk->flush(disk) && logged("is read-only"));
        assert_false(disk->read(disk, DRIVE_SIZE - BLOCK, copy, 2 * BLOCK) || disk->read(disk, -BLOCK, copy, BLOCK) ||
                     disk->read(disk, 1, copy, BLOCK));
        assert_int_equal(drive.requests, 0);
        drive_stop(&drive);
    }
}

TEST(an_error_ends_the_call_and_is_logged_with_its_place)
{
    FOR_EACH_KIND (kind) {
        start_usual(kind);
        drive.fail_in = 2;
        assert_false(disk->write(disk, 0, pattern, MIB));
        assert_true(logged(kind == DRIVE_BLK ? "a write at byte 262144 failed" : "a write at byte 65536 failed"));
        assert_true(holds_only(MIB / 4, MIB, 0));
        drive.fail_in = 1;
        assert_false(disk->flush(disk));
        assert_true(disk->read(disk, 0, copy, BLOCK) && disk->flush(disk));
        drive_stop(&drive);
    }
}

TEST(a_late_answer_reaches_no_caller_and_overtakes_no_request)
{
    FOR_EACH_KIND (kind) {
        struct instant begun;

        start_usual(kind);
        memset(copy, 7, BLOCK);
        begun = now();
        drive.is_silent = true;
        drive.pauses = 0;
        assert_false(disk->read(disk, 0, copy, BLOCK));
        assert_int_equal(instant_us_between(begun, now()), VIRTIO_REQUEST_TIMEOUT_S * US_PER_S);
        assert_true(logged("does not answer"));
        assert_false(disk->write(disk, 0, pattern, BLOCK));
        assert_int_equal(drive.pauses, 1);

        drive.is_silent = false;
        assert_true(drive_answer(&drive));
        assert_false(drive_answer(&drive));
        assert_int_equal(virtio_requests_prepare_sleep(drive_requests(&drive), now()).us, NEVER.us);
        check_round_trip();
        assert_int_equal(copy[0], 7);
        drive_stop(&drive);
    }
}

TEST(a_device_that_answers_what_was_not_asked_is_not_used_again)
{
    FOR_EACH_KIND (kind) {
        start_usual(kind);
        model_complete(&drive.model.queues[drive_requests(&drive)->queue.index], 99, 0);
        drive.pauses = 0;
        assert_false(disk->read(disk, 0, copy, BLOCK) || disk->flush(disk));
        assert_true(logged("completed a request that it was not given"));
        assert_int_equal(drive.pauses, 0);
        drive_stop(&drive);
    }
}

TEST(a_wire_is_lowered_before_every_sleep_and_a_disk_with_no_interrupt_is_polled)
{
    for (enum virtio_wakeup wakeup = VIRTIO_WAKEUP_NONE; wakeup <= VIRTIO_WAKEUP_WIRE; wakeup++) {
        struct instant begun;

        drive_init(&drive, DRIVE_BLK);
        drive.model.wakeup = wakeup;
        start();
        begun = now();
        assert_true(disk->flush(disk));
        assert_true(instant_us_between(begun, now()) < US_PER_MS);
        assert_int_equal(virtio_requests_prepare_sleep(&drive.blk.requests, now()).us, NEVER.us);
        assert_int_equal(drive.model.acknowledgements, wakeup == VIRTIO_WAKEUP_WIRE ? 2 : 0);
        drive_stop(&drive);
    }
}

TEST(growth_is_followed_with_events_or_without)
{
    FOR_EACH_KIND (kind) {
        for (unsigned is_plain = 0; is_plain <= 1; is_plain++) {
            drive_init(&drive, kind);
            drive.is_plain = is_plain;
            drive.size = MIB;
            start();
            for (uint64_t size = 2 * MIB; size <= (is_plain ? UINT64_C(1) << 40 : UINT64_C(1) << 50); size *= 2) {
                drive_resize(&drive, size);
                assert_int_equal(disk->size(disk), size);
            }
            check_round_trip();

            drive.requests = 0;
            disk->size(disk);
            assert_int_equal(drive.requests, kind == DRIVE_SCSI && is_plain);
            drive_stop(&drive);
        }
    }
}

TEST(a_unit_attention_alone_brings_the_new_size_and_fails_nothing)
{
    start_usual(DRIVE_SCSI);
    drive.size = 2 * DRIVE_SIZE;
    drive.attention = 0x2a;
    check_round_trip();
    assert_int_equal(disk->size(disk), 2 * DRIVE_SIZE);
    drive_stop(&drive);
}

TEST(a_reset_fails_the_flush_only_if_writes_were_waiting_for_it)
{
    start_usual(DRIVE_SCSI);
    drive.attention = CODE_RESET;
    check_round_trip();

    assert_true(disk->write(disk, 0, pattern, BLOCK));
    drive.attention = CODE_RESET;
    assert_true(disk->write(disk, BLOCK, pattern, BLOCK));
    assert_false(disk->flush(disk));
    assert_true(disk->write(disk, 0, pattern, BLOCK) && disk->flush(disk));
    drive_stop(&drive);
}

TEST(a_lost_write_fails_the_flush_though_a_read_was_told_of_it)
{
    for (unsigned is_plain = 0; is_plain < 2; is_plain++) {
        drive_init(&drive, DRIVE_SCSI);
        drive.is_plain = is_plain;
        start();
        assert_true(disk->write(disk, 0, pattern, BLOCK));
        drive.lost_a_write = true;
        assert_false(disk->read(disk, 0, copy, BLOCK));
        assert_false(disk->flush(disk));
        assert_true(disk->write(disk, 0, pattern, BLOCK) && disk->flush(disk));
        drive_stop(&drive);
    }
}

TEST(a_reset_that_is_told_in_a_late_answer_fails_the_flush)
{
    start_usual(DRIVE_SCSI);
    assert_true(disk->write(disk, 0, pattern, BLOCK));
    drive.is_silent = true;
    assert_false(disk->read(disk, 0, copy, BLOCK));

    drive.is_silent = false;
    drive.attention = CODE_RESET;
    assert_true(drive_answer(&drive));
    assert_false(disk->flush(disk));
    assert_true(disk->write(disk, 0, pattern, BLOCK) && disk->flush(disk));
    drive_stop(&drive);
}

TEST(a_disk_that_takes_no_flush_is_warned_of)
{
    for (unsigned is_plain = 0; is_plain < 2; is_plain++) {
        drive_init(&drive, DRIVE_BLK);
        drive.is_plain = is_plain;
        start();
        assert_int_equal(logged("takes no flush"), is_plain);
        drive_stop(&drive);
    }
}

TEST(a_busy_unit_is_waited_for_but_not_for_ever)
{
    start_usual(DRIVE_SCSI);
    drive.busy_count = 5;
    check_round_trip();
    drive.busy_count = UINT32_MAX;
    assert_false(disk->flush(disk));
    assert_true(logged("stays busy"));
    drive_stop(&drive);
}

TEST(a_short_transfer_is_an_error)
{
    start_usual(DRIVE_SCSI);
    drive.residual = 512;
    assert_false(disk->read(disk, 0, copy, BLOCK) || disk->write(disk, 0, pattern, BLOCK));
    drive.residual = UINT32_MAX;
    assert_false(disk->read(disk, 0, copy, BLOCK));
    drive_stop(&drive);
}

TEST(the_scan_lists_each_unit_once_and_is_bounded)
{
    struct scsi_address units[SCSI_UNITS_MAX];
    struct instant begun;
    bool whole;

    start_usual(DRIVE_SCSI);
    drive.requests = 0;
    assert_int_equal(virtio_scsi_scan(&drive.scsi, units, &whole), 2);
    assert_true(whole && drive.requests == 256 && units[1].target == DRIVE_TARGET && units[1].lun == DRIVE_LUN);
    assert_int_equal(scsi_disk_init(&drive.scsi_disk, &drive.scsi, units[0]), SCSI_FOUND_OTHER);

    drive.has_many_units = true;
    assert_int_equal(virtio_scsi_scan(&drive.scsi, units, &whole), SCSI_UNITS_MAX - 1); /* one is there twice */
    assert_false(whole);

    drive.is_silent = true;
    begun = now();
    assert_int_equal(virtio_scsi_scan(&drive.scsi, units, &whole), 0);
    assert_true(!whole && instant_us_between(begun, now()) <= VIRTIO_REQUEST_TIMEOUT_S * US_PER_S);
    drive_stop(&drive);
}

TEST(whatever_a_unit_says_of_itself_the_geometry_keeps_the_contract)
{
    unsigned taken = 0;

    start_usual(DRIVE_SCSI);
    drive.talks_nonsense = true;
    for (unsigned round = 0; round < 3000; round++) {
        if (scsi_disk_init(&drive.scsi_disk, &drive.scsi, (struct scsi_address){DRIVE_TARGET, DRIVE_LUN}) !=
            SCSI_FOUND_DISK)
            continue;
        taken++;
        assert_true(disk->sector_size == 512 || disk->sector_size == 4096);
        assert_true(__builtin_popcount(disk->physical_size) == 1 && disk->physical_size >= disk->sector_size);
        assert_true(disk->optimal_io_size % disk->physical_size == 0 && disk->size(disk) % disk->sector_size == 0);
        assert_in_range(drive.scsi_disk.disk.size_max[DISK_READ], disk->sector_size, drive.scsi.data_max);
    }
    assert_in_range(taken, 100, 2900);
    drive_stop(&drive);
}
