/* virtio-console (virtio 1.2, section 5.3): its first port carries the log, from the oldest line that is still kept. */
#pragma once

#include "kernel/console/log_stream.h"
#include "kernel/drivers/virtio/slots.h"

struct virtio_console {
    struct virtio_slots output;
    struct log_tail *tail;
    struct log_stream stream;
};

/* On failure, logs why and leaves the device stopped. */
MUST_USE bool virtio_console_init(struct virtio_console *console, struct virtio_device *device, struct log_tail *tail);

void virtio_console_clear(struct virtio_console *console);

/* Sends one buffer at most. Returns when to call it again, unless the log grows before. */
struct instant virtio_console_run(struct virtio_console *console);
