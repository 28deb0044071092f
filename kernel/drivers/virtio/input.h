/* virtio-input (virtio 1.2, section 5.8), as a keyboard. Events of other kinds, such as a tablet's, are dropped. */
#pragma once

#include "kernel/console/keys.h"
#include "kernel/drivers/virtio/slots.h"

struct virtio_input {
    struct virtio_slots events;
    struct key_decoder decoder;
};

/* Its interrupt wakes core 0. On failure, logs why and leaves the device stopped. */
MUST_USE bool virtio_input_init(struct virtio_input *input, struct virtio_device *device);

void virtio_input_clear(struct virtio_input *input);

/* The next key, or KEY_NONE. Lowers `next_look` to when it should be asked again. */
unsigned virtio_input_read(struct virtio_input *input, struct instant *next_look);
