#include "kernel/drivers/virtio/rng.h"
#include "tests/unit/support/test.h"
#include "tests/unit/virtio/model.h"

static struct model model;
static struct virtio_rng rng;
static uint8_t out[ENTROPY_READ_SIZE];

static void answer(struct bytes bytes, uint32_t claimed)
{
    struct model_request request;

    require(model_fetch(&model.queues[0], &request) && request.pieces[0].writable);
    bytes_copy(request.pieces[0].data, bytes);
    model_complete(&model.queues[0], request.head, claimed);
}

static size_t read_source(void)
{
    return rng.source.read(&rng.source, out);
}

TEST(reading_never_waits_and_gives_just_what_the_device_wrote)
{
    model_init(&model, 0);
    require(virtio_rng_init(&rng, &model.device));
    for (unsigned i = 0; i < 5; i++) {
        assert_int_equal(read_source(), 0);
        answer(BYTES_OF("random"), 4);
        assert_bytes_equal(BYTES(out, read_source()), BYTES_OF("rand"));
        assert_int_equal(rng.buffer.memory[0], 0);
    }
    assert_null(rng.source.fault);
    virtio_rng_clear(&rng);
}

TEST(a_device_that_claims_too_much_is_faulty)
{
    model_init(&model, 0);
    require(virtio_rng_init(&rng, &model.device));
    answer(BYTES_OF("random"), ENTROPY_READ_SIZE + 1);
    assert_int_equal(read_source(), 0);
    assert_non_null(rng.source.fault);
    virtio_rng_clear(&rng);
}

TEST(every_allocation_can_fail)
{
    for (size_t failing = 1; failing <= 3; failing++) {
        model_init(&model, 0);
        model.fake.heap.fail_in = failing;
        assert_false(virtio_rng_init(&rng, &model.device));
        assert_int_equal(model.fake.heap.blocks, 0);
    }
}
