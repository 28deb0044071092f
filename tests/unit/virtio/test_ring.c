#include "tests/unit/support/test.h"
#include "tests/unit/virtio/model.h"

#define CHAIN_MAX  4
#define SIZE       16
#define PIECE_SIZE 100

static struct model model;
static struct model_queue *const far = &model.queues[0];
static struct virtio_queue queue;
static struct virtio_ring *const ring = &queue.ring;
static struct virtio_completion done;

static void open_ring(void)
{
    model_init(&model, 0);
    require(virtio_begin(&model.device) && virtio_agree(&model.device, 0));
    require(virtio_queue_open(&model.device, &queue, 0, SIZE, 0));
    virtio_start(&model.device);
}

static void close_ring(void)
{
    require(virtio_abandon(&model.device));
    virtio_ring_clear(ring, model.fake.env.heap, &model.dma);
    assert_int_equal(model.fake.heap.blocks, 0);
}

/* The device reads the first piece and writes the others. Each one's size tells its place. */
static bool add(uint16_t count, uintptr_t token)
{
    struct virtio_buffer pieces[CHAIN_MAX];

    for (unsigned i = 0; i < count; i++)
        pieces[i] = (struct virtio_buffer){ring->block.address + token, PIECE_SIZE + i, i > 0};
    return virtio_ring_add(ring, pieces, count, (void *)token);
}

static uint16_t submit(uint16_t count)
{
    struct model_request request;

    require(add(count, 1));
    virtio_queue_flush(&model.device, &queue);
    require(model_fetch(far, &request));
    return request.head;
}

static void expect_broken(const char *fault)
{
    assert_false(virtio_ring_take(ring, &done));
    require(ring->fault && strstr(ring->fault, fault));
    assert_false(add(1, 1));
    assert_true(virtio_ring_arm(ring)); /* so its core can still sleep */
    close_ring();
}

TEST(chains_completed_in_any_order_come_back_whole_across_the_wrap_of_the_indices)
{
    struct model_request held[SIZE];
    unsigned held_count = 0;
    unsigned free_count = SIZE;
    unsigned completed = 0;

    open_ring();
    while (completed < 70000) {
        uint16_t count = (uint16_t)(1 + fake_env_pick(&model.fake, CHAIN_MAX));
        bool added = add(count, 1 + fake_env_pick(&model.fake, 1000));

        require(added == (count <= free_count));
        free_count -= added ? count : 0;
        virtio_queue_flush(&model.device, &queue);
        held_count += model_fetch(far, &held[held_count]);

        if (!added || (held_count > 0 && fake_env_pick(&model.fake, 3) == 0)) {
            struct model_request *request = &held[fake_env_pick(&model.fake, held_count)];
            uint32_t written = (request->count - 1) * PIECE_SIZE;

            for (unsigned i = 0; i < request->count; i++)
                require(request->pieces[i].size == PIECE_SIZE + i && request->pieces[i].writable == (i > 0));
            model_complete(far, request->head, written);
            require(virtio_ring_take(ring, &done) && done.written == written);
            require(ring->block.memory + (uintptr_t)done.token == request->pieces[0].data);
            free_count += request->count;
            *request = held[--held_count];
            completed++;
        }
    }
    close_ring();
}

TEST(the_device_is_notified_only_of_something_new_and_only_if_it_wants)
{
    struct model_request request;

    open_ring();
    assert_false(virtio_ring_publish(ring));
    require(add(1, 1));
    assert_false(model_fetch(far, &request));
    assert_true(virtio_ring_publish(ring));
    assert_false(virtio_ring_publish(ring));

    far->used->flags = VIRTIO_USED_NO_NOTIFY;
    submit(1);
    assert_int_equal(far->notifications, 0);
    close_ring();
}

TEST(a_completion_either_interrupts_or_prevents_the_sleep)
{
    open_ring();
    model_complete(far, submit(1), 0);
    assert_int_equal(far->interrupts, 0);
    assert_false(virtio_ring_arm(ring));

    require(virtio_ring_take(ring, &done));
    assert_true(virtio_ring_arm(ring));
    model_complete(far, submit(1), 0);
    assert_int_equal(far->interrupts, 1);
    close_ring();
}

TEST(an_id_outside_the_ring_breaks_it)
{
    const uint32_t lies[] = {SIZE, 0x10000, UINT32_MAX};

    for (size_t i = 0; i < ARRAY_SIZE(lies); i++) {
        open_ring();
        submit(1);
        model_complete(far, lies[i], 0);
        expect_broken("not given");
    }
}

TEST(the_middle_of_a_chain_is_no_request)
{
    open_ring();
    model_complete(far, far->descriptors[submit(2)].next, 0);
    expect_broken("not given");
}

TEST(a_request_cannot_be_completed_twice)
{
    uint16_t head;

    open_ring();
    head = submit(1);
    submit(1);
    model_complete(far, head, 0);
    model_complete(far, head, 0);
    assert_true(virtio_ring_take(ring, &done));
    expect_broken("not given");
}

TEST(an_index_that_runs_ahead_or_back_breaks_the_ring)
{
    const uint16_t lies[] = {2, 0x8000, UINT16_MAX};

    for (size_t i = 0; i < ARRAY_SIZE(lies); i++) {
        open_ring();
        submit(1);
        far->used->index = lies[i];
        expect_broken("more requests");
    }
}

TEST(a_length_is_checked_against_what_we_gave_and_not_against_the_shared_table)
{
    uint16_t head;

    open_ring();
    head = submit(2);
    for (size_t i = 0; i < SIZE; i++)
        far->descriptors[i].size = UINT32_MAX;
    model_complete(far, head, PIECE_SIZE + 2);
    expect_broken("past the end");
}

TEST(the_length_of_a_request_with_no_room_is_ignored)
{
    open_ring();
    model_complete(far, submit(1), UINT32_MAX);
    require(virtio_ring_take(ring, &done));
    assert_int_equal(done.written, 0);
    close_ring();
}

TEST(a_device_that_scribbles_on_all_shared_memory_yields_only_what_was_given)
{
    unsigned taken = 0;

    for (unsigned seed = 0; seed < 300; seed++) {
        bool outstanding[SIZE / 2 + 1] = {0};

        open_ring();
        model.fake.random.state += seed;
        for (uintptr_t token = 1; token <= SIZE / 2; token++)
            outstanding[token] = add(2, token);
        virtio_queue_flush(&model.device, &queue);

        random_fill(model.fake.env.random, ring->block.memory, ring->block.size);
        for (unsigned i = 0; i < SIZE / 2; i++)
            model_complete(far, fake_env_pick(&model.fake, SIZE + 1), fake_env_pick(&model.fake, PIECE_SIZE + 10));
        for (; virtio_ring_take(ring, &done); taken++) {
            require(outstanding[(uintptr_t)done.token] && done.written <= PIECE_SIZE + 1);
            outstanding[(uintptr_t)done.token] = false;
        }
        close_ring();
    }
    assert_true(taken > 50);
}
