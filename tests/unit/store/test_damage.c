/* Disks that are damaged, foreign or newer. */
#include <stdio.h>

#include "tests/unit/store/bed.h"

#define PAGE_SIZE 4096

static struct model_disk model;
static struct bed bed;
static struct store_description disk;

static void begin_blank(uint64_t size)
{
    model_disk_init(&model, size, 512, PAGE_SIZE);
    bed_init(&bed, &model.disk, child_sandbox_program());
}

static void add_messages(int64_t first, int64_t last)
{
    for (int64_t id = first; id <= last; id++) {
        bed_enqueue(&bed, 1, id, 3000);
        bed_publish(&bed, (uint64_t)id, 3000);
        require(bed_commit(&bed));
    }
}

/* A boot copies the WAL into the database. */
static void boot_and_spend_the_wal(void)
{
    require(bed_boot(&bed));
    store_describe(bed.store, &disk);
}

/* Ten messages, in the database's own region. */
static void begin(void)
{
    begin_blank(STORE_DISK_SIZE_MIN);
    require(bed_boot(&bed));
    add_messages(1, 10);
    bed_stop(&bed);
    boot_and_spend_the_wal();
}

static void end(void)
{
    bed_clear(&bed);
    model_disk_clear(&model);
}

static uint64_t verify(void)
{
    uint64_t writes = model.writes;
    uint64_t damage;

    require(bed_open(&bed, STORE_READ_ONLY));
    damage = store_verify(bed.store);
    assert_int_equal(model.writes, writes);
    return damage;
}

static uint64_t flip(enum region region, uint64_t offset)
{
    model_disk_flip_bit(&model, bed_position(&disk, region, offset));
    return bed_position(&disk, region, ALIGN_DOWN(offset, PAGE_SIZE));
}

static bool logged_position(uint64_t position)
{
    char text[64];

    snprintf(text, sizeof text, "byte %llu of the disk", (unsigned long long)position);
    return fake_env_logged(&bed.fake, text);
}

static uint64_t last_page(void)
{
    return bed.status.database_used_bytes - PAGE_SIZE;
}

static void assert_refused(const char *words)
{
    uint64_t writes = model.writes;

    assert_false(bed_boot(&bed));
    assert_int_equal(model.writes, writes);
    if (!strstr(bed.error, words))
        fail_msg("\"%s\" lacks \"%s\"", bed.error, words);
}

TEST(a_flipped_bit_in_any_page_is_found_by_position)
{
    uint64_t size;

    begin();
    size = bed.status.database_used_bytes;
    for (uint64_t offset = 17; offset < size; offset += PAGE_SIZE + 131) {
        uint64_t position = flip(REGION_DATABASE, offset);

        assert_int_equal(verify(), 1);
        assert_true(logged_position(position));
        flip(REGION_DATABASE, offset);
    }
    flip(REGION_DATABASE, size - 1);
    flip(REGION_DATABASE, size - 1 - PAGE_SIZE);
    assert_int_equal(verify(), 2);
    end();
}

TEST(a_damaged_database_is_restored_from_the_newest_sound_backup)
{
    for (int newest_is_sound = 0; newest_is_sound < 2; newest_is_sound++) {
        begin();
        bed.config.storage.scrub_kib_per_s = 0;
        bed_run_for_s(&bed, 61);
        add_messages(11, 15);
        bed_run_for_s(&bed, 3600 + 90);
        add_messages(16, 20);
        boot_and_spend_the_wal();

        flip(REGION_DATABASE, last_page() + 2000);
        if (!newest_is_sound)
            flip(REGION_BACKUP_A, 5000);
        require(bed_boot(&bed));
        assert_true(fake_env_logged(&bed.fake, newest_is_sound ? "which is 1 min 3" : "which is 61 min 3"));
        assert_int_equal(bed_count(&bed, TABLE_MESSAGES), newest_is_sound ? 15 : 10);
        add_messages(21, 22);
        assert_int_equal(verify(), 0);
        end();
    }
}

TEST(a_backup_follows_the_commits_between_its_steps)
{
    int64_t id = 11;

    begin();
    for (; id < 100; id++)
        bed_enqueue(&bed, 1, id, 30000);
    require(bed_commit(&bed));
    bed_run_for_s(&bed, 59);
    for (fake_env_advance_ms(&bed.fake, 1000); bed.status.backup_unix_time_s == 0; id++) {
        fake_env_advance_ms(&bed.fake, 1);
        bed_delete(&bed, bed_queue_range(1, id - 99, id - 99));
        add_messages(id, id);
        require(id < 200);
    }
    assert_true(id > 110);

    boot_and_spend_the_wal();
    flip(REGION_DATABASE, 100);
    require(bed_boot(&bed));
    assert_true(fake_env_logged(&bed.fake, "RESTORING"));

    /* The last commit came after the copy's end, and before the step that entered it. */
    assert_int_equal(bed_scan(&bed, (struct store_scan){.range = bed_queue_range(1, id - 2, id - 2)}), SCAN_COMPLETE);
    assert_int_not_equal(buffer_size(&bed.rows), 0);
    assert_int_equal(bed_count(&bed, TABLE_MESSAGES), 99);
    assert_int_equal(verify(), 0);
    end();
}

TEST(a_step_of_a_backup_copies_a_little_or_flushes_once)
{
    uint64_t unflushed_bytes = 0;

    begin();
    bed.config.storage.scrub_kib_per_s = 0;
    for (int64_t id = 11; id < 100; id++)
        bed_enqueue(&bed, 1, id, 30000);
    require(bed_commit(&bed) && bed_boot(&bed));
    bed_run_for_s(&bed, 59);
    fake_env_advance_ms(&bed.fake, 1000);

    for (int turn = 0; turn < 100; turn++) {
        model.reads = model.written_bytes = model.flushes = 0;
        fake_env_advance_ms(&bed.fake, 1);
        store_turn(bed.store);

        /* The last of the copy also empties the cache that SQLite has for it. */
        assert_in_range(model.written_bytes, 0, model.flushes > 0 ? PAGE_SIZE : 128 * KIB);
        assert_in_range(model.flushes, 0, 1);
        assert_in_range(model.reads, 0, 2);
        unflushed_bytes = model.flushes > 0 ? 0 : unflushed_bytes + model.written_bytes;
        assert_in_range(unflushed_bytes, 0, 640 * KIB);
    }
    assert_int_not_equal(bed.status.backup_unix_time_s, 0);
    assert_int_equal(verify(), 0);
    end();
}

TEST(a_page_that_never_reads_ends_in_a_restore_or_a_failed_store)
{
    static const struct {
        bool has_backup;
        bool writes_mend;
        enum store_state state;
    } cases[] = {{true, true, STORE_READY}, {true, false, STORE_FAILED}, {false, true, STORE_FAILED}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        uint64_t position;

        begin();
        bed_run_for_s(&bed, cases[i].has_backup ? 61 : 0);
        position = bed_position(&disk, REGION_DATABASE, last_page());
        model.bad_offset = position;
        model.writes_mend = cases[i].writes_mend;
        assert_false(bed_boot(&bed));
        bed_run_for_s(&bed, 9);
        assert_int_equal(bed.status.state, STORE_FAILING);
        bed_run_for_s(&bed, 1);
        assert_int_equal(bed.status.state, cases[i].state);
        assert_true(logged_position(position));
        assert_int_equal(fake_env_logged(&bed.fake, "RESTORING"), cases[i].has_backup);
        assert_int_equal(bed_count(&bed, TABLE_MESSAGES), cases[i].state == STORE_READY ? 10 : UINT64_MAX);
        end();
    }
}

TEST(a_wal_that_never_reads_is_taken_for_a_damaged_one)
{
    begin();
    add_messages(11, 15);
    bed_run_for_s(&bed, 11);
    model.bad_offset = bed_position(&disk, REGION_WAL, 3 * PAGE_SIZE);
    assert_false(bed_boot(&bed));
    bed_run_for_s(&bed, 10);
    assert_int_equal(bed.status.state, STORE_READY);
    assert_true(fake_env_logged(&bed.fake, "5 commits are LOST"));
    end();
}

TEST(a_commit_that_needs_a_page_that_never_reads_fails_the_store)
{
    begin();
    model.bad_offset = bed_position(&disk, REGION_DATABASE, last_page());
    bed_delete(&bed, bed_queue_range(1, 1, 10));
    assert_false(bed_commit(&bed));
    bed_run_for_s(&bed, 10);
    assert_int_equal(bed.status.state, STORE_FAILED);
    end();
}

TEST(a_disk_that_is_away_for_long_causes_no_restore)
{
    bool *const faults[] = {&model.fails_reads, &model.fails_writes};

    for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
        begin();
        bed_run_for_s(&bed, 61);
        add_messages(11, 11);
        boot_and_spend_the_wal();
        model.bad_offset = bed_position(&disk, REGION_DATABASE, last_page());
        assert_false(bed_boot(&bed));
        *faults[i] = true;
        bed_run_for_s(&bed, 15);
        assert_int_equal(bed.status.state, STORE_FAILING);

        *faults[i] = false;
        model.bad_offset = 0;
        bed_run_for_s(&bed, 1);
        assert_int_equal(bed_count(&bed, TABLE_MESSAGES), 11);
        end();
    }
}

TEST(a_backup_is_not_given_up_for_one_failed_read)
{
    begin();
    bed_run_for_s(&bed, 61);
    flip(REGION_DATABASE, last_page());
    model.bad_offset = bed_position(&disk, REGION_BACKUP_B, 0);
    assert_false(bed_boot(&bed));
    model.bad_offset = 0;
    bed_run_for_s(&bed, 1);
    assert_int_equal(bed_count(&bed, TABLE_MESSAGES), 10);
    end();
}

TEST(a_damaged_database_with_no_backup_is_left_alone)
{
    uint64_t writes;

    begin();
    flip(REGION_DATABASE, last_page());
    writes = model.writes;
    assert_false(bed_boot(&bed));
    assert_int_equal(bed.status.state, STORE_FAILED);
    assert_true(fake_env_logged(&bed.fake, "no sound backup"));
    bed_enqueue(&bed, 1, 11, 10);
    assert_false(bed_commit(&bed));
    assert_int_equal(bed_scan(&bed, (struct store_scan){0}), SCAN_FAILED);
    assert_int_equal(model.writes, writes);
    end();
}

TEST(damage_that_a_scan_meets_fails_only_that_scan)
{
    begin();
    flip(REGION_DATABASE, last_page() + 2000);
    assert_int_equal(bed_scan(&bed, (struct store_scan){.max_bytes = MIB, .range.table = TABLE_MESSAGES}), SCAN_FAILED);
    assert_int_equal(buffer_size(&bed.rows), 0);
    assert_int_equal(bed_count(&bed, TABLE_QUEUE), 10);
    assert_int_equal(bed.status.damage_found, 1);
    assert_int_equal(bed.status.state, STORE_READY);
    end();
}

TEST(a_broken_structure_under_sound_checksums_is_restored_at_the_boot_after_it_is_met)
{
    uint8_t page[PAGE_SIZE];
    struct superblock super;
    uint64_t position;

    begin();
    bed_run_for_s(&bed, 61);
    boot_and_spend_the_wal();
    position = bed_position(&disk, REGION_DATABASE, last_page());
    model_disk_peek(&model, disk.partition_offset, &super, sizeof super);
    memset(page, 0x77, sizeof page);
    store_le64(page + PAGE_SIZE - CHECKSUM_SIZE,
               superblock_checksum(&super, REGION_DATABASE, last_page(), BYTES(page, PAGE_SIZE - CHECKSUM_SIZE)));
    model_disk_poke(&model, position, BYTES(page, sizeof page));
    assert_int_equal(verify(), 1);

    require(bed_boot(&bed));
    assert_int_equal(bed_count(&bed, TABLE_MESSAGES), UINT64_MAX);
    require(bed_boot(&bed));
    assert_true(fake_env_logged(&bed.fake, "RESTORING"));
    assert_int_equal(bed_count(&bed, TABLE_MESSAGES), 10);
    end();
}

TEST(a_suspect_database_replaces_no_backup)
{
    struct store_description after;

    begin();
    bed_run_for_s(&bed, 61);
    add_messages(11, 12);
    boot_and_spend_the_wal();
    flip(REGION_DATABASE, last_page() + 2000);
    assert_int_equal(bed_count(&bed, TABLE_MESSAGES), UINT64_MAX);
    flip(REGION_DATABASE, last_page() + 2000); /* so that only the suspicion can stop a copy */

    bed.config.storage.scrub_kib_per_s = 0;
    bed_run_for_s(&bed, 3600 + 90);
    store_describe(bed.store, &after);
    for (size_t slot = 0; slot < STORE_BACKUPS; slot++)
        assert_int_equal(after.backups[slot].commits, disk.backups[slot].commits);
    end();
}

TEST(damage_to_a_wal_that_was_checkpointed_brings_back_no_old_page)
{
    for (uint64_t frame = 1; frame < 40; frame += 3) {
        begin();
        flip(REGION_WAL, frame * PAGE_SIZE + 500);
        require(bed_boot(&bed));
        assert_int_equal(bed.status.damage_found, 0);
        assert_int_equal(bed_count(&bed, TABLE_MESSAGES), 10);
        end();
    }
}

TEST(a_damaged_wal_is_not_taken_for_a_short_one)
{
    static const uint64_t offsets[] = {20, 3 * PAGE_SIZE + 500};

    for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
        begin();
        add_messages(11, 15);
        bed_run_for_s(&bed, 11);
        flip(REGION_WAL, offsets[i]);
        assert_int_equal(verify(), 1);
        require(bed_boot(&bed));
        assert_true(fake_env_logged(&bed.fake, "5 commits are LOST"));
        assert_int_equal(bed.status.damage_found, 1);
        add_messages(16, 17);
        assert_int_equal(verify(), 0);
        end();
    }
}

TEST(damage_in_the_telemetry_log_costs_one_record)
{
    static const uint64_t records[] = {0, 4, 9};

    for (size_t i = 0; i < ARRAY_SIZE(records); i++) {
        struct bed_history history;
        uint64_t position;

        begin();
        position = flip(REGION_TELEMETRY, records[i] * PAGE_SIZE + 1000);
        add_messages(11, 12);
        require(bed_open(&bed, STORE_READ_ONLY));
        history = bed_walk(&bed);
        assert_int_equal(history.damage, 1);
        assert_int_equal(history.count, 11);
        assert_false(history.is_wrong);
        assert_true(logged_position(position));
        end();
    }
}

TEST(the_scrubber_finds_damage_everywhere_within_its_budget)
{
    uint64_t positions[4];
    uint64_t read_before;

    begin();
    bed.config.storage.scrub_kib_per_s = 0;
    bed_run_for_s(&bed, 61);
    add_messages(11, 11);
    positions[0] = flip(REGION_DATABASE, 2 * PAGE_SIZE);
    positions[1] = flip(REGION_WAL, PAGE_SIZE + 9);
    positions[2] = flip(REGION_BACKUP_B, 7 * PAGE_SIZE + 9);
    positions[3] = flip(REGION_TELEMETRY, 11 * PAGE_SIZE + 100);
    model_disk_flip_bit(&model, disk.partition_offset + 40);
    model_disk_flip_bit(&model, model.size - 1000);

    bed.config.storage.scrub_kib_per_s = 10;
    bed.config.storage.backup_interval_s = 0;
    read_before = model.read_bytes;
    bed_run_for_s(&bed, 1);
    assert_in_range(model.read_bytes - read_before, PAGE_SIZE, 2 * 256 * KIB);
    assert_int_equal(bed.status.damage_found, 1);

    bed_run_for_s(&bed, 200);
    for (size_t i = 0; i < ARRAY_SIZE(positions); i++)
        assert_true(logged_position(positions[i]));
    assert_true(fake_env_logged(&bed.fake, "partition table at the end"));
    assert_int_equal(bed.status.backup_unix_time_s, 0);
    end();
}

static bool read_rotten_medium(struct disk *cached, uint64_t offset, void *to, size_t size)
{
    bool done = cached->read(cached, offset, to, size);

    if (offset == bed_position(&disk, REGION_DATABASE, 0))
        *(uint8_t *)to ^= 1;
    return done;
}

TEST(the_scrubber_reads_past_the_cache)
{
    begin();
    model.disk.read_uncached = read_rotten_medium;
    bed_run_for_s(&bed, 70);
    assert_int_equal(bed.status.damage_found, 1);
    assert_int_not_equal(bed.status.backup_unix_time_s, 0);
    end();
}

TEST(one_copy_of_the_table_or_the_superblock_is_enough_and_mends_the_other)
{
    begin();
    const uint64_t offsets[] = {510,
                                512 + 30,
                                1024 + 300,
                                model.size - 500,
                                model.size - 9000,
                                disk.partition_offset + 90,
                                disk.partition_offset + SUPERBLOCK_STRIDE + 4000};

    for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
        model_disk_flip_bit(&model, offsets[i]);
        assert_int_equal(verify(), 1);
        require(bed_boot(&bed));
        assert_int_equal(bed_count(&bed, TABLE_QUEUE), 10);
        assert_int_equal(verify(), 0);
    }
    end();
}

TEST(a_disk_that_is_beyond_mending_is_refused_and_not_written)
{
    begin();
    model.size -= MIB;
    assert_refused("cut short");
    model.size += MIB;

    model.disk.sector_size = 4096;
    assert_refused("for sectors of 512 bytes");
    model.disk.sector_size = 512;

    model_disk_flip_bit(&model, disk.partition_offset + 100);
    model_disk_flip_bit(&model, disk.partition_offset + SUPERBLOCK_STRIDE + 100);
    assert_refused("both copies of its superblock");

    model_disk_flip_bit(&model, 512 + 30);
    model_disk_flip_bit(&model, model.size - 500);
    assert_refused("partition table that is damaged");
    end();
}

static void rewrite_superblock(size_t offset, uint32_t value)
{
    uint8_t block[SUPERBLOCK_SIZE];
    struct superblock super;

    for (uint64_t copy = 0; copy < SUPERBLOCK_COPIES; copy++) {
        model_disk_peek(&model, disk.partition_offset + copy * SUPERBLOCK_STRIDE, block, sizeof block);
        store_le32(block + offset, value);
        memcpy(&super, block, sizeof super);
        superblock_write(block, &super);
        model_disk_poke(&model, disk.partition_offset + copy * SUPERBLOCK_STRIDE, BYTES(block, sizeof block));
    }
}

TEST(a_newer_or_impossible_superblock_is_refused_by_name)
{
    static const struct {
        size_t offset;
        uint32_t value;
        const char *words;
    } cases[] = {
        {offsetof(struct superblock, version), 2, "has version 2, and this release knows version 1"},
        {offsetof(struct superblock, required_features), 4, "features that this release does not know (0x4)"},
        {offsetof(struct superblock, block_size), 0, "damaged"},
        {offsetof(struct superblock, chunk_size), 4096, "damaged"},
        {offsetof(struct superblock, stripes), 14, "smaller than the data"},
        {offsetof(struct superblock, newest_backup), 2, "damaged"},
        {offsetof(struct superblock, backups[1].pages), UINT32_MAX, "damaged"},
        {offsetof(struct superblock, ring.wrap), 0, "damaged"},
        {offsetof(struct superblock, ring.count), 27, "damaged"},
    };

    begin();
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        uint32_t before;

        model_disk_peek(&model, disk.partition_offset + cases[i].offset, &before, sizeof before);
        rewrite_superblock(cases[i].offset, cases[i].value);
        assert_refused(cases[i].words);
        rewrite_superblock(cases[i].offset, before);
    }
    end();
}

TEST(an_unknown_optional_feature_keeps_its_flag_and_its_fields)
{
    static const size_t offsets[] = {16, 160, 508};

    begin();
    for (size_t i = 0; i < ARRAY_SIZE(offsets); i++)
        rewrite_superblock(offsets[i], 7);
    require(bed_boot(&bed));
    add_messages(11, 11);
    bed_stop(&bed);
    for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
        uint32_t value;

        model_disk_peek(&model, disk.partition_offset + offsets[i], &value, sizeof value);
        assert_int_equal(value, 7);
    }
    end();
}

TEST(a_telemetry_record_of_an_unknown_kind_hides_no_other)
{
    uint8_t block[PAGE_SIZE];
    struct superblock super;
    struct bed_history history;
    uint64_t position;

    begin();
    bed_publish(&bed, 11, 100);
    bed_publish(&bed, 12, 100);
    require(bed_commit(&bed));

    /* Ten commits and the stop have taken a block each. */
    position = bed_position(&disk, REGION_TELEMETRY, 11 * PAGE_SIZE);
    model_disk_peek(&model, disk.partition_offset, &super, sizeof super);
    model_disk_peek(&model, position, block, sizeof block);
    store_le32(block + 20, 4);
    store_le64(block, superblock_checksum(&super, REGION_TELEMETRY, 0, BYTES(block + 8, 16 + load_le32(block + 12))));
    model_disk_poke(&model, position, BYTES(block, sizeof block));

    require(bed_open(&bed, STORE_READ_ONLY));
    history = bed_walk(&bed);
    assert_int_equal(history.count, 11);
    assert_int_equal(history.last, 12);
    assert_int_equal(history.damage, 0);
    end();
}

TEST(a_foreign_disk_is_named_and_not_written)
{
    static const struct {
        uint64_t offset;
        const char *content;
        const char *words;
    } cases[] = {
        {0, "QFI\xfb", "qcow2"},
        {510, "\x55\xaa", "MBR"},
        {1080, "\x53\xef", "ext4"},
        {32769, "CD001", "ISO image"},
        {700 * KIB, "x", "unknown kind"},
        {42 * MIB, "KEELMQSB", "near byte 44040192"},
        {STORE_DISK_SIZE_MIN - 1, "x", "unknown kind"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        begin_blank(STORE_DISK_SIZE_MIN);
        assert_int_equal(store_probe(&bed.fake.env, &model.disk), STORE_FOUND_BLANK);
        model_disk_poke(&model, cases[i].offset, bytes_from_string(cases[i].content));
        assert_int_equal(store_probe(&bed.fake.env, &model.disk), STORE_FOUND_FOREIGN);
        assert_refused(cases[i].words);
        end();
    }
}

TEST(a_disk_that_is_too_small_or_unreadable_is_refused)
{
    static const uint64_t sizes[] = {0, 512, 20 * KIB, MIB, MIB + 512, STORE_DISK_SIZE_MIN - 512};

    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        begin_blank(sizes[i]);
        assert_refused(sizes[i] < MIB ? "it has only" : "needs at least 128");
        end();
    }
    begin_blank(STORE_DISK_SIZE_MIN);
    model.fails_reads = true;
    assert_int_equal(store_probe(&bed.fake.env, &model.disk), STORE_FOUND_UNREADABLE);
    assert_refused("reading");
    end();
}
