#include "kernel/drivers/virtio/input.h"

#include "base/reader.h"

#define EVENT_QUEUE 0
#define EVENT_COUNT 64
#define EVENT_SIZE  8
#define EVENT_KEY   1

bool virtio_input_init(struct virtio_input *input, struct virtio_device *device)
{
    *input = (struct virtio_input){.events.device = device};
    if (!virtio_begin(device) || !virtio_agree(device, 0) ||
        !virtio_slots_open(&input->events, device, EVENT_QUEUE, EVENT_COUNT, EVENT_SIZE, 0)) {
        virtio_input_clear(input);
        return false;
    }
    virtio_start(device);
    virtio_slots_offer(&input->events);
    log_info(device->env->log, "virtio-input: %s", device->name);
    return true;
}

void virtio_input_clear(struct virtio_input *input)
{
    if (virtio_abandon(input->events.device))
        virtio_slots_clear(&input->events);
}

static unsigned decode(struct key_decoder *decoder, struct reader in)
{
    uint16_t type = read_le16(&in);
    uint16_t code = read_le16(&in);
    uint32_t value = read_le32(&in); /* 0 is up, 1 is down, and 2 is a repeat */

    return !in.failed && type == EVENT_KEY ? keys_from_event(decoder, code, value != 0) : KEY_NONE;
}

unsigned virtio_input_read(struct virtio_input *input, struct instant *next_look)
{
    unsigned key = KEY_NONE;
    struct bytes event;

    for (unsigned count = 0; key == KEY_NONE && count < EVENT_COUNT; count++) {
        if (!virtio_slots_receive(&input->events, &event)) {
            *next_look = instant_earlier(*next_look, virtio_slots_next_look(&input->events));
            return KEY_NONE;
        }
        key = decode(&input->decoder, reader_of(event));
    }
    *next_look = input->events.device->env->now;
    return key;
}
