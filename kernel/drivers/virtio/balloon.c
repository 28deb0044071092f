#include "kernel/drivers/virtio/balloon.h"

#define FEATURE_MUST_TELL_HOST VIRTIO_FEATURE(0)
#define FEATURE_STATISTICS     VIRTIO_FEATURE(1)
#define FEATURE_DEFLATE_ON_OOM VIRTIO_FEATURE(2)

#define INFLATE_QUEUE    0
#define DEFLATE_QUEUE    1
#define STATISTICS_QUEUE 2

#define CONFIG_WANTED 0
#define CONFIG_ACTUAL 4

/* 5.5.6.3 */
#define TAG_FREE        4
#define TAG_TOTAL       5
#define TAG_AVAILABLE   6
#define STATISTICS_SIZE 30

#define RUN_PAGES_MAX 256u
#define RUN_PAGES_MIN 32u /* memory that is in smaller pieces is not worth a record for each */
#define LOOK_MS       500

/* The broker starts to hold clients back when a quarter of memory is free, so the reserve is that and some headroom.
 * Lending stops a little earlier, so that pages do not go back and forth. */
#define RESERVE_SHARE     4
#define HEADROOM_MIN_SIZE (8 * MIB)
#define SLACK_SIZE        (4 * MIB)

static struct heap *heap_of(const struct virtio_balloon *balloon)
{
    return balloon->device->env->heap;
}

static bool has_free(const struct virtio_balloon *balloon, size_t beyond_reserve)
{
    struct heap *heap = heap_of(balloon);

    return heap->available(heap) >= heap->capacity / RESERVE_SHARE + balloon->headroom_size + beyond_reserve;
}

static void send_run(struct virtio_slots *queue, struct writer *out, struct balloon_run run)
{
    for (uint32_t index = 0; index < run.count; index++)
        write_le32(out, run.first + index);
    virtio_slots_send(queue, out);
}

static bool lend(struct virtio_balloon *balloon, struct writer *out)
{
    uint32_t count = MIN(balloon->wanted - balloon->lent, RUN_PAGES_MAX);
    struct balloon_run run;

    if (balloon->run_count == balloon->run_capacity || !has_free(balloon, SLACK_SIZE))
        return false;
    while (!balloon->pages->take(balloon->pages, count, &run)) {
        if (count <= RUN_PAGES_MIN)
            return false;
        count = MAX(count / 2, RUN_PAGES_MIN);
    }
    balloon->runs[balloon->run_count++] = run;
    balloon->lent += run.count;
    send_run(&balloon->inflating, out, run);
    return true;
}

static struct balloon_run pop_run(struct virtio_balloon *balloon, uint32_t most)
{
    struct balloon_run *top = &balloon->runs[balloon->run_count - 1];
    uint32_t count = MIN(top->count, most);

    top->count -= count;
    balloon->run_count -= top->count == 0;
    balloon->lent -= count;
    return (struct balloon_run){top->first + top->count, count};
}

static void finish_return(struct virtio_balloon *balloon)
{
    if (balloon->returning.count > 0)
        balloon->pages->give_back(balloon->pages, balloon->returning);
    balloon->returning = (struct balloon_run){0};
}

/* The two queues are not ordered, so a request goes out only when both are empty. */
static struct instant move_pages(struct virtio_balloon *balloon)
{
    struct virtio_device *device = balloon->device;
    struct writer inflation;
    struct writer deflation;
    bool is_short;

    if (!virtio_slots_begin(&balloon->inflating, &inflation))
        return virtio_slots_retry(&balloon->inflating);
    if (!virtio_slots_begin(&balloon->deflating, &deflation))
        return virtio_slots_retry(&balloon->deflating);

    finish_return(balloon);
    if (balloon->reported != balloon->lent) {
        balloon->reported = balloon->lent;
        device->transport->write_config(device, CONFIG_ACTUAL, balloon->lent);
    }

    /* 5.5.6.1: only with that feature may pages be used that the host still asks for. */
    is_short = virtio_has(device, FEATURE_DEFLATE_ON_OOM) && balloon->lent > 0 && !has_free(balloon, 0);
    if (is_short || balloon->lent > balloon->wanted) {
        balloon->returning = pop_run(balloon, is_short ? RUN_PAGES_MAX : balloon->lent - balloon->wanted);
        send_run(&balloon->deflating, &deflation, balloon->returning);
        return device->env->now;
    }
    return balloon->lent < balloon->wanted && lend(balloon, &inflation) ? device->env->now : NEVER;
}

static void write_statistic(struct writer *out, uint16_t tag, uint64_t value)
{
    write_le16(out, tag);
    write_le64(out, value);
}

/* The host asks by returning the last buffer. */
static void answer_for_statistics(struct virtio_balloon *balloon)
{
    struct heap *heap = heap_of(balloon);
    struct writer out;

    if (!virtio_has(balloon->device, FEATURE_STATISTICS) || !virtio_slots_begin(&balloon->statistics, &out))
        return;
    write_statistic(&out, TAG_TOTAL, heap->capacity - (uint64_t)balloon->lent * BALLOON_PAGE_SIZE);
    write_statistic(&out, TAG_FREE, heap->available(heap));
    write_statistic(&out, TAG_AVAILABLE, heap->available(heap));
    virtio_slots_send(&balloon->statistics, &out);
}

static bool read_wanted(struct virtio_balloon *balloon)
{
    struct virtio_device *device = balloon->device;

    return device->transport->read_config(device, CONFIG_WANTED, sizeof balloon->wanted, &balloon->wanted);
}

struct instant virtio_balloon_run(struct virtio_balloon *balloon)
{
    struct instant now = balloon->device->env->now;

    if (instant_reached(balloon->next_look, now)) {
        balloon->next_look = instant_plus_ms(now, LOOK_MS);
        read_wanted(balloon);
        answer_for_statistics(balloon);
    }
    return instant_earlier(move_pages(balloon), balloon->next_look);
}

static bool open_queue(struct virtio_balloon *balloon, struct virtio_slots *slots, uint16_t index, uint32_t size)
{
    return virtio_slots_open(slots, balloon->device, index, 1, size, VIRTIO_NO_CORE);
}

static bool set_up(struct virtio_balloon *balloon)
{
    struct virtio_device *device = balloon->device;
    uint32_t actual;

    if (!virtio_begin(device) ||
        !virtio_agree(device, FEATURE_MUST_TELL_HOST | FEATURE_STATISTICS | FEATURE_DEFLATE_ON_OOM))
        return false;
    if (!read_wanted(balloon) || !device->transport->read_config(device, CONFIG_ACTUAL, sizeof actual, &actual))
        return virtio_reject(device, "its configuration is too short");
    balloon->reported = actual;
    if (!open_queue(balloon, &balloon->inflating, INFLATE_QUEUE, RUN_PAGES_MAX * sizeof(uint32_t)) ||
        !open_queue(balloon, &balloon->deflating, DEFLATE_QUEUE, RUN_PAGES_MAX * sizeof(uint32_t)) ||
        (virtio_has(device, FEATURE_STATISTICS) &&
         !open_queue(balloon, &balloon->statistics, STATISTICS_QUEUE, STATISTICS_SIZE)))
        return false;

    balloon->run_capacity = heap_of(balloon)->capacity / BALLOON_PAGE_SIZE / RUN_PAGES_MIN;
    balloon->runs = heap_alloc(heap_of(balloon), balloon->run_capacity * sizeof *balloon->runs);
    return balloon->runs || virtio_reject(device, "out of memory");
}

bool virtio_balloon_init(struct virtio_balloon *balloon, struct virtio_device *device, struct balloon_pages *pages,
                         size_t headroom_size)
{
    *balloon = (struct virtio_balloon){
        .device = device, .pages = pages, .headroom_size = MAX(headroom_size, HEADROOM_MIN_SIZE)};
    if (!set_up(balloon)) {
        virtio_balloon_clear(balloon);
        return false;
    }
    virtio_start(device);
    log_info(device->env->log, "virtio-balloon: %s", device->name);
    if (!virtio_has(device, FEATURE_DEFLATE_ON_OOM))
        log_warning(device->env->log,
                    "virtio-balloon: it lacks deflate-on-oom, so what is lent stays lent when the broker runs short");
    return true;
}

void virtio_balloon_clear(struct virtio_balloon *balloon)
{
    if (!virtio_abandon(balloon->device))
        return;
    finish_return(balloon);
    while (balloon->run_count > 0)
        balloon->pages->give_back(balloon->pages, pop_run(balloon, RUN_PAGES_MAX));
    heap_free(heap_of(balloon), balloon->runs);
    virtio_slots_clear(&balloon->inflating);
    virtio_slots_clear(&balloon->deflating);
    virtio_slots_clear(&balloon->statistics);
}
