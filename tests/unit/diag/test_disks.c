#include "diag/disk_speed.h"
#include "store/gpt.h"
#include "tests/unit/store/model_disk.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

#define DISK_SIZE (12 * MIB)

static struct fake_env fake;
static struct model_disk model;
static struct diag_disk result;
static uint8_t before[DISK_SIZE];
static uint8_t after[DISK_SIZE];

/* Each request takes 20 ms. */
static struct instant read_clock(struct stopwatch *stopwatch)
{
    (void)stopwatch;
    return (struct instant){(model.reads + model.writes + model.flushes) * 20000};
}

static struct stopwatch stopwatch = {read_clock};

static void start(uint32_t sector_size)
{
    fake_env_init(&fake, 1);
    model_disk_clear(&model);
    model_disk_init(&model, DISK_SIZE, sector_size, sector_size);
    result = (struct diag_disk){0};
}

/* Pairs of offset and size, which end with a 0. Every byte outside the tables is noise. */
static void partition(uint32_t sector_size, const size_t *spans)
{
    static const uint8_t type[GPT_GUID_SIZE] = {1};
    static struct gpt gpt;
    struct store_host host = {.env = &fake.env, .disk = &model.disk};
    struct volume volume;

    start(sector_size);
    random_fill(fake.env.random, before, DISK_SIZE);
    model_disk_poke(&model, 0, BYTES(before, DISK_SIZE));
    require(volume_init(&volume, &host, true));
    volume.disk_size = DISK_SIZE;
    gpt_init(&gpt, &volume);
    for (; spans[0]; spans += 2)
        gpt_add(&gpt, &volume, type, "other", spans[0], spans[1]);
    require(gpt_write_primary(&gpt, &volume) && gpt_write_backup(&gpt, &volume));
    volume_clear(&volume);
}

/* Whatever is lost in a power cut, no byte outside the area has changed. */
static void check_outside(struct model_disk *disk)
{
    size_t end = (size_t)(result.write_offset + result.write_bytes);

    if (disk->writes > 40)
        return;
    model_disk_peek(disk, 0, after, DISK_SIZE);
    require(memcmp(before, after, (size_t)result.write_offset) == 0);
    require(memcmp(before + end, after + end, DISK_SIZE - end) == 0);
}

static void measure(void)
{
    model_disk_peek(&model, 0, before, DISK_SIZE);
    model.writes = 0;
    model.after_write = check_outside;
    diag_measure_reads(&result, &fake.env, &stopwatch, &model.disk);
    assert_int_equal(model.writes, 0);
    diag_measure_writes(&result, &fake.env, &stopwatch, &model.disk);
    model_disk_cut_power(&model, 0);
    model_disk_peek(&model, 0, after, DISK_SIZE);
    assert_true(memcmp(before, after, DISK_SIZE) == 0);
    assert_false(diag_write_test_is_on_offer(&result));
    assert_int_equal(fake.heap.blocks, 0);
}

static void expect_written(uint64_t offset, uint64_t size)
{
    measure();
    assert_string_equal(result.writes.problem, "");
    assert_int_equal(result.write_offset, offset);
    assert_int_equal(result.write_bytes, size);
    assert_int_equal(result.writes.p50_us, 40000);
}

static void expect_untouched(const char *reason)
{
    measure();
    assert_int_equal(model.writes, 0);
    assert_non_null(strstr(result.writes.problem, reason));
}

TEST(the_largest_gap_is_written_and_restored)
{
    partition(512, (size_t[]){8 * MIB + 512, MIB, MIB, 4 * MIB + 512, 0});
    expect_written(6 * MIB, 2 * MIB);
    assert_int_equal(result.reads.bytes_per_s, 256 * KIB * 50);
    assert_int_equal(result.reads.max_us, 20000);
    partition(4096, (size_t[]){MIB, 8 * MIB, 2 * MIB, MIB, 0}); /* one partition inside another */
    expect_written(9 * MIB, 2 * MIB);
}

TEST(a_blank_disk_is_blank_to_its_last_byte)
{
    start(512);
    expect_written(MIB, 4 * MIB);
    start(512);
    model_disk_flip_bit(&model, 9 * MIB + 7);
    expect_untouched("has data in the 256 KiB at byte 9437184");
    start(512);
    model_disk_flip_bit(&model, DISK_SIZE - 1);
    expect_untouched("no sound GPT");
}

TEST(a_table_that_leaves_doubt_is_not_trusted)
{
    static const struct {
        size_t offset;
        const char *bytes;
        const char *reason;
    } cases[] = {
        {510, "x", "no sound GPT"},       {512, "x", "no sound GPT"},
        {1024 + 32, "x", "no sound GPT"}, {DISK_SIZE - 512, "x", "no sound GPT"},
        {466, "\x83", "MBR partitions"},  {32769, "CD001", "an ISO"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        partition(512, (size_t[]){MIB, MIB, 0});
        model_disk_poke(&model, cases[i].offset, bytes_from_string(cases[i].bytes));
        expect_untouched(cases[i].reason);
    }
    partition(512, (size_t[]){8 * MIB, 8 * MIB, 0});
    expect_untouched("no sound GPT");
    partition(512, (size_t[]){MIB, 10 * MIB, 0});
    expect_untouched("no unallocated space");
    start(512);
    result.read_only = true;
    expect_untouched("read-only");
}

TEST(faults_are_reported)
{
    start(512);
    model.bad_offset = 300 * KIB;
    measure();
    assert_string_equal(result.reads.problem, "a read failed at byte 262144");
    start(512);
    model.fails_writes = true;
    measure();
    assert_string_equal(result.writes.problem, "a write failed at byte 1048576");
    model_disk_clear(&model);
}
