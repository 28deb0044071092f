#include <pthread.h>
#include <semaphore.h>
#include <time.h>

#include "base/channel.h"
#include "linux/system.h"
#include "tests/unit/support/test.h"

#define NOTE_COUNT     200000
#define LOST_WAKE_UP_S 60

static struct channel channel;
static struct doorbell doorbell;
static sem_t wake_ups;

static size_t size_of_note(uint32_t number)
{
    return number % 5000 == 0 ? 100 * KIB : number % 97;
}

static void flush(void)
{
    if (channel_flush(&channel) && doorbell_ring(&doorbell))
        sem_post(&wake_ups);
}

static void *produce(void *argument)
{
    struct system *system = argument;

    channel_init_producer(&channel, &system->heap);
    for (uint32_t number = 0; number < NOTE_COUNT; number++) {
        void *body = channel_add(&channel, NOTE_DATA, (struct handle){.slot = number}, size_of_note(number));

        ASSERT(body);
        memset(body, (uint8_t)number, size_of_note(number));
        if (number % 7 == 0)
            flush();
    }
    while (channel_has_backlog(&channel))
        flush();
    return NULL;
}

static void sleep_until_rung(void)
{
    struct timespec deadline = {.tv_sec = time(NULL) + LOST_WAKE_UP_S};

    doorbell_arm(&doorbell);
    if (!channel_has_notes(&channel))
        assert_int_equal(sem_timedwait(&wake_ups, &deadline), 0);
    doorbell_disarm(&doorbell);
}

TEST(notes_cross_threads_whole_and_in_order_and_no_wake_up_is_lost)
{
    struct system producer_system;
    struct system consumer_system;
    pthread_t producer;

    system_init(&producer_system, NULL);
    system_init(&consumer_system, NULL);
    sem_init(&wake_ups, 0, 0);
    channel_init_consumer(&channel, &consumer_system.heap);
    assert_int_equal(pthread_create(&producer, NULL, produce, &producer_system), 0);

    for (uint32_t number = 0; number < NOTE_COUNT; number++) {
        const struct note *note;

        while (!(note = channel_receive(&channel)))
            sleep_until_rung();
        assert_int_equal(note->slot, number);
        assert_int_equal(note->size, size_of_note(number));
        if (note->size > 0)
            assert_true(note->body[0] == (uint8_t)number && note->body[note->size - 1] == (uint8_t)number);
    }
    pthread_join(producer, NULL);
    assert_null(channel_receive(&channel));
}
