/* Installs and updates on a model disk, and boots it as docs/iso.md says that GRUB does. */
#include <stdio.h>

#include "config/blob.h"
#include "install/install.h"
#include "kit/variables.h"
#include "store/offline.h"
#include "tests/unit/install/kits.h"
#include "tests/unit/store/model_disk.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

#define BIOS_AT MIB
#define ESP_AT  (2 * MIB)
#define SEEDS   6

/* A release is known by the byte that its kernel is filled with, and a configuration by its port. */
struct version {
    uint8_t release;
    uint32_t port;
};

static struct fake_env fake;
static struct model_disk model;
static struct store_host host;
static struct store *store;
static char problem[PROBLEM_SIZE];

static struct version before;
static struct version after;
static unsigned cuts;

/* A port of 0 keeps the disk's configuration. */
static bool install(struct version version)
{
    struct arena arena = {.heap = fake.env.heap};
    struct kit kit = test_kit_make(version.release);
    struct delivery delivery = {&kit, .blob = version.port ? test_blob_make(&arena, version.port) : NO_BYTES};
    struct installation installation;
    bool done = install_open(&installation, store_volume(store)) && install_check(&installation, &delivery) &&
                install_write(&installation, &delivery);

    memcpy(problem, store_volume(store)->problem, sizeof problem);
    if (delivery.config)
        config_free(fake.env.heap, delivery.config);
    install_close(&installation);
    arena_clear(&arena);
    return done;
}

static void start(uint32_t sector_size, uint32_t physical_size)
{
    struct writer error = writer_of(problem, sizeof problem);

    fake_env_init(&fake, 1);
    model_disk_init(&model, STORE_DISK_SIZE_MIN, sector_size, physical_size);
    host = (struct store_host){.env = &fake.env, .disk = &model.disk};
    require(store_format(&host, STORE_TELEMETRY_SHARES_DEFAULT, &error));
    store = store_open(&host, STORE_READ_WRITE, &error);
    require(store);
}

static void finish(void)
{
    store_close(store);
    model_disk_clear(&model);
    assert_int_equal(fake.heap.blocks, 0);
}

static bool has_variable(const struct model_disk *disk, unsigned slot, const char *name, const char *value)
{
    uint8_t block[ESP_STATE_SIZE];

    model_disk_peek(disk, ESP_AT + ESP_STATE(slot), block, sizeof block);
    return bytes_equal(variables_get(BYTES(block, sizeof block), name), bytes_from_string(value));
}

static unsigned sequence_of(const struct model_disk *disk, unsigned slot)
{
    for (unsigned digit = 1; digit <= 9; digit++) {
        if (has_variable(disk, slot, "sequence", (char[]){(char)('0' + digit), '\0'}))
            return digit;
    }
    return 0;
}

static struct version load_slot(const struct model_disk *disk, unsigned slot)
{
    static uint8_t archive[ARCHIVE_SIZE];
    struct writer error = {0};
    struct version version;
    struct config *config;
    struct kit kit;

    model_disk_peek(disk, ESP_AT + ESP_KIT(slot), archive, sizeof archive);
    if (!kit_open(&kit, BYTES(archive, sizeof archive), &error))
        return (struct version){0};
    config = config_decode(fake.env.heap, kit.config, &error);
    require(config);
    version = (struct version){kit_member(&kit, "kernel").data[0], config->tls.port};
    config_free(fake.env.heap, config);
    return version;
}

/* Without the last resort, which no cut may make necessary. */
static struct version boot(const struct model_disk *disk)
{
    unsigned first = sequence_of(disk, 1) > sequence_of(disk, 0);

    for (unsigned turn = 0; turn < ESP_SLOTS; turn++) {
        unsigned slot = first ^ turn;

        if (has_variable(disk, slot, "state", "good") || has_variable(disk, slot, "state", "new"))
            return load_slot(disk, slot);
    }
    return (struct version){0};
}

static bool is_same(struct version a, struct version b)
{
    return a.release == b.release && a.port == b.port;
}

static void set_state(unsigned slot, enum slot_state state)
{
    struct slot_record record;

    require(slot_read(store_volume(store), ESP_AT, slot, &record));
    record.state = state;
    require(slot_write(store_volume(store), ESP_AT, slot, &record));
}

static void check_cuts(struct model_disk *disk)
{
    static struct model_disk cut;

    for (uint64_t seed = 0; seed < SEEDS; seed++, cuts++) {
        model_disk_imagine_cut(disk, &cut, seed < 2 ? seed : cuts);
        require(is_same(boot(&cut), before) || is_same(boot(&cut), after));
        model_disk_clear(&cut);
    }
}

static bool (*plain_write)(struct disk *disk, uint64_t offset, const void *from, size_t size);

static bool write_only_in_slots(struct disk *disk, uint64_t offset, const void *from, size_t size)
{
    bool is_record = offset >= ESP_AT + ESP_STATE(0) && offset + size <= ESP_AT + ESP_STATE(ESP_SLOTS);

    require(is_record || (offset >= ESP_AT + ESP_KIT(0) && offset + size <= ESP_AT + ESP_KIT(ESP_SLOTS)));
    return plain_write(disk, offset, from, size);
}

static void update_with_cuts(struct version from, struct version given, struct version to)
{
    before = from;
    after = to;
    cuts = 0;
    require(install(given));
    assert_true(is_same(boot(&model), to));
    assert_true(cuts >= 3 * SEEDS);
}

TEST(a_cut_at_any_write_of_an_update_leaves_the_old_release_or_the_new)
{
    static const uint32_t geometries[][2] = {{512, 512}, {512, 64 * KIB}, {4096, 4096}};
    const struct version first = {1, 1001};
    const struct version second = {2, 1002};

    for (size_t i = 0; i < ARRAY_SIZE(geometries); i++) {
        start(geometries[i][0], geometries[i][1]);
        require(install(first));
        plain_write = model.disk.write;
        model.disk.write = write_only_in_slots;
        model.after_write = check_cuts;

        update_with_cuts(first, second, second);
        set_state(1, SLOT_TRIED);
        require(slot_confirm(store_volume(store), 1));
        assert_true(is_same(boot(&model), second));
        update_with_cuts(second, (struct version){3, 0}, (struct version){3, 1002});
        finish();
    }
}

TEST(an_update_that_has_not_served_never_displaces_one_that_has)
{
    start(512, 512);
    require(install((struct version){1, 1001}));
    require(install((struct version){2, 1002}));
    require(install((struct version){3, 0}));
    assert_true(is_same(boot(&model), (struct version){3, 1002}));

    /* The configuration that is kept is then not the one that failed. */
    set_state(1, SLOT_TRIED);
    require(install((struct version){4, 0}));
    assert_true(is_same(boot(&model), (struct version){4, 1001}));
    assert_true(is_same(load_slot(&model, 0), (struct version){1, 1001}));
    finish();
}

TEST(the_damaged_slot_is_the_one_that_is_replaced)
{
    start(512, 512);
    require(install((struct version){1, 1001}));
    require(install((struct version){2, 1002}));
    set_state(1, SLOT_GOOD);
    model_disk_flip_bit(&model, ESP_AT + ESP_KIT(1) + 9999);
    require(install((struct version){3, 0}));
    assert_true(is_same(load_slot(&model, 0), (struct version){1, 1001}));
    assert_true(is_same(boot(&model), (struct version){3, 1001}));
    finish();
}

static uint8_t byte_at(const struct model_disk *disk, uint64_t offset)
{
    uint8_t byte;

    model_disk_peek(disk, offset, &byte, 1);
    return byte;
}

static void check_first_cuts(struct model_disk *disk)
{
    static struct model_disk cut;

    for (uint64_t seed = 0; seed < 3; seed++, cuts++) {
        struct volume volume = *store_volume(store);
        uint8_t sector[512];

        model_disk_imagine_cut(disk, &cut, seed < 2 ? seed : cuts);
        volume.disk = &cut.disk;
        volume.scratch = sector;
        assert_int_equal(store_probe(&fake.env, &cut.disk), STORE_FOUND_OURS);
        if (esp_recognise(&volume, ESP_AT) == OUTCOME_OK) {
            assert_true(is_same(boot(&cut), after));
            assert_true(byte_at(&cut, 0) == 1 && byte_at(&cut, BIOS_AT) == 1 &&
                        byte_at(&cut, ESP_AT + ESP_LOADER_AARCH64) == 1);
        }
        model_disk_clear(&cut);
    }
}

TEST(a_first_installation_that_is_cut_is_whole_or_absent_and_the_disk_is_still_ours)
{
    start(512, 4096);
    after = (struct version){1, 1001};
    model.after_write = check_first_cuts;
    require(install(after));
    assert_int_equal(esp_recognise(store_volume(store), ESP_AT), OUTCOME_OK);
    finish();
}

TEST(an_update_mends_what_is_damaged_and_leaves_sound_loaders_alone)
{
    const uint64_t link_of_slot_a = ESP_AT + 64 * KIB + 2 * 1000;
    uint8_t link;

    start(512, 512);
    require(install((struct version){1, 1001}));
    link = byte_at(&model, link_of_slot_a);
    model_disk_flip_bit(&model, 0);
    model_disk_flip_bit(&model, ESP_AT + ESP_LOADER_X86_64 + 100);
    model_disk_flip_bit(&model, link_of_slot_a);
    require(install((struct version){2, 0}));

    assert_int_equal(byte_at(&model, ESP_AT + ESP_LOADER_X86_64), 2);
    assert_int_equal(byte_at(&model, ESP_AT + ESP_LOADER_AARCH64), 1);
    assert_int_equal(byte_at(&model, BIOS_AT), 1);
    assert_int_equal(byte_at(&model, 0), 1);
    assert_int_equal(byte_at(&model, link_of_slot_a), link);
    finish();
}

static void spoil_slot_b(struct model_disk *disk)
{
    model_disk_poke(disk, ESP_AT + ESP_KIT(1) + 9999, BYTES_OF("?"));
}

TEST(an_update_that_reads_back_wrong_or_meets_an_error_is_not_booted)
{
    start(512, 512);
    require(install((struct version){1, 1001}));

    model.after_write = spoil_slot_b;
    assert_false(install((struct version){2, 1002}));
    assert_non_null(strstr(problem, "reads back wrong"));
    model.after_write = NULL;

    model.fails_flushes = true;
    assert_false(install((struct version){2, 1002}));
    model.fails_flushes = false;

    fake.heap.fail_in = 3;
    assert_false(install((struct version){2, 1002}));
    assert_true(is_same(boot(&model), (struct version){1, 1001}));
    finish();
}

TEST(no_part_of_an_archive_is_taken_for_a_kit)
{
    struct kit whole = test_kit_make(1);
    size_t needed = (size_t)(whole.config.data - whole.release.data) + 6 * 512;
    struct writer error = {0};
    struct kit kit;

    assert_true(kit_open(&kit, BYTES(whole.release.data, needed), &error));
    for (size_t size = 0; size < needed; size += size < KERNEL_SIZE ? 9973 : 127)
        assert_false(kit_open(&kit, BYTES(whole.release.data, size), &error));
}
