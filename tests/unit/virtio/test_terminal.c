/* virtio-input and virtio-console. */
#include "kernel/drivers/virtio/console.h"
#include "kernel/drivers/virtio/input.h"
#include "tests/unit/support/test.h"
#include "tests/unit/virtio/model.h"

#define EVENT_KEY      1
#define EVENT_POSITION 3
#define CODE_A         30

static struct model model;
static struct virtio_input input;
static struct virtio_console console;
static struct log_tail tail;
static struct instant next_look;

static void send_event(uint16_t type, uint16_t code, uint32_t value, uint32_t size)
{
    struct model_request request;

    require(model_fetch(&model.queues[0], &request) && request.pieces[0].size == 8);
    store_le64(request.pieces[0].data, type | (uint32_t)code << 16 | (uint64_t)value << 32);
    model_complete(&model.queues[0], request.head, size);
}

static unsigned read_key(void)
{
    next_look = NEVER;
    return virtio_input_read(&input, &next_look);
}

TEST(only_whole_presses_of_keys_count_and_an_idle_keyboard_is_not_polled)
{
    model_init(&model, 0);
    require(virtio_input_init(&input, &model.device));
    for (unsigned round = 0; round < 100; round++) {
        send_event(EVENT_POSITION, CODE_A, 1, 8);
        send_event(EVENT_KEY, CODE_A, 1, round % 8);
        send_event(EVENT_KEY, UINT16_MAX, 1, 8);
        send_event(EVENT_KEY, CODE_A, 1, 8);
        send_event(EVENT_KEY, CODE_A, 0, 8);
        assert_int_equal(read_key(), 'a');
        assert_int_equal(read_key(), KEY_NONE);
        assert_int_equal(next_look.us, NEVER.us);
    }
    assert_true(model.queues[0].interrupts >= 99 * 5);

    send_event(EVENT_KEY, CODE_A, 1, 9);
    assert_int_equal(read_key(), KEY_NONE);
    assert_true(fake_env_logged(&model.fake, "past the end of a buffer, and is no longer used"));
    virtio_input_clear(&input);
}

TEST(a_wire_is_lowered_and_a_keyboard_with_no_interrupt_is_polled)
{
    for (enum virtio_wakeup wakeup = VIRTIO_WAKEUP_NONE; wakeup <= VIRTIO_WAKEUP_WIRE; wakeup++) {
        model_init(&model, 0);
        model.wakeup = wakeup;
        model.queue_size_max = 1;
        require(virtio_input_init(&input, &model.device));
        send_event(EVENT_KEY, CODE_A, 1, 8);
        assert_int_equal(read_key(), 'a');
        assert_int_equal(read_key(), KEY_NONE);
        assert_true(next_look.us < NEVER.us && (model.acknowledgements > 0) == (wakeup == VIRTIO_WAKEUP_WIRE));
        virtio_input_clear(&input);
    }
}

static void expect_text(struct bytes text)
{
    struct model_request request;

    require(model_fetch(&model.queues[1], &request));
    assert_true(bytes_start_with(BYTES(request.pieces[0].data, request.pieces[0].size), text));
    model_complete(&model.queues[1], request.head, UINT32_MAX);
}

TEST(a_console_that_is_not_read_holds_up_nothing_and_is_told_what_it_missed)
{
    model_init(&model, 0);
    model.queue_size_max = 1;
    log_tail_add(&tail, 0, LOG_ANNOUNCEMENT, BYTES_OF("early"));
    require(virtio_console_init(&console, &model.device, &tail));
    virtio_console_run(&console);
    assert_int_equal(virtio_console_run(&console).us, NEVER.us);

    for (unsigned line = 0; line < LOG_TAIL_LINES + 7; line++)
        log_tail_add(&tail, 0, LOG_WARNING, BYTES_OF("late"));
    fake_env_advance_ms(&model.fake, 5000);
    assert_int_equal(instant_us_between(model.fake.env.now, virtio_console_run(&console)), US_PER_S);
    expect_text(BYTES_OF("early\r\n"));
    virtio_console_run(&console);
    expect_text(BYTES_OF("log: 7 lines are no longer kept\r\n1970-01-01T00:00:00Z warning: late\r\n"));

    model_complete(&model.queues[1], 0, 0);
    assert_int_equal(virtio_console_run(&console).us, NEVER.us);
    assert_true(fake_env_logged(&model.fake, "is no longer used"));
    virtio_console_clear(&console);
}

TEST(every_allocation_can_fail)
{
    for (size_t failing = 1; failing <= 3; failing++) {
        model_init(&model, 0);
        model.fake.heap.fail_in = failing;
        assert_false(virtio_input_init(&input, &model.device));
        model.fake.heap.fail_in = failing;
        assert_false(virtio_console_init(&console, &model.device, &tail));
        assert_int_equal(model.fake.heap.blocks, 0);
    }
}
