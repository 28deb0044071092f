#include "store/access.h"
#include "tests/unit/store/bed.h"

#define SEEDS 6

static struct model_disk model;
static struct bed bed;
static struct store_description layout;
static char error_text[512];
static struct writer error;
static uint8_t patterns[STORE_ACCESS_CAPACITY + 16];

static struct bytes state_of(size_t version, size_t size)
{
    return BYTES(patterns + version, size);
}

static void begin(uint32_t physical_size)
{
    for (size_t i = 0; i < sizeof patterns; i++)
        patterns[i] = (uint8_t)(i % 251 + 1);
    model_disk_init(&model, STORE_DISK_SIZE_MIN, 512, physical_size);
    bed_init(&bed, &model.disk, child_sandbox_program());
    require(bed_open(&bed, STORE_SERVE));
    store_describe(bed.store, &layout);
    error = writer_of(error_text, sizeof error_text);
}

static void end(void)
{
    bed_clear(&bed);
    model_disk_clear(&model);
}

static uint64_t position_of(unsigned copy)
{
    return layout.partition_offset + (uint64_t)(1 + 2 * copy) * layout.chunk_size;
}

static bool holds(struct bed *which, struct bytes expected)
{
    struct buffer state = {0};
    bool same;

    require(store_load_access(which->store, &state, &error));
    same = bytes_equal(buffer_bytes(&state), expected);
    buffer_clear(&state, which->fake.env.heap);
    return same;
}

static struct bytes before;
static struct bytes after;
static unsigned cuts;

static void try_cuts(struct model_disk *disk)
{
    static struct model_disk cut;
    static struct bed other;

    for (uint64_t seed = 0; seed < SEEDS; seed++, cuts++) {
        model_disk_imagine_cut(disk, &cut, seed);
        bed_init(&other, &cut.disk, child_sandbox_program());
        require(bed_open(&other, STORE_READ_WRITE));

        struct bytes found = holds(&other, before) ? before : after;

        /* What a boot has seen stays, whichever copy is lost next. */
        assert_true(holds(&other, found));
        model_disk_flip_bit(&cut, position_of(seed % 2));
        assert_true(holds(&other, found));
        bed_clear(&other);
        model_disk_clear(&cut);
    }
}

TEST(a_cut_at_any_write_leaves_the_old_state_or_the_new)
{
    static const size_t sizes[] = {100, 9000, 330 * KIB, 50, 0, 70};

    begin(4096);
    model.after_write = try_cuts;
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        after = state_of(i, sizes[i]);
        require(store_save_access(bed.store, after, &error));
        before = after;
        try_cuts(&model);
    }
    assert_true(cuts > 20 * SEEDS);
    end();
}

TEST(a_lost_copy_is_reported_and_mended_and_two_do_not_pass_for_no_state)
{
    struct buffer state = {0};
    static const uint8_t zeros[64 * KIB];

    begin(4096);
    require(store_save_access(bed.store, state_of(1, 100), &error));
    require(store_save_access(bed.store, state_of(2, 5000), &error));
    for (unsigned copy = 0; copy < 2; copy++) {
        model_disk_flip_bit(&model, position_of(copy) + 4500);
        require(bed_open(&bed, STORE_READ_ONLY));
        assert_int_equal(store_verify(bed.store), 1);
        require(bed_open(&bed, STORE_READ_WRITE));
        assert_true(holds(&bed, state_of(2, 5000)));
        assert_int_equal(store_verify(bed.store), 0);
    }
    for (unsigned copy = 0; copy < 2; copy++)
        model_disk_poke(&model, position_of(copy), BYTES(zeros, sizeof zeros));
    assert_false(store_load_access(bed.store, &state, &error));
    assert_non_null(strstr(writer_string(&error), "both copies of the access state"));
    end();
}

TEST(the_scrubber_mends_a_copy)
{
    begin(4096);
    require(store_save_access(bed.store, state_of(1, 100), &error));
    require(bed_boot(&bed));
    model_disk_flip_bit(&model, position_of(1) + 30);
    bed_run_for_s(&bed, 120);
    assert_true(fake_env_logged(&bed.fake, "copy B of the access state is damaged"));
    model_disk_flip_bit(&model, position_of(0) + 30);
    assert_true(holds(&bed, state_of(1, 100)));
    end();
}

TEST(the_largest_state_fits_and_a_smaller_one_erases_it)
{
    uint64_t word;

    begin(64 * KIB);
    require(store_save_access(bed.store, state_of(1, STORE_ACCESS_CAPACITY), &error));
    assert_false(store_save_access(bed.store, state_of(2, STORE_ACCESS_CAPACITY + 1), &error));
    require(bed_open(&bed, STORE_SERVE));
    assert_true(holds(&bed, state_of(1, STORE_ACCESS_CAPACITY)));
    require(store_save_access(bed.store, state_of(3, 10), &error));
    for (unsigned copy = 0; copy < 2; copy++) {
        model_disk_peek(&model, position_of(copy) + MIB, &word, sizeof word);
        assert_int_equal(word, 0);
    }
    end();
}

static uint32_t required_features(void)
{
    uint32_t features;

    model_disk_peek(&model, layout.partition_offset + offsetof(struct superblock, required_features), &features,
                    sizeof features);
    return features;
}

TEST(only_a_disk_with_access_state_is_closed_to_earlier_releases)
{
    begin(4096);
    assert_int_equal(store_time_floor(bed.store), 0);
    require(store_save_time_floor(bed.store, 1800000000));
    assert_int_equal(required_features(), 0);
    require(store_save_access(bed.store, state_of(1, 10), &error));
    assert_int_equal(required_features(), 1);
    require(store_save_access(bed.store, NO_BYTES, &error));
    assert_int_equal(required_features(), 0);
    model_disk_cut_power(&model, 0);
    require(bed_open(&bed, STORE_SERVE));
    assert_int_equal(store_time_floor(bed.store), 1800000000);
    end();
}
