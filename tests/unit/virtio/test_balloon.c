#include "kernel/drivers/virtio/balloon.h"
#include "tests/unit/support/test.h"
#include "tests/unit/virtio/model.h"

#define PAGES          32768u /* 128 MiB */
#define HEADROOM_SIZE  (16 * MIB)
#define RESERVE_SIZE   (32 * MIB + HEADROOM_SIZE)
#define STATISTICS     VIRTIO_FEATURE(1)
#define DEFLATE_ON_OOM VIRTIO_FEATURE(2)

enum owner {
    GUEST,
    BALLOON,
    HOST,
};

static struct model model;
static struct virtio_balloon balloon;
static uint8_t owners[PAGES];
static uint32_t taken;
static uint32_t longest_run;

static bool take(struct balloon_pages *pages, uint32_t count, struct balloon_run *out)
{
    (void)pages;
    if (count > longest_run)
        return false;
    *out = (struct balloon_run){taken, count};
    memset(owners + taken, BALLOON, count);
    taken += count;
    model.fake.heap.used += (size_t)count * BALLOON_PAGE_SIZE;
    return true;
}

static void give_back(struct balloon_pages *pages, struct balloon_run run)
{
    (void)pages;
    require(run.first + run.count == taken);
    require(!(model.status & VIRTIO_STATUS_DRIVER_OK) || !memchr(owners + run.first, HOST, run.count));
    memset(owners + run.first, GUEST, run.count);
    taken -= run.count;
    model.fake.heap.used -= (size_t)run.count * BALLOON_PAGE_SIZE;
}

static struct balloon_pages pages = {take, give_back};

static void prepare(uint64_t features)
{
    model_init(&model, features);
    model.fake.heap.heap.capacity = (size_t)PAGES * BALLOON_PAGE_SIZE;
    memset(model.config, 0, sizeof model.config);
    longest_run = PAGES;
}

static bool init(void)
{
    return virtio_balloon_init(&balloon, &model.device, &pages, HEADROOM_SIZE);
}

static bool move(unsigned queue, enum owner from, enum owner to)
{
    struct model_request request;

    if (!model_fetch(&model.queues[queue], &request))
        return false;
    for (size_t offset = 0; offset < request.pieces[0].size; offset += sizeof(uint32_t)) {
        uint32_t page = load_le32(request.pieces[0].data + offset);

        require(page < PAGES && owners[page] == from);
        owners[page] = (uint8_t)to;
    }
    model_complete(&model.queues[queue], request.head, 0);
    return true;
}

/* Returns what the driver then says that it has lent. */
static uint32_t ask_for(uint32_t count)
{
    store_le32(model.config, count);
    fake_env_advance_ms(&model.fake, 1000);
    do {
        virtio_balloon_run(&balloon);
        virtio_balloon_run(&balloon);
    } while (move(0, BALLOON, HOST) || move(1, HOST, BALLOON));
    assert_int_equal(load_le32(model.config + 4), taken);
    return taken;
}

static size_t free_size(void)
{
    return model.fake.heap.heap.available(&model.fake.heap.heap);
}

static void finish(void)
{
    virtio_balloon_clear(&balloon);
    assert_true(taken == 0 && model.fake.heap.blocks == 0);
}

TEST(it_follows_the_host_to_the_page_and_uses_none_before_the_host_knows)
{
    static const uint32_t wishes[] = {1000, 1001, 3, 5000, 0, 77};

    prepare(STATISTICS | DEFLATE_ON_OOM);
    require(init());
    for (size_t i = 0; i < ARRAY_SIZE(wishes); i++)
        assert_int_equal(ask_for(wishes[i]), wishes[i]);
    finish();
}

TEST(an_absurd_wish_leaves_the_reserve_and_the_broker_gets_pages_back)
{
    prepare(STATISTICS | DEFLATE_ON_OOM);
    require(init());
    ask_for(UINT32_MAX);
    assert_in_range(free_size(), RESERVE_SIZE, RESERVE_SIZE + 4 * MIB);
    model.fake.heap.used += 40 * MIB;
    ask_for(UINT32_MAX);
    assert_in_range(free_size(), RESERVE_SIZE, RESERVE_SIZE + MIB);
    model.fake.heap.used += 45 * MIB;
    assert_int_equal(ask_for(UINT32_MAX), 0);
    finish();
}

TEST(without_the_hosts_leave_no_page_is_taken_back_that_it_asks_for)
{
    prepare(STATISTICS);
    require(init());
    assert_int_equal(ask_for(10000), 10000);
    model.fake.heap.used += 60 * MIB;
    assert_int_equal(ask_for(10000), 10000);
    assert_int_equal(ask_for(500), 500);
    finish();
}

TEST(memory_in_pieces_is_lent_unless_they_are_tiny)
{
    prepare(STATISTICS | DEFLATE_ON_OOM);
    require(init());
    longest_run = 40;
    assert_int_equal(ask_for(1024), 1024);
    longest_run = 8;
    assert_int_equal(ask_for(2048), 1024);
    finish();
}

TEST(statistics_are_sent_again_when_the_host_returns_them)
{
    struct model_request request;

    prepare(STATISTICS | DEFLATE_ON_OOM);
    require(init());
    ask_for(256);
    require(model_fetch(&model.queues[2], &request));
    model_complete(&model.queues[2], request.head, 0);
    ask_for(256);
    require(model_fetch(&model.queues[2], &request) && request.pieces[0].size == 30);
    assert_true(load_le16(request.pieces[0].data) == 5 && load_le64(request.pieces[0].data + 2) == 127 * MIB);
    assert_true(load_le16(request.pieces[0].data + 10) == 4 && load_le64(request.pieces[0].data + 12) == free_size());
    finish();
}

TEST(a_short_configuration_or_a_lack_of_memory_leaves_it_stopped)
{
    prepare(STATISTICS | DEFLATE_ON_OOM);
    model.config_size = 7;
    assert_false(init());
    for (size_t failing = 1; failing <= 10; failing++) {
        prepare(STATISTICS | DEFLATE_ON_OOM);
        model.fake.heap.fail_in = failing;
        assert_false(init());
        assert_int_equal(model.fake.heap.blocks, 0);
    }
}
