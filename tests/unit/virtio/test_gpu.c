#include "kernel/drivers/virtio/gpu.h"
#include "tests/unit/support/test.h"
#include "tests/unit/virtio/model.h"

#define OK           0x1100
#define DISPLAY_INFO 0x1101
#define NO_MEMORY    0x1201
#define INFO_SIZE    408

static struct model model;
static struct virtio_gpu gpu;
static struct model_request request;

static void start(void)
{
    model_init(&model, 0);
    require(virtio_gpu_init(&gpu, &model.device, 1280, 800));
}

static uint32_t word(unsigned index)
{
    return load_le32(request.pieces[0].data + 24 + sizeof(uint32_t) * index);
}

static void expect(uint32_t command, uint32_t size)
{
    require(model_fetch(&model.queues[0], &request) && request.count == 2);
    assert_int_equal(load_le32(request.pieces[0].data), command);
    assert_int_equal(request.pieces[0].size, size);
}

static struct instant answer(uint32_t type, uint32_t size)
{
    store_le32(request.pieces[1].data, type);
    model_complete(&model.queues[0], request.head, size);
    return virtio_gpu_run(&gpu);
}

/* The second display is the one that is on. */
static void answer_size(uint32_t width, uint32_t height, uint32_t size)
{
    uint32_t display[] = {0, 0, width, height, 1};

    expect(0x100, 24);
    memcpy(request.pieces[1].data + 48, display, sizeof display);
    answer(DISPLAY_INFO, size);
}

static void finish(enum virtio_gpu_stage stage)
{
    assert_int_equal(gpu.stage, stage);
    virtio_gpu_clear(&gpu);
    assert_int_equal(model.fake.heap.blocks, 0);
}

TEST(changes_are_gathered_while_a_command_is_out)
{
    start();
    answer_size(800, 600, INFO_SIZE);
    expect(0x101, 40);
    answer(OK, 24);
    expect(0x106, 48);
    assert_int_equal(word(4), 800 * 600 * 4);
    answer(OK, 24);
    expect(0x103, 48);
    assert_int_equal(word(4), 1);

    virtio_gpu_change(&gpu, (struct virtio_gpu_band){100, 116});
    virtio_gpu_change(&gpu, (struct virtio_gpu_band){20, 36});
    answer(OK, 24);
    expect(0x105, 56);
    assert_true(word(1) == 20 && word(2) == 800 && word(3) == 96 && word(4) == 20 * 800 * 4);
    answer(OK, 24);
    expect(0x104, 48);
    assert_int_equal(answer(OK, 24).us, NEVER.us);
    finish(VIRTIO_GPU_IDLE);
}

TEST(an_absurd_display_gets_a_sensible_picture)
{
    start();
    answer_size(UINT32_MAX, 0, INFO_SIZE);
    assert_true(gpu.width == 1280 && gpu.height == 480);
    finish(VIRTIO_GPU_CREATING);
}

TEST(short_overlong_and_refusing_answers_end_its_use)
{
    static const uint32_t sizes[] = {0, 23, 24, 71, INFO_SIZE + 1};

    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        start();
        answer_size(800, 600, sizes[i]);
        assert_true(fake_env_logged(&model.fake, "is no longer used"));
        finish(VIRTIO_GPU_FAILED);
    }
    start();
    answer_size(800, 600, INFO_SIZE);
    expect(0x101, 40);
    assert_int_equal(answer(NO_MEMORY, 24).us, NEVER.us);
    finish(VIRTIO_GPU_FAILED);
}

TEST(a_silent_device_is_asked_once_a_second)
{
    start();
    fake_env_advance_ms(&model.fake, 60000);
    assert_int_equal(instant_us_between(model.fake.env.now, virtio_gpu_run(&gpu)), US_PER_S);
    finish(VIRTIO_GPU_ASKING_SIZE);
}

TEST(every_allocation_can_fail)
{
    for (size_t failing = 1; failing <= 4; failing++) {
        model_init(&model, 0);
        model.fake.heap.fail_in = failing;
        if (virtio_gpu_init(&gpu, &model.device, 1280, 800))
            answer_size(800, 600, INFO_SIZE);
        finish(VIRTIO_GPU_FAILED);
    }
}
